"""The posterior variance of a Gaussian process on a grid, from the eigenvectors of its Kronecker factors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.errors import LocumError
from locum.forms.affine import Affine
from locum.forms.base import Derived, Form
from locum.forms.elementwise import FLOOR, SQUARE, elementwise
from locum.forms.joins import chain, scaled, stack
from locum.forms.record import within
from locum.forms.registry import register
from locum.forms.tensor_product import Axis, TensorProduct
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Matrix
from locum.numerics.kronecker import Kronecker

_RESOLUTION = 1e-10  # the least nugget at which the variance is larger than its rounding error
_ROUNDING = 1e-15  # eigenvalues below this share of a factor's greatest are dropped


@register("grid_posterior")
@dataclass(frozen=True, eq=False, repr=False)
class GridPosterior(Derived):
    """`Posterior` for a constant trend, a prior variance of 1, and a kernel that is a product over the grid's factors.

    `kernels[k]` gives a point's covariances with the levels of factor k, and row i of `levels[k]` is a
    point at its level i. `holes` are the positions in the flattened grid that have no run.
    """

    kernels: tuple[Form, ...]
    levels: tuple[Matrix, ...]
    nugget: float
    holes: IntVector

    def check(self) -> None:
        self.require(len({kernel.n_in for kernel in self.kernels}) == 1, "its kernels' inputs differ")
        shapes = [(kernel.n_out, kernel.n_in) for kernel in self.kernels]
        self.require(shapes == [each.shape for each in self.levels], "a level has no kernel")
        self.require(within(self.holes, self._nodes), "a hole is not a node")
        self.require(len(np.unique(self.holes)) == len(self.holes) < self._nodes, "its holes repeat")
        self.require(0 <= self.nugget < np.inf, "its nugget is not a variance")

    @property
    def n_in(self) -> int:
        return self.kernels[0].n_in

    @property
    def n_out(self) -> int:
        return 1

    @property
    def _nodes(self) -> int:
        return math.prod(len(each) for each in self.levels)

    def lower(self) -> Form:
        terms = 1 + len(self.holes)
        needed = 48.0 * (self._nodes * terms + max(map(len, self.levels)) ** 2)
        require_memory(needed, "This model's error bar", "Use a larger machine.")
        matrices = [kernel(points) for kernel, points in zip(self.kernels, self.levels, strict=True)]
        if not all(np.isfinite(matrix).all() for matrix in matrices):
            raise LocumError("This model has no error bar: its covariance matrix is not finite. Fit it again.")
        system = Kronecker.of(matrices, max(self.nugget, _RESOLUTION), self.holes)
        kept = [np.flatnonzero(eigenvalues > _ROUNDING * eigenvalues[-1]) for eigenvalues in system.eigenvalues]
        features = mixed(self.kernels, [each[:, k].T for each, k in zip(system.eigenvectors, kept, strict=True)])
        axes, corner = [Axis(len(k)) for k in kept], np.ix_(*kept)
        known = chain(elementwise(features.n_out, SQUARE), TensorProduct.of(axes, 1 / system.diagonal[corner]))
        trend = scaled(TensorProduct.of(axes, system.explained[corner]), -1.0, np.linalg.inv(system.triangle)[0])
        parts = stack([known, chain(trend, elementwise(terms, SQUARE))])
        total = Affine(np.append(-1.0, np.ones(terms))[None], np.ones(1))
        return chain(features, parts, total, elementwise(1, FLOOR))


def mixed(kernels: Sequence[Form], mixtures: Sequence[Matrix]) -> Form:
    """Linear combinations of each factor's kernels, side by side."""
    pairs = zip(kernels, mixtures, strict=True)
    return stack([chain(kernel, Affine(mixture, np.zeros(len(mixture)))) for kernel, mixture in pairs])
