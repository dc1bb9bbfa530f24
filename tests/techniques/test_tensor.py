"""Tensor against SciPy's splines and known functions."""

import numpy as np
import pytest
from samples import grid, quiet_fit
from scipy.interpolate import RegularGridInterpolator, make_interp_spline

import locum

RANDOM = np.random.default_rng
QUERIES = RANDOM(9).random((4000, 3))


def wavy(x):
    return np.sin(3 * x[:, 0] + x[:, 1]) * np.exp(-x[:, -1]) + 1 / (1 + 2 * ((x - 0.4) ** 2).sum(axis=1))


def error(model, function):
    queries = QUERIES[:, : len(model.inputs)]
    return model.validate(queries, function(queries)).rrms


def details(model):
    return model.details["outputs"]["y"]


def envelope(throttles=9):
    pairs = grid(9, 8)
    pairs = pairs[abs(pairs[:, 0] - pairs[:, 1]) < 0.35]
    return np.array([[*pair, t] for pair in pairs for t in np.linspace(0, 1, throttles)])


def test_it_equals_scipy_s_splines_on_uneven_nodes():
    axes = [np.array([0, *np.sort(RANDOM(n).random(n - 2)), 1]) for n in (7, 3, 5)]
    x = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3)
    table = RANDOM(0).random((7, 3, 5))
    model = locum.fit(x, table.ravel(), locum.Tensor(basis="spline", smoothing=None), cv=None)
    for point in QUERIES[:10]:
        values = table
        for nodes, t in zip(axes, point, strict=True):
            values = make_interp_spline(nodes, values, min(3, len(nodes) - 1))(t)
        np.testing.assert_allclose(model(point[None]), values, atol=1e-10)
    broken = locum.fit(x, table.ravel(), locum.Tensor(basis="piecewise_linear", smoothing=None), cv=None)
    np.testing.assert_allclose(broken(QUERIES), RegularGridInterpolator(axes, table)(QUERIES), atol=1e-12)


def test_nodes_near_a_billion_are_reproduced_to_rounding():
    x = grid(5, 5, 5)
    for y in (1e9 + wavy(x), 1e9 * (1 + RANDOM(0).random(len(x)))):
        np.testing.assert_allclose(locum.fit(x, y, "tensor", cv=None)(x), y, rtol=4e-15)


def test_it_goes_on_by_its_tangent_beyond_an_edge():
    x = grid(7, 6)
    model = locum.fit(x, wavy(x), "tensor", cv=None)
    edge, steps = np.array([[1.0, 0.37]]), np.array([0.1, 1, 50])
    expected = model(edge) + steps * model.gradient(edge)[0, 0]
    np.testing.assert_allclose(model(edge + np.outer(steps, [1, 0])), expected, rtol=1e-10)


def test_holes_cost_little_and_runs_are_still_hit():
    x = grid(16, 16, 16)
    kept = RANDOM(0).permutation(x)[: int(0.7 * len(x))]
    full, holed = (locum.fit(each, wavy(each), "tensor", cv=None) for each in (x, kept))
    assert details(holed)["missing_nodes"] == len(x) - len(kept)
    assert error(holed, wavy) < 2 * error(full, wavy)
    np.testing.assert_allclose(holed(kept), wavy(kept), atol=1e-12)


def test_a_missing_corner_and_a_missing_line_are_bridged():
    x = grid(12, 12, 6)
    kept = x[(x[:, 0] + x[:, 1] < 1.6) & (abs(x[:, :2] - 5 / 11).sum(axis=1) > 0.01)]
    model = locum.fit(kept, wavy(kept), "tensor")
    assert details(model)["grid"] == [12, 12, 6]
    assert error(model, wavy) < 5e-3
    assert model.std([[1.0, 1, 0.4]]) > 10 * model.std(kept).max()


@pytest.mark.parametrize("share", [1.0, 0.7])
def test_noise_is_smoothed_away_and_measured(share):
    x = RANDOM(0).permutation(grid(20, 20))[: int(400 * share)]
    y = wavy(x) + RANDOM(1).normal(0, 0.03, len(x))
    model, through = (locum.fit(x, y, locum.Tensor(smoothing=each), cv=None) for each in ("auto", None))
    assert error(model, wavy) < 0.4 * error(through, wavy)
    np.testing.assert_allclose(model.std(x[:5], noise=True), 0.03, rtol=0.25)


