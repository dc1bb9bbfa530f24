"""PiecewiseLinear against SciPy's triangulation, and Lookup."""

import numpy as np
import pandas as pd
import pytest
from samples import grid, quiet_fit, smooth
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import ConvexHull

import locum
from locum.forms.expression import evaluate, variable

RANDOM = np.random.default_rng
DESIGNS = {
    "line": RANDOM(0).random((20, 1)),
    "scattered": RANDOM(0).random((80, 2)),
    "scattered_4d": RANDOM(0).random((60, 4)),
    "grid": grid(6, 5),
    "grid_3d": grid(4, 5, 4),
    "grid_4d": grid(3, 3, 3, 3),
    "rounded_grid": grid(4, 5, 4) + RANDOM(0).normal(0, 1e-13, (80, 3)),
    "untidy_grid": grid(4, 5, 4) + RANDOM(0).normal(0, 1e-6, (80, 3)),
    "one_simplex": np.eye(4, 3),
}
each_design = pytest.mark.parametrize("x", DESIGNS.values(), ids=DESIGNS)


def linear(x, y):
    return quiet_fit(x, y, "piecewise_linear", cv=None)


@pytest.mark.parametrize("inputs", [2, 3])
def test_it_equals_scipy_within_the_hull(inputs):
    x, queries = RANDOM(1).random((100, inputs)), RANDOM(2).random((2000, inputs))
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    expected = LinearNDInterpolator(x, smooth(x))(queries)
    inside = np.isfinite(expected)
    np.testing.assert_allclose(linear(x, smooth(x))(queries)[inside], expected[inside], atol=1e-10)


def test_a_query_on_the_hull_gets_the_interpolated_value():
    x = DESIGNS["scattered"]
    edges, y = ConvexHull(x).simplices, smooth(x)
    shares = np.array([0.3, 0.7])
    np.testing.assert_allclose(linear(x, y)(shares @ x[edges]), y[edges] @ shares, atol=1e-10)


@each_design
def test_runs_are_hit_and_planes_hold_everywhere(x):
    y, queries = RANDOM(1).random(len(x)), RANDOM(2).uniform(-2, 3, (200, x.shape[1]))
    np.testing.assert_allclose(linear(x, y)(x), y, atol=1e-8)
    np.testing.assert_allclose(linear(x, 1 + x.sum(axis=1))(queries), 1 + queries.sum(axis=1), atol=1e-9)


@each_design
def test_the_walk_finds_what_a_full_search_does(x):
    form, queries = linear(x, smooth(x)).form, RANDOM(2).uniform(-0.3, 1.3, (300, x.shape[1]))
    np.testing.assert_allclose(form(queries), evaluate(form.express(variable(form.n_in)), queries), atol=1e-7)


@pytest.mark.parametrize("name", ["scattered", "grid", "grid_3d", "grid_4d"])
def test_it_has_no_jump_inside_or_outside_the_hull(name):
    x = DESIGNS[name]
    model = linear(x, RANDOM(1).random(len(x)))
    for start, end in RANDOM(2).uniform(-0.5, 1.5, (8, 2, x.shape[1])):
        path = np.linspace(start, end, 5000)
        steepest = abs(model.gradient(path) @ (path[1] - path[0])).max()
        assert abs(np.diff(model(path))).max() < 1.5 * steepest


def test_collinear_inputs_and_categories_are_triangulated_in_the_subspace_they_span():
    t = np.tile(np.linspace(0, 1, 6), 3)
    table = pd.DataFrame({"kind": np.repeat(list("abc"), 6), "t": t, "twice": 2 * t})
    y = np.repeat([0, 5, 1], 6) + t**2
    model = linear(table, y)
    assert model.details["outputs"]["y"]["dimensions"] == 3
    np.testing.assert_allclose(model(table.assign(t=0.3, twice=0.6)), y - t**2 + 0.1, atol=1e-9)


def test_size_rules():
    x = RANDOM(0).random((178, 7))
    with pytest.raises(locum.LocumError, match="at most 177 runs in 7 dimensions"):
        linear(x, smooth(x))
    with pytest.raises(locum.LocumError, match="needs 8 distinct runs"):
        linear(x[:7], smooth(x[:7]))


def test_lookup_gives_the_stored_bits_and_nan_elsewhere():
    x = grid(9, 8, 7) * [1e6, 1, 1e-6]
    y = RANDOM(0).normal(size=(len(x), 2)).round(1)
    model = quiet_fit(x, y, "lookup")
    np.testing.assert_array_equal(model(np.nextafter(x, 9e9)), y)
    assert (model.std(x) == 0).all()
    assert np.isnan(model(x + np.array([0, 1e-6, 0]))).all()
    assert np.isnan(model.errors.rrms).all()


def test_lookup_with_a_tolerance_answers_with_the_nearest_run():
    x, queries = grid(11, 11), RANDOM(0).random((500, 2))
    distances = np.linalg.norm(queries[:, None] - x, axis=2)
    expected = np.where(distances.min(axis=1) <= 0.04, distances.argmin(axis=1), np.nan)
    model = quiet_fit(x, np.arange(len(x)), locum.Lookup(tolerance=0.04), cv=None)
    np.testing.assert_array_equal(model(queries), expected)
