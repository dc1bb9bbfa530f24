"""The tension spline keeps the data's shape, and is the cubic spline where that already does."""

import numpy as np
import pytest
from samples import quiet_fit
from scipy.interpolate import CubicSpline, PchipInterpolator

import locum
from locum.forms.tension_curve import TensionCurve

RANDOM = np.random.default_rng
each_continuity = pytest.mark.parametrize("continuity", [1, 2])


def spline(x, y, continuity=2, **options):
    return quiet_fit(x, y, locum.TensionSpline(continuity=continuity), cv=None, **options)


def finely(x):
    return np.interp(np.linspace(0, len(x) - 1, 100 * (len(x) - 1) + 1), np.arange(len(x)), x)


@pytest.mark.parametrize("tension", [0.25, 3.0, 20.0])
def test_a_piece_solves_its_differential_equation(tension):
    def basis(t):
        return np.column_stack([t**0, t, np.exp(-tension * t), np.exp(tension * (t - 1))])

    ends, t = np.array([0.0, 1.0]), np.linspace(0, 1, 11)
    slopes = np.column_stack([0 * ends, ends**0, basis(ends)[:, 2:] * [-tension, tension]])
    weights = np.linalg.solve(np.vstack([basis(ends), slopes]), [1, 2, -0.5, 3])
    curve = TensionCurve(ends, [1, 2], [-0.5, 3], [tension])
    np.testing.assert_allclose(curve(t[:, None])[:, 0], basis(t) @ weights, atol=1e-10)


@each_continuity
def test_easy_data_give_the_cubic_spline(continuity):
    x = np.linspace(0, 1, 9) ** 1.2
    model = spline(x, np.exp(x), continuity)
    np.testing.assert_allclose(model(finely(x)), CubicSpline(x, np.exp(x))(finely(x)), atol=1e-12)


def test_a_wave_is_far_closer_than_with_pchip():
    x = np.linspace(0, 9, 25)
    ours, theirs = (
        abs(f(finely(x)) - np.sin(finely(x))).max() for f in (spline(x, np.sin(x)), PchipInterpolator(x, np.sin(x)))
    )
    assert ours < theirs / 10


@each_continuity
@pytest.mark.parametrize("seed", range(12))
def test_monotone_data_give_a_monotone_curve(continuity, seed):
    random, count = RANDOM(seed), 3 + 2 * seed
    x = np.cumsum(np.exp(random.normal(0, seed % 3, count)))
    rises = np.exp(random.normal(0, seed % 5, count)) * (random.random(count) > 0.3 * (seed % 2))
    y = np.cumsum(rises) * (-1) ** (seed // 2)
    model = spline(x, y, continuity)
    np.testing.assert_allclose(model(x), y, atol=1e-12 * np.ptp(y))
    beyond = np.concatenate([[-1e3], finely(x), [1e5]])
    assert (np.diff(model(beyond)) * (-1) ** (seed // 2)).min() > -1e-12 * np.ptp(y)


@each_continuity
@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 0, 0], [0, 1, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0]])
def test_steps_have_no_overshoot(continuity, y):
    values = spline(np.arange(6.0), y, continuity)(np.linspace(0, 5, 1001))
    assert -1e-14 < values.min() < values.max() < 1 + 1e-14


@each_continuity
@pytest.mark.parametrize("function", [lambda x: 1 / (x + 0.02), lambda x: abs(x - 0.45) ** 1.1, lambda x: x**14])
def test_convex_data_give_a_convex_curve(continuity, function):
    x = np.linspace(0, 1, 8)
    slopes = spline(x, function(x), continuity).gradient(finely(x))[:, 0]
    assert np.diff(slopes).min() > -1e-10 * np.ptp(slopes)


def test_the_second_derivative_is_continuous_under_tension():
    x = np.linspace(0, 1, 9)
    y = np.tanh(9 * (x - 0.45)) + 0.1 * x
    jumps = {}
    for continuity in (1, 2):
        model = spline(x, y, continuity)
        assert model.details["outputs"]["y"]["intervals_under_tension"] > 0
        left, at, right = (model.gradient(x[1:-1] + step)[:, 0] for step in (-1e-7, 0, 1e-7))
        jumps[continuity] = abs(left - 2 * at + right).max() / 1e-7
    assert jumps[2] < 1e-2 < jumps[1]


def test_monotone_is_imposed_on_contrary_data():
    x = np.linspace(0, 1, 40)
    model = spline(x, -x + RANDOM(0).normal(0, 0.05, 40), monotone={"x0": -1})
    assert model.gradient(np.linspace(-1, 2, 5000)).max() < 1e-10
    assert model.validate(x, -x).rrms < 0.15


def test_two_runs_give_a_line_and_two_inputs_are_refused():
    np.testing.assert_allclose(spline([1.0, 3.0], [2.0, 6.0])([0.0, 2.0, 5.0]), [0, 4, 10], atol=1e-12)
    with pytest.raises(locum.LocumError, match="one numeric input, not x0, x1"):
        spline(RANDOM(0).random((9, 2)), np.arange(9.0))
