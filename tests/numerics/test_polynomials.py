"""Distributions, their polynomials, and index sets."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from locum import LocumError
from locum.inputs import Marginal, as_marginal
from locum.inputs.polynomials import family
from locum.numerics.index_sets import IndexSet, keys, norms, substituted
from locum.numerics.polynomials import Basis, hermite, legendre, products

LEVELS = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])


@pytest.mark.parametrize(
    ("spec", "twin", "kept_as"),
    [
        ((2, 5), stats.uniform(2, 3), "uniform"),
        (stats.gumbel_r(1, scale=2), stats.gumbel_r(1, 2), "gumbel_r"),
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2), "norm"),
        (3 * stats.Uniform(a=0, b=1) + 2, stats.uniform(2, 3), "uniform"),
        (stats.exp(stats.Normal(mu=1, sigma=0.5)), stats.lognorm(0.5, scale=math.e), "lognorm"),
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2), "table"),
        (stats.poisson(3), stats.poisson(3), "discrete"),
        ({"distribution": "beta", "a": 2, "b": 3}, stats.beta(2, 3), "beta"),
        ({"distribution": "Normal", "mean": 1, "std": 2}, stats.norm(1, 2), "norm"),
        ({"low": 2, "high": 5}, stats.uniform(2, 3), "uniform"),
    ],
)
def test_every_way_to_give_a_distribution(spec, twin, kept_as):
    marginal = as_marginal(spec, "x")
    assert marginal.family == kept_as
    np.testing.assert_allclose(marginal.ppf(LEVELS), twin.ppf(LEVELS), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(marginal.cdf(twin.ppf(LEVELS)), twin.cdf(twin.ppf(LEVELS)), atol=1e-5)


@pytest.mark.parametrize(
    "spec",
    [
        (5518, 5409),
        (0, np.inf),
        "normal",
        stats.norm(0, -1),
        stats.norm([0, 1]),
        stats.beta,
        {"distribution": "describe", "a": 1},
        {"distribution": "beta", "a": 1},
        {"distribution": "norm", "loc": "0"},
        {"values": [1, 2], "probabilities": [0.5, 0.6]},
    ],
)
def test_a_bad_distribution_is_refused_by_name(spec):
    with pytest.raises(LocumError, match="Input 'speed'"):
        as_marginal(spec, "speed")


@pytest.mark.parametrize("fields", [("kstest", {}), ("table", {}, np.ones(3)), ("uniform", {"low": 1.0})])
def test_stored_fields_are_checked(fields):
    with pytest.raises(LocumError):
        Marginal(*fields)


@pytest.mark.parametrize(
    ("distribution", "gauss"),
    [
        (stats.uniform(-1, 2), special.roots_legendre(50)),
        (stats.norm(), special.roots_hermitenorm(50)),
        (stats.gamma(2.5), special.roots_genlaguerre(50, 1.5)),
        (stats.beta(2, 5, -1, 2), special.roots_jacobi(50, 4, 1)),
        (stats.beta(0.5, 0.5, -1, 2), special.roots_chebyt(50)),
        (stats.chi2(5, scale=0.5), special.roots_genlaguerre(50, 1.5)),  # computed, as are those below
        (stats.semicircular(), special.roots_chebyu(50)),
        (stats.binom(60, 0.5), (np.arange(61.0), stats.binom(60, 0.5).pmf(np.arange(61)))),
    ],
)
def test_families_stay_orthonormal_past_degree_30(distribution, gauss):
    nodes, weights = gauss
    values = family(as_marginal(distribution, "x"), 32).values(nodes) * np.sqrt(weights / weights.sum())
    np.testing.assert_allclose(values @ values.T, np.eye(33), atol=1e-7)


def test_gumbel_polynomials_against_adaptive_quadrature():
    own = family(as_marginal(stats.gumbel_r(), "x"), 30)

    def integrand(x):
        values = own.values(np.array([x]))[[0, 7, 30], 0]
        return np.outer(values, values) * np.exp(-x - np.exp(-x))

    np.testing.assert_allclose(integrate.quad_vec(integrand, -6, 250, epsabs=1e-8)[0], np.eye(3), atol=1e-6)


def test_a_family_ends_where_values_or_moments_run_out():
    assert family(as_marginal({"values": [1, 2, 5]}, "x"), 10).degree == 2
    assert family(as_marginal(stats.t(7), "x"), 10).degree == 3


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
