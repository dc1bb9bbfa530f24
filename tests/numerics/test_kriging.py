"""Kriging's algebra against the textbook's formulas, with explicit inverses."""

import numpy as np
import pytest
from numpy.linalg import inv, slogdet

from locum.numerics.kriging import Kriging

X, NEW = np.linspace(0, 1, 12) ** 1.3, np.array([0.2, 0.55, 1.4])
Y = np.array([np.sin(5 * X), X**3])


def kernel(a, b):
    return np.exp(-3 * abs(a[:, None] - b))


K = kernel(X, X) + 0.01 * np.eye(12)


def kriging():
    return Kriging.of(kernel(X, X), 0.01)


def dense_fit(covariance, trend, y):
    coefficients = y @ inv(covariance) @ trend.T @ inv(trend @ inv(covariance) @ trend.T)
    return coefficients, (y - coefficients @ trend) @ inv(covariance)


def test_posterior_covariance():
    cross = kernel(NEW, X)
    expected = kernel(NEW, NEW) - cross @ inv(K) @ cross.T
    np.testing.assert_allclose(kriging().covariance(kernel(NEW, NEW), cross), expected, atol=1e-14)
    np.testing.assert_allclose(
        kriging().covariance(kernel(NEW, NEW[:2]), cross, cross[:2]), expected[:, :2], atol=1e-14
    )
    np.testing.assert_allclose(kriging().variance(1.0, cross), expected.diagonal())
    np.testing.assert_allclose(kriging().leave_one_out_variance(), 1 / inv(K).diagonal())


@pytest.mark.parametrize("terms", [0, 1, 3])
def test_generalised_least_squares(terms):
    trend = X ** np.arange(terms)[:, None]
    coefficients, weights = dense_fit(K, trend, Y)
    fit = kriging().regress(Y, trend)
    np.testing.assert_allclose(fit.coefficients, coefficients)
    np.testing.assert_allclose(fit.weights(), weights, atol=1e-12)
    np.testing.assert_allclose(fit.squares, (weights * Y).sum(axis=1))
    assert 2 * fit.half_log_determinant == pytest.approx(slogdet(K)[1] + slogdet(trend @ inv(K) @ trend.T)[1])


@pytest.mark.parametrize("groups", [np.arange(12), np.arange(12) % 5])
def test_leaving_groups_out_equals_refits(groups):
    trend = np.array([X**0, X])
    residuals, _ = kriging().regress(Y, trend).leave_out(groups)
    for group in set(groups):
        held, rest = groups == group, groups != group
        coefficients, weights = dense_fit(K[np.ix_(rest, rest)], trend[:, rest], Y[:, rest])
        predicted = coefficients @ trend[:, held] + weights @ K[np.ix_(rest, held)]
        np.testing.assert_allclose(residuals[held], (Y[:, held] - predicted).T, atol=1e-12)


def test_a_matrix_that_is_no_covariance_gives_none():
    assert Kriging.of(np.array([[1.0, 2.0], [2.0, 1.0]])) is None