@pytest.mark.parametrize(
    "function",
    [lambda x: abs(x[:, 0] - 0.43) + x[:, 1] ** 2, lambda x: 1.0 * (x.sum(axis=1) > 0.83), wavy],
    ids=["kink", "jump", "smooth"],
)
def test_sharp_features_are_not_taken_for_noise(function):
    for x in (grid(9, 8), grid(25, 25), grid(10, 10, 10)):
        np.testing.assert_allclose(locum.fit(x, function(x), "tensor", cv=None)(x), function(x), atol=1e-12)


def test_a_factor_of_several_inputs_gets_a_gaussian_process():
    x = envelope()
    model = locum.fit(x, wavy(x), "tensor")
    assert [each["basis"] for each in details(model)["factors"]] == ["gp", "spline"]
    inside = QUERIES[abs(QUERIES[:, 0] - QUERIES[:, 1]) < 0.25]
    assert model.validate(inside, wavy(inside)).rrms < 1e-3
    np.testing.assert_allclose(model(x), wavy(x), atol=1e-8)


def test_bases_by_name():
    x = grid(9, 6)
    y = np.sin(4 * x[:, 0]) * (1 + x[:, 1]) + 0.1 * (x[:, 1] - 0.5) ** 2
    model = locum.fit(x, y, locum.Tensor(basis={"x0": "gp", "x1": "linear"}), cv=None)
    lines = np.polynomial.polynomial.polyfit(np.linspace(0, 1, 6), y.reshape(9, 6).T, 1)
    np.testing.assert_allclose(model(x), (lines[0, :, None] + lines[1, :, None] * x[:6, 1]).ravel(), atol=1e-7)
    with pytest.raises(locum.LocumError, match="no varying input 'mach'"):
        locum.fit(x, y, locum.Tensor(basis={"mach": "gp"}))
    with pytest.raises(locum.LocumError, match="basis must be one of"):
        locum.Tensor(basis={"x0": "wavelet"})


@pytest.mark.parametrize("function", [wavy, lambda x: np.tanh(12 * (x[:, 0] - 0.7)) + x[:, 1] ** 2])
def test_error_bars_are_of_the_error_s_size_and_follow_it(function):
    x, queries = grid(20, 15), QUERIES[:, :2]
    model = locum.fit(x, function(x), "tensor")
    residuals, stds = abs(model(queries) - function(queries)), model.std(queries)
    assert 0.5 < np.sqrt(np.mean(stds**2) / np.mean(residuals**2)) < 5
    assert residuals[stds > np.median(stds)].mean() > 2 * residuals[stds <= np.median(stds)].mean()
    assert model.std([[1.5, 0.5]]) > 10 * stds.max()


def front(x):
    return np.tanh(25 * (x[:, 0] - 0.3 * x[:, 1] - 0.35)) + (np.sin(3 * x[:, 2]) if x.shape[1] > 2 else 0)


def ramp(x):
    return np.maximum(x[:, 2] - 0.3 - 0.4 * x[:, 0], 0) ** 2 * (1 + x[:, 1]) - x[:, 0]


@pytest.mark.parametrize(
    ("x", "function", "signs", "noise"),
    [
        (grid(12, 8, 6), front, {0: 1}, 0),
        (grid(12, 8, 6), front, {1: -1}, 0),
        (grid(12, 8), front, {0: 1, 1: -1}, 0),
        (grid(10, 6, 5), front, {0: 1, 1: -1}, 0),
        (grid(7, 6, 5), lambda x: np.exp(x @ [1, -1, 0.5]), {0: 1, 1: -1}, 0),
        (grid(14, 12), front, {0: 1}, 0.1),
        (RANDOM(0).permutation(grid(12, 10))[:90], front, {0: 1}, 0),
        (envelope(), ramp, {2: 1}, 0),
        (envelope(), ramp, {2: 1, 0: -1}, 0),
    ],
)
def test_monotone_holds_everywhere_at_little_cost(x, function, signs, noise):
    y = function(x) + RANDOM(0).normal(0, noise, len(x))
    asked = {f"x{j}": sign for j, sign in signs.items()}
    held, free = (quiet_fit(x, y, "tensor", cv=None, monotone=each) for each in (asked, None))
    points = RANDOM(1).uniform(-0.5, 1.5, (10_000, x.shape[1]))
    for j, sign in signs.items():
        further = points + 0.003 * np.eye(x.shape[1])[j]
        assert (sign * (held(further) - held(points))).min() > -1e-11
    inside = QUERIES[abs(QUERIES[:, 0] - QUERIES[:, 1]) < 0.25, : x.shape[1]]
    assert held.validate(inside, function(inside)).rrms < 1.5 * free.validate(inside, function(inside)).rrms
    if len(signs) == 1 and not noise:
        np.testing.assert_allclose(held(x), y, atol=1e-8)


