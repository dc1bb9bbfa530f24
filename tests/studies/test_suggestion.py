import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import locum

GP = {"technique": "gp", "effort": 1, "transform": None}
WISH = {"maximize": "gain", "limits": {"load": (None, 0.5)}}


@pytest.fixture(scope="module")
def model():
    """Within the limit, the best design is a = b = 0.5 in steel, with a gain of 1.2."""
    x = locum.design({"a": (0, 1), "b": (0, 1), "alloy": ["al", "steel"]}, 30)
    x = x.assign(twin=2 * x.a, fixed=7.0)
    y = pd.DataFrame({"gain": x.a + x.b + 0.2 * (x.alloy == "steel"), "load": x.a**2 + x.b**2})
    with pytest.warns(locum.LocumWarning):
        return locum.fit(x, y, **GP)


def test_the_optimum_is_the_closed_form(model):
    best = locum.suggest(model, explore=False, **WISH).iloc[0]
    assert (best.a, best.b, best.gain) == pytest.approx((0.5, 0.5, 1.2), abs=0.01)
    assert best.alloy == "steel" and best.load <= 0.5 and best.gain_low <= best.gain <= best.gain_high
    held = locum.suggest(model, explore=False, inputs={"alloy": "al", "b": (0, 0.1)}, **WISH).iloc[0]
    assert held.alloy == "al" and (held.a, held.b) == pytest.approx((0.7, 0.1), abs=0.01)


@pytest.mark.parametrize("wish", [{}, WISH, WISH | {"explore": False}], ids=["model", "design", "optimum"])
def test_points_keep_the_structure_and_are_new_and_apart(model, wish):
    first = locum.suggest(model, 3, **wish)
    table = pd.concat([first, locum.suggest(model, 2, pending=first, **wish)], ignore_index=True)
    points = model.encode(table)
    np.testing.assert_allclose(table.twin, 2 * table.a)
    np.testing.assert_allclose(table[["gain", "load"]], model.predict(table))
    assert (table.fixed == 7).all() and set(table.alloy) <= {"al", "steel"} and table.inside.all()
    assert pdist(points).min() > 0.04 and cdist(points, model.runs.x).min() > 1e-4
    pd.testing.assert_frame_equal(first, locum.suggest(model, 3, **wish))


def test_the_probability_agrees_with_the_intervals():
    x = np.linspace(0, 1, 7)
    model = locum.fit(x, np.exp(2 * np.sin(5 * x)), "gp", effort=1, transform="log_outputs")
    point = locum.suggest(model, inputs={"x0": (0.4, 0.40001)}).iloc[0]
    again = locum.suggest(model, inputs={"x0": (0.4, 0.40001)}, limits={"y": (point.y_low, point.y_high)})
    assert again.probability[0] == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("failed", ["drop", "predict"])
def test_points_avoid_where_runs_fail(failed):
    x = locum.design([(0, 1)] * 2, 60)
    with pytest.warns(locum.LocumWarning):
        y = np.where(x[:, 0] > 0.7, np.nan, x[:, 0] + np.sin(3 * x[:, 1]))
        model = locum.fit(x, y, inputs=[(0, 1)] * 2, failed=failed, cv=2, **GP)
    for wish in ({}, {"maximize": True}, {"maximize": True, "explore": False}):
        table = locum.suggest(model, 3, **wish)
        assert table.x0.max() < 0.73 and table.failure_probability.max() < 0.5 and table.y.notna().all()


def test_an_optimum_that_was_run_is_named():
    model = locum.fit(np.arange(6.0), np.arange(6.0), **GP)
    with pytest.warns(locum.LocumWarning, match="run already, as row 5"):
        assert 4.99 < locum.suggest(model, maximize=True, explore=False).x0[0] < 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maximize": "gain", "limits": {"load": (None, -1)}}, "no point meets load <= -1"),
        ({"limits": {"load": (None, 0.1), "gain": (1.5, None)}}, "no point meets load <= 0.1 and gain >= 1.5"),
        ({"limits": {"load": 3}}, r"must be \(low, high\)"),
        ({"maximize": "gian"}, "Did you mean 'gain'"),
        ({"maximize": True}, "name the objective"),
        ({"explore": False}, "needs an objective"),
        ({"minimize": ["gain", "load"]}, "2 objectives, 'gain', 'load'"),
        ({"maximize": "gain", "minimize": "load", "explore": False}, "2 objectives"),
        ({"limits": {"a": (None, 0.5)}}, "'a' is an input"),
        ({"n": 0}, "whole number from 1"),
        ({"inputs": {"fixed": (6, 8)}}, "never varied 'fixed'"),
    ],
)
def test_mistakes_and_hopeless_limits_get_a_message(model, options, message):
    with pytest.raises(locum.LocumError, match=message):
        locum.suggest(model, **options)


def test_arguments_are_matched_by_name(model):
    pending = locum.suggest(model, 2, **WISH)
    expected = locum.suggest(model, pending=pending, inputs={"a": (0.2, 0.9), "b": 0.3}, **WISH)
    shuffled = {
        "maximize": "GAIN",
        "limits": pd.Series({"load": (None, 0.5)}),
        "pending": pending[pending.columns[::-1]].to_dict("records"),
        "inputs": pd.Series({"b": 0.3, "a": (0.2, 0.9)}),
    }
    pd.testing.assert_frame_equal(locum.suggest(model, **shuffled), expected)
