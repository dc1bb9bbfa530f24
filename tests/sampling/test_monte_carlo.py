"""Monte Carlo of plain functions, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from locum.inputs import InputSpace
from locum.sampling import MonteCarlo, pooled, sobol_indices


def test_importance_sampling_finds_a_mean_that_depends_on_the_far_tail():
    sampler = MonteCarlo(lambda x: np.exp(2 * x), InputSpace.of([stats.norm()]), seed=0)
    mean, error = pooled([weights @ values for values, weights in sampler.weighted_draws(2**12)])
    assert abs(mean - np.e**2) < 2 * error < 0.01


def test_points_without_a_value_are_left_out():
    sampler = MonteCarlo(lambda x: np.where(x < 0.25, x, np.nan), InputSpace.of([(0, 1)]), seed=0)
    assert pooled([values.mean() for _, values in sampler.draws(2**10)])[0] == pytest.approx(0.125, abs=1e-3)


def test_sobol_indices_of_a_product():
    sampler = MonteCarlo(lambda x: x[:, :1] * x[:, 1:], InputSpace.of([(0, 1)] * 2), seed=0)
    first, total, second = sobol_indices(sampler, np.eye(2, dtype=bool), 2**11).shares
    np.testing.assert_allclose([first[0], total[0], second[0, 0]], np.array([[3, 3], [4, 4], [0, 1]]) / 7, atol=2e-3)
