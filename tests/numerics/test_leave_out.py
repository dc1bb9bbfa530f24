"""The closed forms against real refits."""

import numpy as np
import pytest

from locum.numerics.leave_out import leave_folds_out, leave_one_out


def regression(rows=14, terms=4):
    random = np.random.default_rng(5)
    design, y = random.normal(size=(rows, terms)), random.normal(size=(rows, 2))
    q = np.linalg.qr(design)[0]
    return design, y, q, y - q @ (q.T @ y)


def refitted(design, y, folds):
    residuals = np.empty(y.shape)
    for fold in folds:
        coefficients = np.linalg.lstsq(np.delete(design, fold, 0), np.delete(y, fold, 0))[0]
        residuals[fold] = y[fold] - design[fold] @ coefficients
    return residuals


def test_leave_one_out_equals_refits():
    design, y, q, residuals = regression()
    expected = refitted(design, y, np.arange(14)[:, None])
    np.testing.assert_allclose(leave_one_out(residuals, (q**2).sum(axis=1, keepdims=True)), expected)


@pytest.mark.parametrize("count", [2, 7], ids=["more rows than terms", "fewer"])
def test_leaving_folds_out_equals_refits(count):
    design, y, q, residuals = regression()
    folds = np.array_split(np.arange(14), count)
    np.testing.assert_allclose(leave_folds_out(residuals, q, folds), refitted(design, y, folds))


def test_an_observation_that_decides_its_own_fit_is_undefined_or_badly_predicted():
    residuals, leverage = np.array([1e-3, 0.5]), np.array([1.0, 0.5])
    np.testing.assert_allclose(leave_one_out(residuals, leverage), [np.nan, 1.0])
    np.testing.assert_allclose(leave_one_out(residuals, leverage, floor=1e-6), [1e3, 1.0])


def test_a_fold_that_leaves_too_few_rows_is_undefined():
    _, _, q, residuals = regression()
    result = leave_folds_out(residuals, q, [np.arange(11), np.arange(11, 14)])
    assert np.isnan(result[:11]).all() and np.isfinite(result[11:]).all()
