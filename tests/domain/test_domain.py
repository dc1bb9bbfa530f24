"""`inside`, `margin`, and the fixed and tied inputs behind them."""

import numpy as np
import pandas as pd
import pytest
from samples import grid, quiet_fit
from toy_techniques import Plane, slope, uniform

import locum
from locum.forms.expression import evaluate, variable


def model_on(x, **options):
    return quiet_fit(x, np.arange(len(x), dtype=float), Plane(), cv=None, **options)


def kept(holds):
    def draw(random, rows, inputs):
        x = random.random((8 * rows, inputs))
        return x[holds(x)][:rows]

    return draw


CLOUDS = {
    "uniform": lambda random, *shape: random.random(shape),
    "normal": lambda random, *shape: random.normal(size=shape),
    "lognormal": lambda random, *shape: random.lognormal(size=shape),
    "correlated": lambda random, *shape: random.normal(size=shape) + 2 * random.normal(size=(shape[0], 1)),
    "triangle": kept(lambda x: x[:, 0] + x[:, 1] < 1),
    "ell": kept(lambda x: (x[:, :2] < 0.5).any(axis=1)),
    "ring": kept(lambda x: abs(np.hypot(*(x[:, :2] - 0.5).T) - 0.4) < 0.1),
}


@pytest.mark.parametrize(("rows", "inputs"), [(80, 2), (600, 3), (100, 20), (400, 20)])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_runs_and_fresh_points_like_them_are_inside(cloud, rows, inputs):
    shares = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        model = model_on(x := CLOUDS[cloud](random, rows, inputs))
        assert model.inside(x).all()
        shares.append(model.inside(CLOUDS[cloud](random, 1000, inputs)).mean())
    assert np.mean(shares) > 0.95


@pytest.mark.parametrize(
    ("cloud", "empty"),
    [
        ("uniform", [[1.1, 0.5], [0.5, -0.1]]),
        ("normal", [[2.9, 2.9], [-2.9, 2.9]]),
        ("lognormal", [[-0.1, 1]]),
        ("correlated", [[4, -4]]),
        ("triangle", [[0.7, 0.7], [0.9, 0.4]]),
        ("ell", [[0.7, 0.7], [0.95, 0.95]]),
        ("ring", [[0.5, 0.5], [0.02, 0.02]]),
    ],
)
def test_what_the_runs_leave_empty_is_outside(cloud, empty):
    assert not model_on(CLOUDS[cloud](np.random.default_rng(0), 500, 2)).inside(empty).any()


def test_fifty_runs_show_that_half_of_the_box_is_empty():
    for seed in range(5):
        assert not model_on(CLOUDS["triangle"](np.random.default_rng(seed), 50, 2)).inside([0.9, 0.9]).any()


@pytest.mark.parametrize("levels", [(2, 50), (4, 4, 4), (2,) * 8, (30,)])
@pytest.mark.parametrize("share", [1.0, 0.8])
def test_a_grid_fills_its_box(levels, share):
    x = grid(*levels) ** 2
    x = x[(uniform(len(x), 1)[:, 0] < share) | (x == x.max()).all(axis=1) | (x == 0).all(axis=1)]
    model, between = model_on(x), uniform(500, len(levels))
    assert model.inside(between).mean() > 0.99
    assert not model.inside(between + 1.3 * np.eye(len(levels))[-1]).any()


def test_a_flight_envelope_has_empty_corners():
    x = grid(10, 9, 11)
    model = model_on(x[abs(x[:, 0] - x[:, 1]) < 0.35])
    assert model.inside([[0.52, 0.47, 0.33], [0.05, 0.1, 1.0]]).all()
    assert not model.inside([[0.1, 0.9, 0.5], [0.8, 0.1, 0.5]]).any()


def test_the_margin_is_a_smooth_distance_that_can_be_exported():
    model = model_on(CLOUDS["ell"](np.random.default_rng(0), 500, 2) * [100, 1e-3])
    np.testing.assert_allclose(model.margin([[-30, 2.5e-4], [15, 2.5e-4]]), [-0.3, 0.15], atol=0.04)
    x = (3 * uniform(200, 2) - 1) * [100, 1e-3]
    steps = np.diag([1e-5, 1e-10])
    slopes = np.column_stack([(model.margin(x + h) - model.margin(x - h)) / (2 * h.sum()) for h in steps])
    np.testing.assert_allclose(model.margin_gradient(x) @ steps, slopes @ steps, atol=1e-12)
    np.testing.assert_allclose(evaluate(model.domain.form.express(variable(2)), x)[:, 0], model.margin(x))
    np.testing.assert_array_equal(model.inside(x), model.margin(x) > 0)
    assert not model.inside([[1e200, 0], [np.nan, 0], [np.inf, 0]]).any()


def test_ties_and_fixed_inputs_are_noticed_and_kept():
    a, b = uniform(30, 2).T
    x = pd.DataFrame({"a": a, "b": b, "twin": a, "rest": (1 - a - b).round(6), "pinned": 0.1})
    with pytest.warns(locum.LocumWarning) as caught:
        model = locum.fit(x, a * b, Plane())
    assert "twin = a, rest = -a - b + 1" in str(caught[-1].message)
    assert model.domain.free.tolist() == [0, 1]
    points = model.domain.completed(0.2 + 0.6 * uniform(50, 5))
    assert model.inside(x).all()
    assert model.inside(points).all()
    assert model.inside(points.astype(np.float32)).all()
    for j in (2, 3, 4):
        assert not model.inside(points + 1e-3 * np.eye(5)[j]).any()


def test_twins_are_found_among_more_inputs_than_runs():
    x = uniform(10, 40)
    x[:, 33] = 2 - 3 * x[:, 21]
    assert [(tie.input, *tie.sources) for tie in model_on(x).domain.ties] == [(33, 21)]


def test_failed_runs_and_untried_categories_are_no_data():
    x = pd.DataFrame({"a": np.linspace(0, 1, 40), "kind": ["p", "q"] * 20})
    model = quiet_fit(x, x.a.where(x.a < 0.6), Plane(), inputs={"kind": ["p", "q", "r"]})
    assert model.inside([[0.3, "q"], [0.9, "q"]]).tolist() == [True, False]
    with pytest.warns(locum.LocumWarning, match="No run had 'r'"):
        assert not model.inside([[0.3, "r"]]).any()


def test_the_domain_is_saved_small_and_without_the_runs(tmp_path):
    x = CLOUDS["ell"](np.random.default_rng(0), 20_000, 3)
    model = quiet_fit(x, slope(x), "response_surface", cv=None)
    locum.fit(x, slope(x), "response_surface", cv=None).save(tmp_path / "m.locum", runs=False)
    np.testing.assert_array_equal(locum.load(tmp_path / "m.locum").margin(x), model.margin(x))
    assert 8 * model.domain.form.cost < 5000


def test_a_point_is_outside_where_any_output_has_no_runs():
    x = np.random.default_rng(5).random((80, 2))
    y = np.column_stack([x.sum(axis=1), np.where(x[:, 1] < 0.5, x[:, 0], np.nan)])
    assert quiet_fit(x, y, "pce", cv=None).inside([[0.5, 0.2], [0.5, 0.9]]).tolist() == [True, False]
