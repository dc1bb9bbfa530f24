import numpy as np
import pandas as pd
import pytest
from samples import quiet_fit, smooth
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import locum
from locum import limits
from locum.forms import Affine
from locum.forms.kernels import KERNELS
from locum.techniques.gp import LAYOUTS
from locum.techniques.gp.conditioning import condition
from locum.techniques.gp.covariance import Covariance
from locum.techniques.gp.gradients import GradientLikelihood
from locum.techniques.gp.likelihood import Likelihood
from locum.techniques.gp.trends import polynomial


def uniform(rows, inputs, seed=0):
    return np.random.default_rng(seed).random((rows, inputs))


def rrms(x, y, technique, function, **options):
    queries = uniform(500, x.shape[1], 99)
    return quiet_fit(x, y, technique, cv=None, **options).validate(queries, function(queries)).rrms


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [("squared_exponential", kernels.RBF([300, 0.6]))]
    + [(f"matern{int(2 * nu)}2", kernels.Matern([300, 0.6], nu=nu)) for nu in (0.5, 1.5, 2.5, 3.5, 4.5)],
)
@pytest.mark.parametrize("per_row", [False, True])
def test_posterior_equals_scikit_learns_at_fixed_hyperparameters(kernel, theirs, per_row):
    x, queries = uniform(40, 2) * [1000, 1], uniform(30, 2, 1) * [1200, 1]
    y = 50 * smooth(x / [1000, 1])
    noise = np.logspace(-3, 0, 40) if per_row else 0.3
    technique = locum.GP(
        kernel=kernel, trend="none", length_scale=[300, 0.6], variance=900, noise="auto" if per_row else noise
    )
    model = locum.fit(x, y, technique, cv=None, noise_variance=noise if per_row else None)
    oracle = GaussianProcessRegressor(900 * theirs, alpha=noise, optimizer=None).fit(x, y - y.mean())
    mean, std = oracle.predict(queries, return_std=True)
    np.testing.assert_allclose(model.predict(queries), mean + y.mean(), atol=1e-6)
    np.testing.assert_allclose(model.std(queries), std, rtol=1e-6)
    np.testing.assert_allclose(model.std(queries, noise=True) ** 2, std**2 + np.mean(noise), rtol=1e-6)


def test_a_thousand_noise_levels_give_the_dense_solves_variance():
    x, queries, noise = uniform(1000, 2), uniform(50, 2, 1), np.logspace(-8, 0, 1000)
    technique = locum.GP(kernel="matern52", trend="none", length_scale=0.4, variance=1)
    model = locum.fit(x, smooth(x), technique, cv=None, noise_variance=noise)
    kernel = kernels.Matern(0.4, nu=2.5)
    cross = kernel(x, queries)
    dense = 1 - np.sum(cross * np.linalg.solve(kernel(x) + np.diag(noise), cross), axis=0)
    np.testing.assert_allclose(model.std(queries) ** 2, dense, rtol=1e-5)
    assert (model.std(x) >= 0).all()


def covariances():
    plain = {"sources": (0, 1, 1, 2), "numeric": (True, False, False, True)}
    maps = {"warp": True, "sines": 2}
    turned = {"rank": 2, "direction_scales": (1.0, 0.5, 0.3, 2.0)}
    yield from (Covariance(**plain, profile=profile) for profile in KERNELS)
    yield from (Covariance(**plain, layout=layout, **maps) for layout in LAYOUTS if layout != "rotated")
    yield from (Covariance(**plain, layout=layout, **maps, **turned) for layout in ("radial", "product"))


def check_slopes(likelihood):
    random = np.random.default_rng(3)
    values = {name: 0.3 * random.normal(size=block.size) for name, block in likelihood.blocks.items()}
    values["nugget"] -= 4

    def value(name, move):
        return likelihood.solve(values | {name: values[name] + move}).value

    steps = [(name, move) for name in values for move in 1e-6 * np.eye(len(values[name]))]
    expected = [(value(name, move) - value(name, -move)) / 2e-6 for name, move in steps]
    gradient, information = likelihood.derivatives(values, likelihood.solve(values))
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5 * abs(gradient).max())
    assert np.linalg.eigvalsh(information).min() > -1e-8 * information.max()


