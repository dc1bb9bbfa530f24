"""Beyond the runs, the automatic choice follows a trend and an exact law, but does not run away."""

import numpy as np
import pytest
from samples import quiet_fit
from toy_techniques import uniform

import locum

X, FAR = uniform(60, 2), np.array([[8.0, 0.5], [0.5, -6.0]])
NOISE = np.random.default_rng(1).normal(0, 0.05, 60)


def test_a_noisy_curvature_grows_no_faster_than_the_trend_across_the_runs():
    y = X[:, 0] ** 4 + X[:, 1] + NOISE
    quartic = locum.PCE(degree=4)
    free, limited = (quiet_fit(X, y, each, cv=None) for each in (quartic, locum.Auto(techniques=[quartic])))
    assert abs(free(FAR)).max() > 1000 and abs(limited(FAR)).max() < 15 * np.ptp(y)
    np.testing.assert_allclose(limited(X), free(X), atol=1e-9)
    step = np.array([1e-6, 0])
    steps = (limited(FAR + step) - limited(FAR - step)) / 2e-6
    np.testing.assert_allclose(limited.gradient(FAR)[:, 0], steps, rtol=1e-4, atol=1e-6)


def test_a_noisy_trend_is_followed():
    model = quiet_fit(X, X @ [3, 1] + NOISE, locum.Auto(techniques=[locum.PCE(degree=1)]), cv=None)
    assert model(FAR) == pytest.approx(FAR @ [3, 1], abs=0.5)


def test_an_exact_law_stays_exact():
    model = quiet_fit(X, X[:, 0] ** 3 - X[:, 0] * X[:, 1], cv=None)
    assert model(FAR) == pytest.approx([508, 3.125], rel=1e-4)
