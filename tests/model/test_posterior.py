import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import locum
from locum.model.posterior import ModelPosterior, OutputPosterior


@pytest.fixture(scope="module")
def posterior():
    x = locum.design([(0, 1)] * 2, 14)
    return ModelPosterior(locum.fit(x, np.sin(5 * x[:, 0]) + x[:, 1], locum.PCE(degree=2), inputs=[(0, 1)] * 2))


def test_the_error_process_is_scikit_learns_conditioned_matern(posterior):
    points, extra = np.split(np.random.default_rng(0).random((9, 2)), [6])
    process = posterior.process.given(extra)
    oracle = GaussianProcessRegressor(Matern(1 / process.scales, "fixed", 2.5), alpha=process.nugget)
    expected = oracle.fit(process.points, np.zeros(17)).predict(points, return_cov=True)[1]
    np.testing.assert_allclose(process.covariance(points), expected, atol=1e-11)
    np.testing.assert_allclose(process.covariance(points[:2], points[2:]), expected[:2, 2:], atol=1e-11)
    np.testing.assert_allclose(process.variance(points), expected.diagonal(), atol=1e-11)


def test_the_covariance_has_the_models_error_bars_and_links_near_points(posterior):
    points = np.array([[0.3, 0.3], [0.3001, 0.3], [0.9, 0.8]])
    covariance, std = posterior.covariance(points, points, "y"), posterior.model.std(points)
    np.testing.assert_allclose(covariance.diagonal(), std**2, rtol=1e-6)
    correlation = covariance / np.outer(std, std)
    assert correlation[0, 1] > 0.999 > abs(correlation[0, 2]) and np.linalg.eigvalsh(correlation).min() > -1e-6


def test_the_probability_of_a_range_is_the_normal_or_log_normal_one():
    mean, std = np.array([0.0, 2.0]), np.array([1.0, 0.5])
    for sign, law in ((0.0, stats.norm(mean, std)), (1.0, stats.lognorm(std, scale=np.exp(mean)))):
        probability = np.exp(OutputPosterior(mean, std, sign).log_probability(0.5, 3.0))
        np.testing.assert_allclose(probability, law.cdf(3.0) - law.cdf(0.5))