def test_monotone_survives_contrary_data_and_the_log_of_a_negative_output():
    x, line = grid(9, 5), np.column_stack([np.linspace(-1, 2, 500), np.full(500, 0.3)])
    y = -np.exp(-2 * x[:, 0] + 0.5 * np.sin(12 * x[:, 0]) + x[:, 1])
    model = quiet_fit(x, y, "tensor", cv=None, monotone={"x0": 1}, transform="log_outputs")
    assert np.diff(model(line)).min() > -1e-12
    assert model.validate(x, y).rrms < 0.4


def test_monotone_is_refused_in_an_input_without_levels_of_its_own():
    x = np.array([[*hull, t] for hull in RANDOM(0).random((12, 4)) for t in np.linspace(0, 1, 5)])
    with pytest.raises(locum.LocumError, match=r"'x0', 'x1', 'x2', 'x3' vary together.*boosted_trees"):
        locum.fit(x, x.sum(axis=1), "tensor", monotone={"x1": 1})


@pytest.mark.parametrize(("share", "noise"), [(1, 0), (1, 0.01), (0.7, 0), (0.7, 0.01)])
def test_levels_spaced_by_decades_do_not_make_it_swing(share, noise):
    def drag(x):
        return np.log10(x[:, 0]) / 5 + x[:, 1] ** 2

    x, queries = RANDOM(0).permutation(grid(6, 8))[: int(48 * share)], QUERIES[:, :2].copy()
    x[:, 0], queries[:, 0] = 1e5 ** x[:, 0], 1e5 ** queries[:, 0]
    y = drag(x) + RANDOM(1).normal(0, noise, len(x))
    model = locum.fit(x, y, "tensor", cv=None)
    assert details(model)["logs"] == ["x0"] and model.validate(queries, drag(queries)).rrms < 0.05
    with pytest.warns(locum.LocumWarning, match="'x0' are too uneven"):
        without_logs = locum.fit(x, y, "tensor", cv=None, transform=None)
    assert without_logs.validate(queries, drag(queries)).rrms < 0.15


def test_a_polynomial_on_levels_spaced_by_ratios_takes_no_log():
    x = np.array([[load, t] for load in (1, 2, 5, 10, 20, 50) for t in np.linspace(0, 1, 4)])
    model = locum.fit(x, x[:, 0] ** 2 * (1 + x[:, 1]), "tensor", cv=None)
    assert model.predict([[35, 0.5]]) == pytest.approx(35**2 * 1.5)


def test_several_kernel_bases_together_keep_their_accuracy():
    def response(x):
        return np.sin(3 * x[:, 0] + x[:, 1]) * (1 + x[:, 2] ** 2)

    x = grid(7, 6, 5)
    model = locum.fit(x, response(x), locum.Tensor(basis="gp"), cv=None)
    np.testing.assert_allclose(model.predict(x), response(x), atol=1e-7)
    assert error(model, response) < 1e-3


def test_a_long_axis():
    x = grid(3000, 4)
    x = np.delete(x, RANDOM(0).choice(len(x), 100, replace=False), axis=0)
    model = locum.fit(x, np.sin(90 * x[:, 0]) * x[:, 1], "tensor", cv=None)
    assert error(model, lambda x: np.sin(90 * x[:, 0]) * x[:, 1]) < 1e-7


@pytest.mark.parametrize("others", [1, 3])
def test_noise_along_a_long_axis_is_smoothed_away(others):
    x = grid(2000, 3)[:, : 1 + (others > 1)][:: 3 // others]
    truth = np.sin(9 * x[:, 0]) + x[:, -1]
    model = locum.fit(x, truth + RANDOM(0).normal(0, 0.1, len(x)), "tensor", cv=None)
    assert np.std(model.predict(x) - truth) < 0.02
    assert np.median(model.std(x, noise=True)) == pytest.approx(0.1, rel=0.1)
