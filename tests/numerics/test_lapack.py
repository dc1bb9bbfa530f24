import numpy as np
import pytest

from locum.numerics import lapack


@pytest.mark.parametrize("size", [1, 7, 73, 300])
def test_routines_equal_numpys(size):
    random = np.random.default_rng(size)
    square = random.normal(size=(size, size))
    matrix, rows = square @ square.T + size * np.eye(size), random.normal(size=(3, size))
    lower, factor = np.linalg.cholesky(matrix), matrix.copy()
    assert lapack.factorise(factor)
    np.testing.assert_allclose(np.tril(factor), lower, atol=1e-12)
    np.testing.assert_allclose(lapack.times_triangle(rows.copy(), factor, True), rows @ lower.T, atol=1e-11)
    np.testing.assert_allclose(lapack.over_triangle(rows.copy(), factor), rows @ np.linalg.inv(lower), atol=1e-12)
    assert lapack.invert_factorised(factor)
    np.testing.assert_allclose(lapack.times_symmetric(rows, factor), rows @ np.linalg.inv(matrix), atol=1e-12)
    np.testing.assert_array_equal(np.triu(factor, 1), np.triu(matrix, 1))


@pytest.mark.parametrize("entry", [-1.0, np.nan])
def test_a_matrix_without_a_factor_is_reported(entry):
    assert not lapack.factorise(np.diag([1.0, entry, 1.0]))
