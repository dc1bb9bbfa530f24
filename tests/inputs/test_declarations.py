"""Every way to declare an input, against SciPy and closed forms."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import locum
from locum import LocumError
from locum.inputs import InputSpace, Marginal, Variable, as_marginal, by_name

LEVELS = np.array([1e-6, 0.01, 0.31, 0.52, 0.9, 1 - 1e-6])


def family(name, **parameters):
    return {"distribution": name} | parameters


@pytest.mark.parametrize(
    ("declared", "reference", "kept_as"),
    [
        ((2, 5), stats.uniform(2, 3), "uniform"),
        (np.array([2, 5]), stats.uniform(2, 3), "uniform"),
        ({"low": 2, "high": 5}, stats.uniform(2, 3), "uniform"),
        (pd.Series({"high": 5, "low": 2}), stats.uniform(2, 3), "uniform"),
        (family("uniform", loc=2, scale=5), stats.uniform(2, 5), "uniform"),
        (stats.gumbel_r(1, scale=2), stats.gumbel_r(1, 2), "gumbel_r"),
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2), "norm"),
        (3 * stats.Uniform(a=0, b=1) + 2, stats.uniform(2, 3), "uniform"),
        (stats.exp(stats.Normal(mu=1, sigma=0.5)), stats.lognorm(0.5, scale=math.e), "lognorm"),
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2), "table"),
        (stats.truncnorm(-2, 2, loc=1, scale=0.1), stats.truncnorm(-2, 2, 1, 0.1), "truncnorm"),
        (stats.poisson(3, loc=0.25), stats.poisson(3, 0.25), "discrete"),
        (stats.Binomial(n=12, p=0.3), stats.binom(12, 0.3), "discrete"),
        (stats.make_distribution(stats.nbinom)(n=4, p=0.2), stats.nbinom(4, 0.2), "discrete"),
        (range(2, 9), stats.randint(2, 9), "discrete"),
        (family("beta", a=2, b=3), stats.beta(2, 3), "beta"),
        (family("beta", a=2, b=3, low=10, high=14), stats.beta(2, 3, 10, 4), "beta"),
        (family("beta", mean=11.6, std=0.8, low=10, high=14), stats.beta(2, 3, 10, 4), "beta"),
        (family("Normal", mean=1, std=2), stats.norm(1, 2), "norm"),
        (family("gamma", mean=12, std=6), stats.gamma(4, scale=3), "gamma"),
        (family("weibull", mean=7, std=5, loc=2), stats.expon(2, 5), "weibull_min"),
        (family("triangular", low=1, mode=2, high=5), stats.triang(0.25, 1, 4), "triang"),
        (family("loguniform", low=1e-3, high=10), stats.loguniform(1e-3, 10), "loguniform"),
        (family("norm", mean=60, std=4, low=52, high=72), stats.truncnorm(-2, 3, 60, 4), "table"),
        (family("truncnorm", mean=60, std=4, low=52), stats.truncnorm(-2, np.inf, 60, 4), "table"),
        (family("norm", loc=0, scale=1, low=9), stats.truncnorm(9, np.inf), "table"),
        (family("expon", scale=2, high=6), stats.truncexpon(3, scale=2), "table"),
        (family("geom", p=0.4, low=3), stats.geom(0.4, loc=2), "discrete"),
    ],
)
def test_a_declaration_has_the_quantiles_of_its_reference(declared, reference, kept_as):
    marginal, quantiles = as_marginal(declared, "x"), reference.ppf(LEVELS)
    assert marginal.family == kept_as
    np.testing.assert_allclose(marginal.ppf(LEVELS), quantiles, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(marginal.cdf(quantiles), reference.cdf(quantiles), atol=1e-5)


@pytest.mark.parametrize(
    "name", ["gamma", "weibull_min", "lognorm", "invgamma", "invweibull", "fisk", "invgauss", "gumbel_r", "logistic"]
)
@pytest.mark.parametrize(("mean", "std"), [(7e10, 7e8), (2, 3)])
def test_a_family_has_the_mean_and_std_that_were_given(name, mean, std):
    reference = getattr(stats, name)(**as_marginal(family(name, mean=mean, std=std), "x").parameters)
    assert (reference.mean(), reference.std()) == pytest.approx((mean, std), rel=1e-6)
    assert reference.support()[0] in (0, -np.inf)


@pytest.mark.parametrize("weight", [0.5, 0.3])
def test_no_value_falls_between_the_parts_of_a_mixture(weight):
    parts = stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=4, b=5)], weights=[weight, 1 - weight])
    x = as_marginal(parts, "x").ppf(np.linspace(0, 1, 20_001))
    assert not ((x > 1 + 1e-9) & (x < 4 - 1e-9)).any()
    assert (x < 2).mean() == pytest.approx(weight, abs=2e-3)


@pytest.mark.parametrize(
    "declared",
    [
        {"values": [8, 2, 4, 6], "probabilities": [0.2, 0.5, 0.3, 0]},
        {"values": [2, 4, 8], "probabilities": pd.Series({8: 0.2, 2: 0.5, 4: 0.3})},
        pd.Series([8, 8, 4, 4, 4, 2, 2, 2, 2, 2]).value_counts(normalize=True),
        stats.rv_discrete(values=([2, 4, 8], [0.5, 0.3, 0.2])),
    ],
)
def test_each_value_keeps_its_own_probability(declared):
    np.testing.assert_allclose(as_marginal(declared, "x").masses(), [[2, 4, 8], [0.5, 0.3, 0.2]])


@pytest.mark.parametrize(
    ("declared", "remedy"),
    [
        ((5518, 5409), "low end first"),
        ((0, np.inf), "finite"),
        ((3, 3), "the one number"),
        ([10, 20, 40], '{"values": .10, 20, 40.}'),
        ("normal", "not a distribution"),
        (["al", "al "], "listed twice"),
        ({"values": ["al", 3]}, "all names"),
        (stats.norm(0, -1), "allowed range"),
        (stats.norm([0, 1]), "array of distributions"),
        (stats.beta, "needs its parameters"),
        (stats.zipf(1.5), "likely values"),
        (stats.truncnorm(52, 72, loc=60, scale=4), "standard deviations from loc"),
        (family("truncnorm", a=0, b=10, mean=5, std=2), "low and high"),
        ({"mean": 5, "std": 1}, '"distribution"'),
        ({"min": 0, "max": 1}, '"distribution"'),
        (family("describe", a=1), "no distribution 'describe'"),
        (family("beta", a=1), "takes the parameters a, b"),
        (family("beta", mean=5, std=1), "ends as low and high"),
        (family("lognorm", mu=1, sigma=0.2), "no parameter 'mu', 'sigma'"),
        (family("lognorm", mean=-1, std=1), "do not determine"),
        (family("t", df=2, mean=0, std=1), "do not determine"),
        (family("norm", mean=5, scale=2), "both the mean and the std"),
        (family("norm", low=0, high=1), "needs its parameters"),
        (family("norm", mean=0, std=1, low=2, high=1), "low end first"),
        (family("gamma", a=2, high=-1), "no probability"),
        (family("uniform", low=1), "both of its ends"),
        (family("norm", loc="0"), "must be numbers"),
        ({"values": [1, 2], "probabilities": [0.5, 0.6]}, "add up to 1"),
        ({"values": [1, 2], "weights": [0.5, 0.5]}, "not with 'weights'"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_name_and_the_remedy(declared, remedy):
    with pytest.raises(LocumError, match=f"Input 'speed': .*{remedy}"):
        Variable.of("speed", declared)


@pytest.mark.parametrize("fields", [("kstest", {}), ("table", {}, np.ones(3)), ("uniform", {"low": 1.0})])
def test_stored_fields_are_checked(fields):
    with pytest.raises(LocumError):
        Marginal(*fields)


def test_entries_are_paired_with_inputs_by_name():
    names = ["mach", "alpha", "sweep"]
    assert by_name(pd.Series({"alpha": 2, "Mach": 1}), names) == [1, 2, None]
    with pytest.raises(LocumError, match="'mach' twice"):
        by_name({"mach": 1, "Mach": 2}, names)
    with pytest.raises(LocumError, match="DataFrame"):
        by_name(pd.DataFrame(np.eye(3), columns=names), names)


def test_the_maps_from_the_cube_and_from_normal_scores_agree():
    space = InputSpace.of({"load": stats.gumbel_r(3), "span": (1, 2), "metal": ["al", "ti"]})
    unit = np.random.default_rng(0).random((50, 3))
    points = space.from_unit(unit)
    np.testing.assert_allclose(space.from_normal(stats.norm.ppf(unit)), points)
    np.testing.assert_allclose(space.from_unit(space.to_unit(points)), points)


def test_a_model_keeps_the_probabilities_of_categories():
    inputs = {"speed": (0, 1), "road": {"values": ["wet", "dry"], "probabilities": [0.25, 0.75]}}
    x = locum.design(inputs, 20)
    model = locum.fit(x, x.speed + 4 * (x.road == "wet"), locum.PCE(degree=1), inputs=inputs, cv=None)
    assert locum.moments(model).mean == pytest.approx(1.5)
