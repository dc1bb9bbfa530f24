"""The orthonormal polynomials of a distribution, against SciPy's quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from locum.inputs import as_marginal
from locum.inputs.polynomials import family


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