@pytest.mark.parametrize("covariance", list(covariances()), ids=lambda covariance: covariance.name)
@pytest.mark.parametrize("noise", ["learned", "known", "varying", "fixed variance"])
def test_likelihood_gradients_equal_differences(covariance, noise):
    x = 2 * uniform(30, 4) - 1
    y = np.column_stack([smooth(x), x[:, 1] * x[:, 2]])
    basis = Affine(np.eye(4), np.zeros(4)) if noise == "varying" else None
    variance = 2.0 if noise == "fixed variance" else None
    trend, levels = polynomial(x, 1), uniform(30, 1)[:, 0] + 0.1
    check_slopes(Likelihood(covariance, x, y, trend, levels, noise == "known", variance, basis))


def with_gradients(profile, rows=9):
    x = 2 * uniform(rows, 2) - 1
    slopes = np.column_stack([3 * np.cos(3 * x[:, 0]), 2 * x[:, 1]])[:, None, :]
    slopes[2, 0, 1] = np.nan
    covariance = Covariance((0, 1), (True, True), profile, warp=True)
    return GradientLikelihood(covariance, x, smooth(x)[:, None], polynomial(x, 1), np.ones(rows), gradients=slopes)


@pytest.mark.parametrize("profile", [name for name, profile in KERNELS.items() if profile.takes_gradients])
def test_with_gradients_the_likelihood_is_consistent_and_the_mean_reproduces_them(profile):
    likelihood = with_gradients(profile)
    check_slopes(likelihood)
    values = {name: np.full(block.size, -40 if "nugget" in name else 0.5) for name, block in likelihood.blocks.items()}
    predicted, slopes = condition(likelihood, values)[0].form.jacobian(likelihood.x)
    known = np.isfinite(likelihood.gradients)
    np.testing.assert_allclose(predicted, likelihood.y, atol=1e-6)
    np.testing.assert_allclose(slopes[known], likelihood.gradients[known], atol=1e-6)


