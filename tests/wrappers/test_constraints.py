"""`bounds` and `monotone`."""

import numpy as np
import pandas as pd
import pytest
from samples import TECHNIQUES, ground, honouring, quiet_fit
from toy_techniques import Plane, slope, uniform

import locum
from locum.training import Request

X = pd.DataFrame(uniform(30, 2), columns=["mach", "throttle"])
Y = pd.DataFrame({"drag": np.maximum(X.mach - 0.4, 0), "fuel": slope(X.to_numpy())})


@pytest.mark.parametrize("name", TECHNIQUES)
def test_bounds_hold_everywhere_and_cost_no_accuracy(name):
    x, queries = ground(name).x, ground(name).queries
    y, true = (np.clip(3 * points.mean(axis=1) - 1, 0, 1) for points in (x, queries))
    free, model = (quiet_fit(x, y, name, cv=None, effort=1, bounds=b) for b in (None, (0, 1)))
    wide = np.vstack([x, 5 * uniform(2000, x.shape[1]) - 2])
    for values in (model.form(wide), *model.interval(wide, noise=True)):
        assert 0 <= np.nanmin(values) <= np.nanmax(values) <= 1
    assert model.validate(queries, true).rms <= free.validate(queries, true).rms


@pytest.mark.parametrize("bounds", [{"drag": (0, None)}, [(0, np.inf), None], {0: [0, None]}])
def test_bounds_by_output_are_validated_with_the_model(bounds):
    free, model = locum.fit(X, Y, Plane()), locum.fit(X, Y, Plane(), bounds=bounds)
    np.testing.assert_array_equal(model.held_out, np.maximum(free.held_out, [0, -np.inf]))
    assert model.errors["drag"].rms < free.errors["drag"].rms
    np.testing.assert_allclose(model.predict([-5, -5]), [[0, -14]])
    np.testing.assert_allclose(model.gradient([-5, -5]), [[[0, 0], [1, 2]]])


def test_data_that_contradict_a_constraint_get_a_message():
    with pytest.warns(locum.LocumWarning, match="'drag' lies outside its bounds, 0.1 to inf"):
        locum.fit(X, Y, Plane(), bounds=(0.1, None))
    with pytest.raises(locum.LocumError, match="every run"):
        locum.fit(X, Y, Plane(), bounds=(50, 60))
    with pytest.raises(locum.LocumError, match="No exact fit"):
        locum.fit(X, Y, "gp", bounds=(0.1, None), exact=True)
    with pytest.warns(locum.LocumWarning, match="'y' falls with 'x0' in these pairs of runs: rows 1, 2"):
        locum.fit([0, 1, 2, 3], [0, 2, 1, 3], Plane(), monotone={0: 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (1, 0)}, "low below high"),
        ({"bounds": 0}, "low below high"),
        ({"bounds": (np.nan, 1)}, "low below high"),
        ({"bounds": {"dragg": (0, 1)}}, "Did you mean 'drag'"),
        ({"monotone": {"speed": 1}}, "no input 'speed'"),
        ({"monotone": {"mach": 2}}, r"\+1 \(rising\)"),
        ({"monotone": [1, 0]}, "monotone must be"),
        ({"monotone": {"mach": 1}, "technique": "pce"}, "cannot honour monotone.*tensor"),
        ({"monotone": {"kind": 1}, "x": X.assign(kind=["a", "b"] * 15)}, "categorical"),
    ],
)
def test_a_constraint_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(locum.LocumError, match=message):
        locum.fit(**{"x": X, "y": Y, "technique": Plane()} | options)


@pytest.mark.parametrize("mode", ["independent", "joint"])
def test_directions_reach_the_technique_by_output(mode):
    technique = Plane()
    locum.fit(X, Y, technique, monotone={"mach": 1, "fuel": {"throttle": -1}}, cv=None, output_mode=mode)
    assert [job.monotone for _, job in technique.calls] == [(1, 0), (1, -1)]


@pytest.mark.parametrize(("sign", "transform"), [(1, None), (1, "log"), (-1, "log")])
@pytest.mark.parametrize("name", honouring(Request.MONOTONE))
def test_monotone_holds_through_noise_logs_replicates_and_smoothing(name, sign, transform):
    x = 1 + np.vstack([ground(name).x, ground(name).x[:9]])
    y = sign * (3 + np.tanh(9 * x[:, 0] - 13) + x[:, -1] + np.random.default_rng(0).normal(0, 0.2, len(x)))
    model = quiet_fit(x, y, name, monotone={0: sign}, transform=transform, cv=None, effort=1)
    assert model.validate(x, y).rrms < 0.5
    low = 3 * uniform(20_000, x.shape[1])
    high = low + np.eye(x.shape[1])[0] * uniform(20_000, 1, 1) ** 4
    for each in (model, model.smooth(0.3)):
        assert (sign * (each.predict(high) - each.predict(low))).min() > -1e-12


def test_auto_keeps_a_direction_on_scattered_runs_at_little_cost():
    def fuel(x):
        return np.exp(x[:, 1]) * (2 + np.sin(5 * x[:, 0]))

    x, fresh = uniform(40, 2), uniform(5000, 2, 1)
    free, model = (quiet_fit(x, fuel(x), "auto", monotone=m, cv=None, effort=2) for m in (None, {1: 1}))
    assert model.validate(fresh, fuel(fresh)).rrms < 1.5 * free.validate(fresh, fuel(fresh)).rrms + 1e-3
    assert model.gradient(9 * fresh - 4)[:, 1].min() > -1e-10  # rounding, of values up to 100
