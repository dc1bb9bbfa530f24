"""Sampling from the measure that a polynomial basis induces (Cohen and Migliorati 2017).

Points come from the mixture of `ψⱼ² · density` over the P terms. Weighted by `P / Σ ψⱼ²`, they give a
well-conditioned least-squares problem from few more points than terms.
"""

from dataclasses import dataclass

import numpy as np

from locum.designs.hypercube import latin_hypercube
from locum.errors import LocumError, listing
from locum.inputs import InputSpace, Variable
from locum.inputs.polynomials import family, quadrature
from locum.numerics.arrays import IntMatrix, IntVector, Matrix, Vector
from locum.numerics.index_sets import IndexSet
from locum.numerics.polynomials import Basis, Family, products


@dataclass(frozen=True, eq=False)
class Induced:
    space: InputSpace
    families: list[Family]
    indices: IntMatrix

    @staticmethod
    def of(space: InputSpace, degree: int, q: float) -> Induced:
        if heavy := [repr(str(axis.name)) for axis in space.variables if not axis.marginal.finite_variance]:
            raise LocumError(
                f"Input {listing(heavy)} has no finite variance, and so no polynomials to induce a design. "
                "Truncate the distribution, or choose another method."
            )
        families = [family(axis.marginal, degree, axis.marginal.lognormal) for axis in space.variables]
        return Induced(space, families, IndexSet(Basis.of(families).degrees, degree, q).indices())

    def draw(self, n: int, rng: np.random.Generator) -> Matrix:
        terms = np.resize(rng.permutation(len(self.indices)), n)  # each term gets its share of the points
        unit = latin_hypercube(n, np.empty((0, len(self.families))), rng)
        columns = zip(self.space.variables, self.families, self.indices[terms].T, unit.T, strict=True)
        return np.column_stack([_quantiles(*column) for column in columns])

    def weights(self, points: Matrix) -> Vector:
        z = np.column_stack([_variable(axis, x) for axis, x in zip(self.space.variables, points.T, strict=True)])
        basis = Basis.of(self.families)
        blocks = np.array_split(z, 1 + len(z) * len(self.indices) // 2**22)
        squares = [(products(basis.table(block), self.indices) ** 2).mean(axis=0) for block in blocks]
        return 1 / np.concatenate(squares)


def _variable(axis: Variable, x: Vector) -> Vector:
    if not axis.marginal.lognormal:
        return x
    if (x <= 0).any():
        raise LocumError(f"Input {str(axis.name)!r} is log-normal, but has the value {x.min():g}.")
    return np.log(x)


def _quantiles(axis: Variable, polynomials: Family, degrees: IntVector, unit: Vector) -> Vector:
    """Each point's quantile in the distribution `p_degree² · density` of its own degree."""
    rule = quadrature(axis.marginal)
    masses = (polynomials.values(_variable(axis, rule.nodes)) * np.sqrt(rule.weights)) ** 2
    result = np.empty(len(unit))
    for degree in np.unique(degrees):
        mass, own = masses[degree] / masses[degree].sum(), degrees == degree
        if rule.scores is None:
            result[own] = rule.nodes[np.searchsorted(np.cumsum(mass)[:-1], unit[own])]
        else:
            result[own] = axis.marginal.at_scores(np.interp(unit[own], np.cumsum(mass) - mass / 2, rule.scores))
    return result
