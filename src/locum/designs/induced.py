"""Sampling from the measure that a polynomial basis induces (Cohen and Migliorati 2017).

Points come from the mixture of `ψⱼ² · density` over the P terms. Weighted by `P / Σ ψⱼ²`, they give a
well-conditioned least-squares problem from few more points than terms.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from locum.designs.hypercube import latin_hypercube
from locum.errors import LocumError, listing, whole_number
from locum.inputs import InputSpace, Variable
from locum.inputs.polynomials import family, quadrature
from locum.numerics.arrays import IntMatrix, IntVector, Matrix, Vector
from locum.numerics.index_sets import IndexSet
from locum.numerics.polynomials import Basis, Family, products


@dataclass(frozen=True, eq=False)
class InducedMeasure:
    """`families` has each input's orthonormal polynomials, and `indices` the basis's terms."""

    space: InputSpace
    families: list[Family]
    indices: IntMatrix

    @staticmethod
    def of(space: InputSpace, degree: int | None, q: float) -> InducedMeasure:
        degree = whole_number(degree, "The degree of an induced design", 1)
        if not (isinstance(q, Real) and 0 < q <= 1):
            raise LocumError(f"q must be above 0 and at most 1, not {q!r}.")
        if heavy := [repr(str(each.name)) for each in space.variables if not each.marginal.finite_variance]:
            raise LocumError(
                f"Input {listing(heavy)} has no finite variance, and so no polynomials to induce a design. "
                "Truncate the distribution, or choose another method."
            )
        families = [family(marginal, degree, marginal.lognormal) for marginal in space.marginals]
        return InducedMeasure(space, families, IndexSet(Basis.of(families).degrees, degree, q).indices())

    def draw(self, n: int, rng: np.random.Generator) -> Matrix:
        terms = np.resize(rng.permutation(len(self.indices)), n)  # each term gets its share of the points
        unit = latin_hypercube(n, np.empty((0, len(self.families))), rng)
        columns = map(_quantiles, self.space.variables, self.families, self.indices[terms].T, unit.T, strict=True)
        return np.column_stack(list(columns))

    def weights(self, points: Matrix) -> Vector:
        z = np.column_stack(list(map(_argument, self.space.variables, points.T, strict=True)))
        basis = Basis.of(self.families)
        blocks = np.array_split(z, 1 + len(z) * len(self.indices) // 2**22)
        squares = [(products(basis.table(block), self.indices) ** 2).mean(axis=0) for block in blocks]
        return 1 / np.concatenate(squares)


def _argument(variable: Variable, x: Vector) -> Vector:
    """What the input's polynomials take: log x if it is log-normal, and otherwise x."""
    if not variable.marginal.lognormal:
        return x
    if (x <= 0).any():
        raise LocumError(f"Input {str(variable.name)!r} is log-normal, but has the value {x.min():g}.")
    return np.log(x)


def _quantiles(variable: Variable, polynomials: Family, degrees: IntVector, unit: Vector) -> Vector:
    """Each point's quantile in the distribution `p_degree² · density` of its own degree."""
    rule = quadrature(variable.marginal)
    masses = (polynomials.values(_argument(variable, rule.nodes)) * np.sqrt(rule.weights)) ** 2
    result = np.empty(len(unit))
    for degree in np.unique(degrees):
        mass, own = masses[degree] / masses[degree].sum(), degrees == degree
        if rule.scores is None:
            result[own] = rule.nodes[np.searchsorted(np.cumsum(mass)[:-1], unit[own])]
        else:
            result[own] = variable.marginal.at_scores(np.interp(unit[own], np.cumsum(mass) - mass / 2, rule.scores))
    return result
