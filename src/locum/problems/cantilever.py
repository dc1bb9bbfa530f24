"""A layered cantilever with five holes and a random stiffness, solved by finite elements.

The beam is [0, 100] × [0, 30], clamped at x = 0, with a traction (0, −x/100) on its top edge, in plane
strain. In each layer, log E is a Karhunen–Loève expansion of a squared-exponential covariance.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from locum.errors import LocumError, optional_module
from locum.inputs import Marginal
from locum.numerics.arrays import Cube, IntMatrix, Matrix, Vector
from locum.numerics.distances import squared_distances
from locum.problems.problem import Problem

_LENGTH, _HEIGHT, _SKIN, _RADIUS = 100.0, 30.0, 5.0, 5.0
_HOLES = np.array([[_LENGTH * k / 6, _HEIGHT / 2] for k in range(1, 6)])
_LAYERS = ("bottom", "core", "top")
_MODULUS, _POISSON = 1e4, 0.3
_LOG_SPREAD, _CORRELATION_LENGTH = 0.3, 0.3  # the length is in shares of the beam's size

# Lamé's constants for a modulus of 1.
_LAMBDA = _POISSON / ((1 + _POISSON) * (1 - 2 * _POISSON))
_MU = 1 / (2 * (1 + _POISSON))


def _triangulate(size: float) -> tuple[Matrix, IntMatrix]:
    """Delaunay triangles of a grid that follows the layers, and of a ring on each hole's edge."""
    from scipy.spatial import Delaunay

    def spaced(*ends: float) -> Vector:
        steps = [np.linspace(a, b, int(np.ceil((b - a) / size)) + 1) for a, b in pairwise(ends)]
        return np.unique(np.concatenate(steps))

    def clearance(points: Matrix) -> Vector:
        return np.linalg.norm(points[:, None] - _HOLES, axis=2).min(axis=1) - _RADIUS

    axes = spaced(0, _LENGTH), spaced(0, _SKIN, _HEIGHT / 2, _HEIGHT - _SKIN, _HEIGHT)
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    angles = np.linspace(0, 2 * np.pi, 4 * int(np.ceil(np.pi * _RADIUS / size)), endpoint=False)
    # Short chords cut less area than the circle, so the ring is widened to make that up.
    radius = _RADIUS * np.sqrt(angles[1] / np.sin(angles[1]))
    rings = (_HOLES[:, None] + radius * np.column_stack([np.cos(angles), np.sin(angles)])).reshape(-1, 2)
    points = np.vstack([rings, grid[clearance(grid) > 0.4 * size]])
    triangles = Delaunay(points).simplices
    hole = np.where(triangles < len(rings), triangles // len(angles), -1)
    return points, triangles[(hole.min(axis=1) < 0) | (np.ptp(hole, axis=1) > 0)]


@dataclass(frozen=True)
class _Beam:
    terms: int
    size: float

    def __reduce__(self) -> tuple[Any, ...]:
        return _Beam, (self.terms, self.size)  # a worker builds its own mesh

    @cached_property
    def basis(self) -> Any:
        skfem = optional_module("skfem", "The beam", "beam")
        points, triangles = _triangulate(self.size)
        mesh = skfem.MeshTri(points.T.copy(), triangles.T.copy())
        return skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP2()), intorder=2)

    @cached_property
    def unit_stiffness(self) -> Any:
        """The elements' matrices for a modulus of 1, not yet summed."""
        from skfem.models.elasticity import linear_elasticity

        return linear_elasticity(_LAMBDA, _MU).elemental(self.basis)

    @cached_property
    def load(self) -> Vector:
        from skfem import LinearForm

        top = self.basis.boundary(lambda x: np.isclose(x[1], _HEIGHT))
        return LinearForm(lambda v, w: -w.x[0] / _LENGTH * v[1]).assemble(top)

    @cached_property
    def modes(self) -> Matrix:
        """`√λ φ` at each element's centre, (inputs, elements), by Nyström's method in each layer."""
        mesh = self.basis.mesh
        centres, areas = mesh.p[:, mesh.t].mean(axis=1).T, self.basis.dx.sum(axis=1)
        layer = np.digitize(centres[:, 1], [_SKIN, _HEIGHT - _SKIN])
        modes: Cube = np.zeros((len(_LAYERS), self.terms, len(centres)))
        for k in range(len(_LAYERS)):
            own, root = centres[layer == k] / [_LENGTH, _HEIGHT], np.sqrt(areas[layer == k])
            covariance = np.exp(-squared_distances(own, own) / (2 * _CORRELATION_LENGTH**2))
            values, vectors = np.linalg.eigh(covariance * root * root[:, None])
            shapes = (vectors * np.sqrt(np.maximum(values, 0))).T[::-1][: self.terms] / root
            modes[k][:, layer == k] = shapes * np.sign(shapes[:, [own.sum(axis=1).argmin()]])
        return modes.reshape(-1, len(centres))

    def __call__(self, x: Matrix) -> Matrix:
        moduli = _MODULUS * np.exp(_LOG_SPREAD * x @ self.modes)
        return np.array([self._solve(row) for row in moduli]).reshape(len(x), 2)

    def _solve(self, moduli: Vector) -> tuple[float, float]:
        from skfem import condense, solve

        basis, unit = self.basis, self.unit_stiffness
        stiffness = unit.fromlocal(unit.tolocal() * moduli[:, None, None]).tocsr()
        displacement = solve(*condense(stiffness, self.load, D=basis.get_dofs(lambda x: x[0] < 1e-9)))
        (xx, xy), (yx, yy) = basis.interpolate(displacement).grad * moduli[:, None]
        sx, sy = (_LAMBDA * (xx + yy) + 2 * _MU * strain for strain in (xx, yy))
        von_mises = np.sqrt(sx**2 - sx * sy + sy**2 + 3 * (_MU * (xy + yx)) ** 2)
        tip = np.linalg.norm(basis.mesh.p.T - [_LENGTH, _HEIGHT / 2], axis=1).argmin()
        return float(displacement[basis.nodal_dofs[1, tip]]), float((von_mises * basis.dx).sum())


def beam(terms: int = 1, size: float = 4.0) -> Problem:
    """The cantilever with `terms` standard normal inputs for each layer, on elements of about `size`.

    Its outputs are the vertical displacement at (100, 15) and the von Mises stress integrated over the area.
    """
    if not (isinstance(terms, int) and 1 <= terms <= 20 and isinstance(size, int | float) and 1 <= size <= 5):
        raise LocumError(f"The beam takes 1 to 20 terms and a size from 1 to 5, not {terms!r} and {size!r}.")
    normal = Marginal("norm", {"loc": 0.0, "scale": 1.0})
    inputs = {f"{layer}_{k + 1}": normal for layer in _LAYERS for k in range(terms)}
    return Problem("cantilever_beam", inputs, ("tip_deflection", "total_stress"), _Beam(terms, size))


cantilever_beam = beam()