@pytest.mark.parametrize("labels", [np.arange(12), np.arange(12) // 3])
def test_closed_form_held_out_predictions_equal_refits(labels):
    x = 2 * uniform(12, 2) - 1
    values = {"scales": np.zeros(2), "nugget": np.array([-5.0])}

    def process(rows):
        covariance = Covariance((0, 1), (True, True))
        return Likelihood(covariance, x[rows], smooth(x[rows])[:, None], polynomial(x, 1), 1 + x[rows, 0] ** 2)

    held_out = condition(process(labels >= 0), values, labels)[0].held_out
    for label in set(labels):
        refit = condition(process(labels != label), values)[0].form(x[labels == label])
        np.testing.assert_allclose(held_out[labels == label], refit, atol=1e-9)


def test_gradients_cut_the_borehole_error_five_times():
    problem = locum.problems.borehole
    queries = np.asarray(locum.design(problem.inputs, 500, "random", seed=99))
    gains = []
    for seed in range(5):
        x = np.asarray(locum.design(problem.inputs, 20, seed=seed))
        moves = np.diag(1e-6 * np.ptp(x, axis=0))
        slopes = np.column_stack([(problem(x + move) - problem(x - move)) / (2 * move.sum()) for move in moves])
        errors = [
            quiet_fit(x, problem(x), "gp", cv=None, gradients=given).validate(queries, problem(queries)).rrms
            for given in (None, slopes)
        ]
        gains.append(errors[0] / errors[1])
    assert np.median(gains) > 5


@pytest.mark.parametrize(
    ("technique", "function", "inputs"),
    [
        (locum.GP(kernel="additive"), lambda x: np.sin(7 * x).sum(axis=1), 5),
        (locum.GP(kernel="product"), lambda x: np.prod(1 + 0.3 * np.sin(7 * x), axis=1), 4),
        (locum.GP(kernel="rotated"), lambda x: np.sin(x @ [4, -3, 5, 2]), 4),
        (locum.GP(kernel="periodic"), lambda x: np.exp(np.sin(90 * x[:, 0])), 1),
        (locum.GP(kernel="matern52", warp=True), lambda x: np.sin(np.exp(-3 * x).sum(axis=1)), 4),
        (locum.GP(kernel="matern52", trend="quadratic"), lambda x: x.sum(axis=1) ** 2 + np.sin(9 * x[:, 0]) / 9, 5),
        (
            locum.GP(kernel="matern52", trend="chaos"),
            lambda x: 50 * np.prod(x[:, :2] - 0.5, axis=1) ** 3 + x[:, 4] ** 5,
            5,
        ),
    ],
    ids=lambda value: f"{value.kernel} {value.trend}" if isinstance(value, locum.GP) else "",
)
def test_each_structure_beats_the_plain_kernel_on_a_response_of_its_kind(technique, function, inputs):
    x = np.vstack([uniform(78, inputs), np.zeros(inputs), np.ones(inputs)])
    plain = rrms(x, function(x), locum.GP(kernel="matern52"), function, transform=None)
    assert rrms(x, function(x), technique, function, transform=None) < plain / 2


def test_the_search_finds_a_ridge_by_itself():
    def ridge(x):
        return np.tanh(x @ [3, -2, 4, 1, -3] - 1.5)

    x = uniform(80, 5)
    model = quiet_fit(x, ridge(x), "gp", cv=None)
    assert "rotated" in model.details["outputs"]["y"]["kernel"]
    assert model.validate(uniform(500, 5, 1), ridge(uniform(500, 5, 1))).rrms < 0.01


def test_learned_noise_is_the_noise_added():
    x = uniform(300, 2)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.1, 300)
    model = quiet_fit(x, y, locum.GP(kernel="matern52"), transform=None)
    assert model.details["outputs"]["y"]["noise_std"] == pytest.approx(0.1, rel=0.15)
    assert np.median(model.std(x, noise=True)) == pytest.approx(0.1, rel=0.2)
    assert np.median(model.std(x)) < 0.05


def test_varying_noise_follows_the_input():
    x = uniform(400, 1)
    y = smooth(x) + 0.02 * np.exp(3 * x[:, 0]) * np.random.default_rng(1).normal(size=400)
    model = quiet_fit(x, y, locum.GP(kernel="matern52", noise="varying"), cv=None, transform=None)
    np.testing.assert_allclose(model.std([0.1, 0.9], noise=True), 0.02 * np.exp([0.3, 2.7]), rtol=0.25)


@pytest.mark.parametrize("technique", [locum.GP(kernel="matern52", outliers=True), locum.GP()])
def test_outliers_are_discounted(technique):
    x = uniform(80, 2)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.01, 80)
    y[[3, 30, 60]] += [2, -1.5, 1]
    assert rrms(x, y, technique, smooth) < rrms(x, y, locum.GP(kernel="matern52"), smooth) / 4


def test_categories_share_what_they_have_in_common():
    def table(rows, seed):
        u = uniform(rows, 2, seed)
        kind = (u[:, 1] * 4).astype(int)
        y = np.sin(6 * u[:, 0]) + np.array([0, 2, -1, 0.5])[kind]
        return pd.DataFrame({"u": u[:, 0], "kind": np.array(list("abcd"))[kind]}), y

    assert quiet_fit(*table(24, 0), "gp", cv=None).validate(*table(200, 1)).rrms < 0.01


