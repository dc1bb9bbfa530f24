"""The bases of a Gaussian process's trend, as forms whose outputs are the terms."""

import numpy as np
import scipy.linalg

from locum.forms import Form, Products, selected
from locum.limits import require_memory
from locum.numerics.arrays import IntMatrix, Matrix

DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}


def polynomial_terms(inputs: int, degree: int) -> int:
    """The number of terms up to a degree of 0, 1 or 2."""
    return (1, 1 + inputs, (1 + inputs) * (2 + inputs) // 2)[degree]


def _monomials(indices: IntMatrix) -> Products:
    inputs = indices.shape[1]
    return Products.of(np.zeros((inputs, 3)), np.ones((inputs, 3)), indices)


def polynomial(x: Matrix, degree: int) -> Form:
    """The terms up to a degree of 0, 1 or 2 that these points tell apart."""
    rows, inputs = x.shape
    terms = polynomial_terms(inputs, degree)
    require_memory(16.0 * terms * max(rows, inputs), f"A trend of {terms} terms", "Use a lower trend.")
    unit = np.eye(inputs + 1, inputs, -1, dtype=int)
    first, second = np.triu_indices(inputs + 1) if degree == 2 else (np.zeros(terms, int), np.arange(terms))
    indices = unit[first] + unit[second]
    return _monomials(indices[_independent(_monomials(indices)(x))] if degree else indices)


def independent(basis: Form, x: Matrix) -> Form:
    """The terms of any basis that these points tell apart."""
    return selected(basis, _independent(basis(x)).tolist())


def _independent(terms: Matrix) -> np.ndarray:
    """The positions of linearly independent columns, by pivoted QR. Two degrees of freedom are left over."""
    favoured = terms * np.linspace(2.0, 1.0, terms.shape[1])  # of two alike, the simpler is kept
    favoured[:, 0] *= 100
    triangle, order = scipy.linalg.qr(favoured, mode="r", pivoting=True)
    rank = int((abs(triangle.diagonal()) > 1e-8 * abs(triangle[0, 0])).sum())
    return np.sort(order[: min(rank, max(len(terms) - 2, 1))])
