"""Moments, Sobol indices and propagation, against values known in closed form or by quadrature."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import locum
from locum import PCE, LocumError, LocumWarning, problems
from locum.analysis import exact, output_moments, sensitivity
from locum.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*of the inputs' probability:locum.LocumWarning")

TRUSS = np.array(
    [[0.365788, 0.371132], [0.0124465, 0.012632]] * 2
    + [[0.00468713, 0.00475923], [0.0369562, 0.0375147], [0.0764929, 0.0776004]]
    + [[0.0764929, 0.0776004], [0.0369562, 0.0375147], [0.00468713, 0.00475923]]
).T
WING_WEIGHT = [
    [0.124473, 2.83e-6, 0.220240, 4.897e-4, 8.82e-5, 1.810e-3, 0.140983, 0.411610, 0.084968, 3.339e-3],
    [0.127900, 2.93e-6, 0.226012, 5.064e-4, 9.12e-5, 1.871e-3, 0.145071, 0.419648, 0.087600, 3.362e-3],
]


@cache
def model_of(problem, runs, technique="sparse_pce", cv=None, seed=0):
    x = locum.design(problem.inputs, runs, "random", seed=seed)
    return locum.fit(x, problem(x), technique, inputs=problem.inputs, cv=cv)


def fitted(function, inputs, runs, technique, **options):
    x = locum.design(inputs, runs)
    return locum.fit(x, function(x), technique, inputs=inputs, **({"cv": None} | options))


@pytest.fixture
def sampling(monkeypatch):
    """Sends polynomial models down the route of all others."""
    for module in (sensitivity, output_moments):
        monkeypatch.setattr(module, "decompositions", lambda scenario: None)


@pytest.mark.parametrize("seed", range(4))
def test_ishigami_from_100_runs(seed):
    model = model_of(problems.ishigami, 100, seed=seed)
    indices, moments = locum.sobol(model), locum.moments(model)
    assert indices.exact and moments.exact
    assert (moments.mean, moments.variance) == pytest.approx((3.5, 13.84458794), rel=1e-5)
    np.testing.assert_allclose(indices.first, [0.313905, 0.442411, 0], atol=1e-5)
    np.testing.assert_allclose(indices.total, [0.557589, 0.442411, 0.243684], atol=1e-5)
    np.testing.assert_allclose(indices.second, 0.243684 * np.eye(3)[::-1] * [1, 0, 1], atol=1e-5)


def test_wing_weight():
    model = model_of(problems.wing_weight, 250)
    indices, moments = locum.sobol(model), locum.moments(model)
    assert (moments.mean, moments.variance) == pytest.approx((268.0752368, 2311.926273), rel=1e-3)
    np.testing.assert_allclose([indices.first, indices.total], WING_WEIGHT, atol=1e-3)


def test_the_truss():
    model = model_of(problems.truss, 200)
    indices, moments, spread = locum.sobol(model), locum.moments(model), locum.propagate(model)
    assert (moments.mean, moments.std) == pytest.approx((0.07940062219, 0.0110837777), rel=1e-3)
    np.testing.assert_allclose([indices.first, indices.total], TRUSS, atol=2e-3)
    np.testing.assert_allclose(spread.probability_above([0.1, 0.11, 0.12]), [4.3061e-2, 8.811e-3, 1.52e-3], 0.1)
    low, high = spread.probability_doubt(0.14)
    assert 0 < low < 3.37e-5 < high < 1e-4


def test_sobols_g_function_lies_within_the_stated_doubt():
    a = np.array([0, 1, 4.5, 9])
    model = fitted(lambda x: ((abs(4 * x - 2) + a) / (1 + a)).prod(axis=1), [(0, 1)] * 4, 200, "sparse_pce", cv=5)
    v = 1 / (3 * (1 + a) ** 2)
    variance, indices = np.prod(1 + v) - 1, locum.sobol(model)
    total = v * (variance + 1) / ((1 + v) * variance)
    for (low, high), true in ((indices.first_doubt, v / variance), (indices.total_doubt, total)):
        assert ((low < true) & (true < high) & (high - low < 0.4)).all()
    assert abs(locum.moments(model).std - variance**0.5) < indices.surrogate_error


def test_doubt_is_unknown_without_validation():
    assert np.isnan(locum.sobol(model_of(problems.ishigami, 100)).total_doubt).all()


def test_the_cantilever_formula_is_found_from_few_runs():
    means = {"b": (0.2, 0.05), "h": (0.4, 0.05), "E": (3e4, 0.12), "F": (0.1, 0.2)}
    inputs = {name: {"distribution": "lognorm", "mean": m, "std": m * c} for name, (m, c) in means.items()}
    inputs["L"] = stats.norm(5, 0.1)
    for seed in range(6):
        x = locum.design(inputs, 50 + 4 * seed, "random", seed=seed)
        model = locum.fit(x, x.F * x.L**3 / (4 * x.E * x.b * x.h**3), "sparse_pce", inputs=inputs, cv=None)
        assert locum.moments(model, samples=2**14).mean == pytest.approx(0.0084108, rel=5e-4)


def test_a_narrow_normal_input_far_from_zero():
    moments = locum.moments(fitted(lambda x: x[:, 0], [stats.norm(10, 0.1)], 40, PCE(degree=6)))
    assert (moments.mean, moments.std) == pytest.approx((10, 0.1), rel=1e-10)
    assert (moments.skewness, moments.kurtosis) == pytest.approx((0, 3), abs=0.01)


def test_a_sum_of_15_inputs():
    model = fitted(lambda x: x.sum(axis=1), [(0, 1)] * 15, 40, "sparse_pce")
    assert (locum.moments(model).mean, locum.moments(model).variance) == pytest.approx((7.5, 1.25))
    np.testing.assert_allclose(locum.sobol(model).first, 1 / 15)


@pytest.mark.parametrize("technique", ["pce", "sparse_pce"])
def test_the_reciprocal_of_a_lognormal_input(technique):
    moments = locum.moments(fitted(lambda x: 1 / x[:, 0], [stats.lognorm(1)], 100, technique))
    assert (moments.mean, moments.variance) == pytest.approx((1.648721, 4.670774), rel=1e-4)


@pytest.mark.parametrize("technique", ["pce", "sparse_pce", "function_train", "gp"])
def test_scale_and_offset_do_not_disturb_indices(technique):
    box = [(0, 1)] * 2
    tiny = fitted(lambda x: 1e-13 * x[:, 1], box, 30, technique, effort=1)
    np.testing.assert_allclose(locum.sobol(tiny).total, [0, 1], atol=1e-3)
    offset = fitted(lambda x: 1e6 + x[:, 0] + 2 * x[:, 1], box, 30, technique, effort=1)
    np.testing.assert_allclose(locum.sobol(offset).first, [0.2, 0.8], atol=1e-3)


def test_a_constant_has_no_indices():
    with pytest.warns(LocumWarning):
        model = fitted(lambda x: np.sin(x[:, 0]) ** 2 + np.cos(x[:, 0]) ** 2, [(0, 3)], 30, "sparse_pce")
    with pytest.warns(LocumWarning, match="no Sobol indices"):
        assert np.isnan(locum.sobol(model).first).all()
    assert locum.moments(model).variance == 0


def mixed_model(technique):
    inputs = {"a": stats.gamma(3), "metal": ["al", "ti", "steel"], "b": (1, 4), "c": stats.binom(4, 0.3)}
    x = locum.design(inputs, 150)
    y = pd.DataFrame({"u": x.a * (x.metal == "ti") + np.log(x.b) * x.c, "v": x.a * np.log(x.b) * x.c + x.c})
    return locum.fit(x, y, technique, inputs=inputs, transform=["b"], cv=None)


@pytest.mark.filterwarnings("ignore:The categories")
@pytest.mark.parametrize("technique", [PCE(degree=3), "sparse_pce", "function_train"])
def test_exact_and_sampled_statistics_agree_under_other_distributions(technique, request):
    model = mixed_model(technique)
    other = {"a": stats.triang(0.3, 1, 4), "metal": {"al": 0.2, "ti": 0.5, "steel": 0.3}}
    calls = [{}, {"inputs": other}, {"inputs": {"b": 2.0}, "groups": {"both": ["a", "c"]}}]
    precise, moments = [locum.sobol(model, **call) for call in calls], locum.moments(model, other)
    request.getfixturevalue("sampling")
    for known, call in zip(precise, calls, strict=True):
        sampled = locum.sobol(model, samples=2**14, **call)
        assert known.exact and not sampled.exact
        for kind in ("first", "total", "second"):
            bound = getattr(sampled, f"{kind}_error")
            assert (abs(getattr(sampled, kind) - getattr(known, kind)) <= 2.5 * bound + 1e-9).all()
            assert bound.max() < 0.05
    sampled = locum.moments(model, other)
    np.testing.assert_allclose([sampled.mean, sampled.variance], [moments.mean, moments.variance], rtol=2e-3)


def test_an_expansion_too_large_to_convert_is_sampled(monkeypatch):
    monkeypatch.setattr(exact, "_MOST_ENTRIES", 10)
    indices = locum.sobol(model_of(problems.ishigami, 100))
    assert not indices.exact
    np.testing.assert_allclose(indices.total, [0.557589, 0.442411, 0.243684], atol=2e-3)


def test_groups_count_as_one_input():
    indices = locum.sobol(model_of(problems.ishigami, 100), groups={"outer": ["x1", "x3"]})
    assert indices.inputs == ("outer", "x2")
    np.testing.assert_allclose([indices.first, indices.total], [[0.557589, 0.442411]] * 2, atol=1e-5)


def test_statistics_describe_y_and_not_its_log():
    model = fitted(lambda x: np.exp(x.sum(axis=1)), [stats.norm(0, 0.5)] * 2, 60, "pce", transform="log_outputs")
    assert locum.moments(model).mean == pytest.approx(np.exp(0.25), rel=1e-3)
    np.testing.assert_allclose(locum.sobol(model).first, np.expm1(0.25) / np.expm1(0.5), atol=0.01)


def test_assumed_ranges_and_correlated_runs_are_declared():
    x = locum.design([(0, 1)] * 2, 80)
    x[:, 1] += 2 * x[:, 0]
    model = locum.fit(x, x[:, 1], "pce", cv=None)
    for statistic in (locum.moments, locum.sobol, locum.propagate):
        with pytest.warns(LocumWarning) as caught:
            result = statistic(model, samples=1024)
        for words in ("assumed uniform", "correlated: x0 and x1", "no data"):
            assert any(words in str(each.message) for each in caught) and words in repr(result)
    assert result.mean == pytest.approx((x[:, 1].min() + x[:, 1].max()) / 2, rel=1e-3)


def test_statistics_restricted_to_the_triangle_where_runs_finish():
    inputs = [(0, 1)] * 2
    x = locum.design(inputs, 300)
    y = np.where(x.sum(axis=1) < 1, x[:, 0], np.nan)
    with pytest.warns(LocumWarning):
        model = locum.fit(x, y, PCE(degree=1), inputs=inputs, failed="predict", cv=None)
    moments, indices = locum.moments(model, samples=2**13), locum.sobol(model, restrict=True, samples=2**13)
    assert moments.failing == pytest.approx(0.5, abs=0.03)
    assert (moments.mean, moments.variance) == pytest.approx((1 / 3, 1 / 18), rel=0.05)
    np.testing.assert_allclose([indices.first, indices.total], [[1, 0.25], [0.75, 0]], atol=0.05)


@pytest.mark.filterwarnings("ignore:The runs cannot tell")
def test_restriction_leaves_out_where_there_is_no_data():
    x = locum.design([(0, 1)], 200)
    model = locum.fit(x, x[:, 0], PCE(degree=1), inputs=[(0, 4)], cv=None)
    with pytest.warns(LocumWarning, match="7.% of the inputs' probability"):
        whole, rest = (locum.moments(model, restrict=restrict) for restrict in (False, True))
    assert (whole.mean, whole.outside, rest.mean) == pytest.approx((2, 0.75, 0.5), abs=0.03)
    with pytest.raises(LocumError, match="usable value for only"):
        locum.moments(model, [(2, 4)], restrict=True)


def test_propagation_of_a_normal_sum():
    model = fitted(lambda x: 3 * x[:, 0] + 4 * x[:, 1], [stats.norm()] * 2, 40, PCE(degree=1), cv=5)
    spread, true = locum.propagate(model), stats.norm(0, 5)
    np.testing.assert_allclose(spread.quantile([0.01, 0.5, 0.9]), true.ppf([0.01, 0.5, 0.9]), atol=0.02)
    assert spread.probability_below(-10) == pytest.approx(true.cdf(-10), rel=0.01)
    values, density = spread.density()
    np.testing.assert_allclose(density, true.pdf(values), atol=1e-3)
    effect = spread.effect("x1")
    np.testing.assert_allclose([effect.mean, effect.high], 4 * effect.values + [[0], [3 * 1.645]], atol=0.02)
    low, high = spread.probability_doubt(100)
    assert low == 0 < high < 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: locum.sobol(m, {"x1": stats.cauchy()}), "'x1' has no finite variance"),
        (lambda m: locum.sobol(m, {"x1": stats.t(5)}), "in 'x1', and the tail"),
        (lambda m: locum.sobol(m, groups={"g": ["x9"]}), "no input 'x9'"),
        (lambda m: locum.sobol(m, groups={"g": ["x1"], "h": ["x1"]}), "one group only"),
        (lambda m: locum.moments(m, samples=0), "samples"),
        (lambda m: locum.moments(m.predict), "takes a model"),
        (lambda m: locum.propagate(m, samples=64).quantile(95), "from 0 to 1"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(LocumError, match=message):
        call(model_of(problems.ishigami, 100))


def test_the_sobol_command(tmp_path, capsys):
    model_of(problems.ishigami, 100, cv=3).save(path := tmp_path / "model.locum")

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["sobol", str(path), *arguments])
        return exit.value.code, capsys.readouterr().out

    assert "x1 with x3 0.244" in run()[1]
    result = json.loads(run("--json", "--group", "outer=x1,x3")[1])
    assert result["inputs"] == ["outer", "x2"]
    assert result["outputs"]["y"]["first"] == pytest.approx([0.557589, 0.442411], abs=1e-5)
    assert run("--group", "outer") == (2, "")


def test_names_come_before_positions_and_labels_are_matched():
    inputs = {1: (0, 1), 2: (0, 1), 3: (0, 1)}
    x = locum.design(inputs, 20)
    model = locum.fit(x, pd.DataFrame({"low": x[1], "high": 10 + x[3]}), PCE(degree=1), inputs=inputs, cv=None)
    assert locum.sobol(model, groups={"pair": pd.Index([1, 2])}).first[:, 0] == pytest.approx([1, 0])
    assert locum.moments(model, pd.Series({3: 0.25, 1: 0.75, 2: 0.5})).mean == pytest.approx([0.75, 10.25])
    limits = pd.Series({"high": 10.9, "low": 0.5})
    assert locum.propagate(model, samples=4096).probability_above(limits, "high") == pytest.approx(0.1, abs=0.005)
