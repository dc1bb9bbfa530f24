"""Distributions, their polynomials, and index sets."""

import itertools
import math

import numpy as np
import pytest

from locum import LocumError
from locum.numerics.index_sets import IndexSet, keys, norms, substituted
from locum.numerics.polynomials import Basis, hermite, legendre, products


def test_products_and_slopes_against_numpy():
    z, basis = np.random.default_rng(0).normal(size=(9, 2)), Basis.of([legendre(4), hermite(3)])
    first, second = np.polynomial.Legendre.basis(4) * 3, np.polynomial.HermiteE.basis(2) / 2**0.5
    np.testing.assert_allclose(products(basis.table(z), np.array([[4, 2]]))[0], first(z[:, 0]) * second(z[:, 1]))
    np.testing.assert_allclose(basis.table(z, slopes=True)[0, 4], first.deriv()(z[:, 0]))


@pytest.mark.parametrize(("inputs", "degree", "q", "count"), [(2, 4, 0.5, 10), (3, 5, 0.5, 19), (225, 2, 1, 25_651)])
def test_known_sizes_of_index_sets(inputs, degree, q, count):
    index_set = IndexSet(np.full(inputs, degree), degree, q)
    assert index_set.count() == len(index_set.indices()) == count


@pytest.mark.parametrize(("q", "interactions"), list(itertools.product([0.4, 0.75, 1.0], [None, 1, 2])))
def test_index_sets_equal_a_filtered_tensor_product(q, interactions):
    highest = np.array([1, 7, 0, 3, 9])
    every = np.array(list(itertools.product(*(range(k + 1) for k in highest))))
    wanted = ((every**q).sum(axis=1) <= 7**q + 1e-9) & ((every > 0).sum(axis=1) <= (interactions or 5))
    index_set = IndexSet(highest, 7, q, interactions)
    built = index_set.indices()
    assert sorted(built.tolist()) == every[wanted].tolist()
    assert index_set.count() == wanted.sum()
    assert (index_set.contains(every) == wanted).all()
    assert (np.diff(norms(built, q)) > -1e-9).all()


def test_neighbours_are_new_members_of_the_set():
    parents = np.array([[1, 2]], np.int16)
    found = IndexSet(np.array([2, 9]), 5).neighbours(parents, keys(np.array([[1, 1]])), np.ones((1, 2)), 99)
    assert sorted(found.tolist()) == [[0, 2], [1, 3], [1, 4], [2, 2]]


def test_substitution_keeps_the_function():
    z, own = np.random.default_rng(0).normal(size=(5, 2)), hermite(3)
    indices, coefficients = np.array([[3, 1], [1, 1], [0, 2]]), np.array([1.0, 2, 3])
    expected = coefficients @ products(Basis.of([own, own]).table(z), indices)
    for j in range(2):
        indices, coefficients = substituted(indices, coefficients, j, own.monomials())
    np.testing.assert_allclose((z[:, None] ** indices).prod(axis=2) @ coefficients, expected)


def test_a_huge_basis_is_refused_with_its_count():
    with pytest.raises(LocumError, match=f"{math.comb(110, 10):,}"):
        IndexSet(np.full(100, 10), 10).indices()
    with pytest.raises(LocumError, match="at least"):
        IndexSet(np.full(100, 60), 60, 0.9).indices()