@pytest.mark.parametrize("kernel", ["auto", "squared_exponential", "matern52", "rotated"])
@pytest.mark.parametrize("gap", [1e-9, 1e-7, 1e-4])
def test_nearly_repeated_rows_and_collinear_inputs_never_break_the_algebra(kernel, gap):
    x = np.vstack([uniform(30, 2), uniform(30, 2) + gap])
    x = np.column_stack([x[:, 0], 2 * x[:, 0], x[:, 1]])
    model = quiet_fit(x, smooth(x), locum.GP(kernel=kernel, trend="linear"), cv=None)
    between = (x[:10] + x[10:20]) / 2
    assert model.validate(between, smooth(between)).rrms < 0.02
    assert np.isfinite(model.std(between)).all()


def test_the_gradient_on_a_training_point_is_finite_and_right():
    x = uniform(25, 2)
    model = quiet_fit(x, smooth(x), locum.GP(kernel="matern32", trend="linear"), cv=None)
    steps = [(model(x + move) - model(x - move)) / 2e-4 for move in 1e-4 * np.eye(2)]
    np.testing.assert_allclose(model.gradient(x), np.column_stack(steps), atol=2e-3)


def test_five_rows_suffice():
    x = np.linspace(0, 1, 5)[:, None]
    assert rrms(x, smooth(x), "gp", smooth) < 0.1


def test_a_sample_beyond_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 2**30)
    x = uniform(20_000, 2)
    with pytest.raises(locum.LocumError, match="sparse_gp"):
        locum.fit(x, smooth(x), "gp")


@pytest.mark.parametrize(
    "options",
    [{"kernel": "cubic"}, {"trend": 1}, {"noise": -1}, {"length_scale": 0}, {"length_scale": 1}, {"warp": "yes"}],
)
def test_bad_options_are_refused_when_made(options):
    with pytest.raises(locum.LocumError, match="GP: "):
        locum.GP(**options)


def test_sparse_process_with_every_row_as_a_point_is_the_exact_one():
    x = uniform(150, 2)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.05, 150)
    exact, sparse = (
        quiet_fit(x, y, kind(kernel="matern32"), cv=None, transform=None) for kind in (locum.GP, locum.SparseGP)
    )
    np.testing.assert_allclose(sparse.predict(x), exact.predict(x), atol=2e-3)
    np.testing.assert_allclose(sparse.std(x), exact.std(x), rtol=0.05)


def test_sparse_process_averages_out_the_noise_of_many_rows_and_says_so():
    x, queries = uniform(20_000, 2), uniform(500, 2, 1)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.2, len(x))
    model = quiet_fit(x, y, locum.SparseGP(points=100, kernel="matern52"), cv=None, effort=1)
    residuals = model.predict(queries) - smooth(queries)
    assert model.details["outputs"]["y"]["inducing_points"] <= 100
    assert residuals.std() < 0.015
    assert 0.3 < stats.gmean(model.std(queries)) / residuals.std() < 4
    assert np.median(model.std(queries, noise=True)) == pytest.approx(0.2, rel=0.1)


def test_a_stated_noise_is_in_the_users_units_under_a_log_too():
    x = np.linspace(0, 1, 25)
    y = 100 + np.sin(4 * x) + np.random.default_rng(0).normal(0, 0.03, 25)
    options = {"transform": "log_outputs", "cv": None, "effort": 1}
    stated = locum.fit(x, y, locum.GP(kernel="matern52", noise=9e-4), **options)
    known = locum.fit(x, y, locum.GP(kernel="matern52"), noise_variance=9e-4, **options)
    np.testing.assert_allclose(stated(x), known(x), atol=1e-6)


def test_rows_given_in_sorted_order_cost_the_error_bar_no_digits():
    x, queries = uniform(60, 2), uniform(40, 2, 1)
    x = x[np.argsort(x[:, 0])]
    model = quiet_fit(x, smooth(x), locum.GP(kernel="squared_exponential"), cv=None, transform=None)
    np.testing.assert_allclose([model.std(point[None])[0] for point in queries], model.std(queries), rtol=2e-3)
