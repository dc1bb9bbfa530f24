"""Linear interpolation on the Delaunay triangulation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.forms import Affine, Form, chain
from locum.forms.simplices import Simplices
from locum.forms.tensor_product import TensorProduct, linear_basis
from locum.numerics.arrays import IntMatrix, Matrix, Vector
from locum.numerics.distances import nearest
from locum.training import Fit, Job, Request, Sample, Technique
from locum.training.scaling import require_distinct

_FLAT = 1e-9  # the spread, relative to the widest, below which the runs do not extend in a direction
_SLIVER = 1e-11  # a simplex's volume over that of a box with the same edges


@dataclass(frozen=True, kw_only=True)
class PiecewiseLinear(Technique):
    """Linear between the runs. Beyond their convex hull it goes on with the slope of their best plane."""

    name = "piecewise_linear"
    honours = frozenset({Request.EXACT, Request.JOINT})
    tries_transforms = False

    def least_rows(self, inputs: int) -> int:
        return inputs + 1

    def fit(self, sample: Sample, job: Job) -> Fit:
        require_distinct(sample.x)
        frame = _frame(sample.x)
        points = frame(sample.x)
        rows, dimensions = points.shape
        if dimensions > 1 and rows > (most := math.floor(10 ** (18 / (dimensions + 1)))):
            raise LocumError(
                f"piecewise_linear takes at most {most} runs in {dimensions} dimensions, where the simplices "
                f"multiply beyond that, and has {rows}. Use 'gp', 'sparse_gp' or 'auto'."
            )
        plane = np.linalg.lstsq(points, sample.y)[0]
        if dimensions == 1:
            form, count = _segments(points, sample.y, plane[0]), rows - 1
        else:
            vertices = _delaunay(points)
            form, count = (
                Simplices(points, vertices, sample.y - points @ plane, _facets(points), plane),
                len(vertices),
            )
        return Fit(form=chain(frame, form), details={"dimensions": dimensions, "simplices": count})


def _frame(x: Matrix) -> Form:
    """Coordinates about the runs' centre, in the subspace that they span, which collinear inputs make smaller."""
    centre = x.mean(axis=0)
    _, spreads, directions = np.linalg.svd(x - centre, full_matrices=False)
    spanned = directions[spreads > _FLAT * spreads[0]]
    matrix = np.eye(len(centre)) if len(spanned) == len(centre) else spanned
    return Affine(matrix, -matrix @ centre)


def _segments(points: Matrix, values: Matrix, slopes: Vector) -> Form:
    """The interpolant in one dimension, with a piece of these slopes added at each end."""
    nodes, rows = np.unique(points[:, 0], return_index=True)
    axis = linear_basis(np.concatenate([[nodes[0] - 1], nodes, [nodes[-1] + 1]]))
    return TensorProduct.of([axis], np.vstack([values[rows[0]] - slopes, values[rows], values[rows[-1]] + slopes]))


def _delaunay(points: Matrix) -> IntMatrix:
    """The lower hull of the points lifted onto a paraboloid.

    A grid's nodes share spheres, and Qhull would split each such cell regardless of its neighbours, leaving
    cracks. Lifting each point a little further at random breaks the ties and moves no point.
    """
    gaps = nearest(points, points, 2)[0][:, 1]
    heights = (points**2).sum(axis=1) + 1e-4 * gaps**2 * np.random.default_rng(0).random(len(points))
    apex = np.append(np.zeros(points.shape[1]), 2 * heights.max() + 1)  # closes the hull from above
    hull = _hull(np.vstack([np.column_stack([points, heights]), apex]))
    vertices = hull.simplices[(hull.equations[:, -2] < 0) & (hull.simplices < len(points)).all(axis=1)]
    edges = points[vertices[:, 1:]] - points[vertices[:, :1]]
    vertices = vertices[abs(np.linalg.det(edges)) > _SLIVER * np.linalg.norm(edges, axis=2).prod(axis=1)]
    return vertices[np.argsort(vertices.min(axis=1), kind="stable")]


def _facets(points: Matrix) -> Matrix:
    """The hull as `facets @ x ≤ 1`, with each plane once."""
    equations = _hull(points).equations
    facets = equations[:, :-1] / -equations[:, -1:]
    return facets[np.unique(facets.round(11), axis=0, return_index=True)[1]]


def _hull(points: Matrix) -> Any:
    from scipy.spatial import ConvexHull, QhullError

    try:
        return ConvexHull(points, qhull_options="Q12 Qx" if points.shape[1] > 4 else "Q12")
    except QhullError as error:
        raise LocumError(
            "piecewise_linear cannot triangulate these runs, which lie too nearly in a plane. "
            "Leave out inputs that follow from the others, or use 'gp'."
        ) from error
