"""Intervals against the truth, which the tests know and the models do not."""

import numpy as np
import pandas as pd
import pytest
from samples import quiet_fit, smooth
from scipy.stats import spearmanr

import locum

SHAPED = ["gp", "sparse_gp", "pce", "sparse_pce", "response_surface", "network", "boosted_trees", "piecewise_linear"]


def uniform(rows, inputs, seed=0):
    return np.random.default_rng(seed).random((rows, inputs))


@pytest.mark.parametrize("technique", SHAPED)
@pytest.mark.parametrize("level", [0.5, 0.95])
def test_new_noisy_observations_fall_inside_as_often_as_promised(technique, level):
    x = uniform(2300, 2)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.1, len(x))
    low, high = quiet_fit(x[:300], y[:300], technique, effort=1).interval(x[300:], level, noise=True)
    assert np.mean((low <= y[300:]) & (y[300:] <= high)) == pytest.approx(level, abs=0.08 if level == 0.5 else 0.035)


@pytest.mark.parametrize("technique", SHAPED)
def test_std_is_larger_where_the_error_is(technique):
    def bumpy(x):
        return np.sin(9 * x[:, 0] * x[:, 1]) + 1 / (1.3 - x[:, 0])

    x, queries = uniform(150, 2) ** 2, uniform(1000, 2, 1)
    model = quiet_fit(x, bumpy(x), technique, effort=1)
    assert spearmanr(model.std(queries), abs(model.predict(queries) - bumpy(queries))).statistic > 0.3


def test_at_a_step_the_interval_widens_there_and_not_everywhere():
    x = uniform(120, 1)
    model = quiet_fit(x, 1.0 * (x[:, 0] > 0.5), locum.PCE(degree=9))
    assert model.std([0.5])[0] > 2.5 * model.std([0.2, 0.8]).max()


def test_far_from_an_exact_fit_the_error_bar_still_grows():
    x = uniform(60, 2)
    model = quiet_fit(x, smooth(x), "gp", effort=1)
    far = np.array([[3.0, 3.0]])
    assert model.std(far)[0] > 0.2 * abs(model.predict(far) - smooth(far))[0] > 1e3 * np.median(model.std(x))


def test_an_output_fitted_as_a_log_has_a_positive_interval():
    x = uniform(30, 1)
    y = np.exp(8 * x[:, 0] + np.random.default_rng(1).normal(0, 1, 30))
    low, high = quiet_fit(x, y, locum.PCE(degree=1), transform="log_outputs").interval(x, 0.99, noise=True)
    assert ((low > 0) & (high > 10 * low)).all()


def test_known_noise_is_kept_as_it_is():
    x = uniform(100, 2)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.1, 100)
    model = quiet_fit(x, y, "pce", noise_variance=0.01)
    np.testing.assert_allclose(model.std(x, noise=True) ** 2 - model.std(x) ** 2, 0.01)


def test_a_name_from_a_sister_column_is_a_doubtful_guess_and_a_misspelling_an_error():
    random, names = np.random.default_rng(0), ["ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"]
    x = pd.DataFrame({"face": random.choice(names, 80), "core": random.choice(names[:-1], 80), "t": random.random(80)})
    model = quiet_fit(x, x.t + x.face.map(names.index) + x.core.map(names.index) ** 0.5, "gp", effort=1)
    point = pd.DataFrame({"face": "oak", "core": ["elm", "yew"], "t": 0.5})
    with pytest.warns(locum.LocumWarning, match="No run had 'yew' as input 'core'"):
        std, inside = model.std(point), model.inside(point)
    assert list(inside) == [True, False]
    assert std[1] > 10 * std[0]
    with pytest.raises(locum.LocumError, match="'yeww'"):
        model.predict(point.assign(core="yeww"))


def test_two_runs_give_error_bars_of_the_size_of_their_difference():
    model = locum.fit([[0.0, 1.0], [1.0, 0.3]], [3.0, 2.0])
    assert 0.5 < model.std([[0.4, 0.9]])[0] < 10
