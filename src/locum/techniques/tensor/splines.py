"""Splines in one input: divided differences, interpolation, and the interpolation error between nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from locum.forms import Affine, Form, chain, multiplied, selected, stack, summed
from locum.forms.elementwise import FLOOR, SQUARE, elementwise
from locum.forms.tensor_product import TensorProduct, linear_basis
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.grids import along, along_all

_DENSE = 200  # nodes
_AMPLITUDES = 2048  # the error bar's own table is pooled down to about this many nodes


class Line(NamedTuple):
    """A table's axis that is one column of the sample; the error between its nodes goes as `h ** order`."""

    axis: int
    column: int
    nodes: Vector
    order: int


def divided_differences(nodes: Vector, order: int) -> Any:
    """The matrix, sparse if it is large, that takes values at the nodes to their divided differences."""
    from scipy import sparse

    stencils = np.arange(len(nodes) - order)[:, None] + np.arange(order + 1)
    gaps = nodes[stencils][:, :, None] - nodes[stencils][:, None, :] + np.eye(order + 1)
    entries = 1 / gaps.prod(axis=2).ravel(), stencils.ravel(), (order + 1) * np.arange(len(stencils) + 1)
    matrix = sparse.csr_array(entries, (len(stencils), len(nodes)))
    return matrix.toarray() if len(nodes) <= _DENSE else matrix


def interpolant(nodes: Vector, lines: Matrix, degree: int = 3) -> Any:
    """The not-a-knot spline through each column; of lower degree if the nodes are too few."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(nodes, lines, min(degree, len(nodes) - 1), check_finite=False)


def clamped(low: Vector, high: Vector) -> Form:
    """Each input held between its bounds."""
    floored = elementwise(len(low), FLOOR, knee=low, gain=-1.0)
    return chain(floored, elementwise(len(low), FLOOR, knee=-high, gain=-1.0))


def interpolation_variance(inputs: int, table: np.ndarray, lines: Sequence[Line], at_nodes: np.ndarray) -> Form:
    """The remainder of interpolation, squared: for each line, the table's local divided differences times
    a tent on each interval. Beyond the ends, the curvature that a tangent misses. `at_nodes` is added."""
    lines = [line._replace(order=min(line.order, len(line.nodes) - 1)) for line in lines]
    low, high = np.array([line.nodes[[0, -1]] for line in lines]).T
    others = tuple(sorted(set(range(at_nodes.ndim)) - {line.axis for line in lines}))
    kept, pools = zip(*(_pooling(line.nodes, _AMPLITUDES ** (1 / len(lines))) for line in lines), strict=True)
    amplitudes = []
    for k, line in enumerate(lines):
        squares = _squared_differences(table, line, line.order).mean(axis=others)
        amplitudes.append(along_all([*pools[:k], pools[k] @ _stencils(line), *pools[k + 1 :]], squares))
    amplitudes.append(along_all(pools, at_nodes.mean(axis=others)))
    local = TensorProduct.of([linear_basis(nodes) for nodes in kept], np.stack(amplitudes, -1))
    tents = [chain(elementwise(len(lines), sources=[k]), _tents(line)) for k, line in enumerate(lines)]
    one = elementwise(len(lines), sources=[0], gain=0.0, offset=1.0)
    terms = multiplied(local, chain(stack([*tents, one]), elementwise(local.n_out, SQUARE)))
    inside = chain(clamped(low, high), terms, Affine(np.ones((1, local.n_out)), np.zeros(1)))
    own = selected(elementwise(inputs), [line.column for line in lines])
    return chain(own, summed([inside, _beyond(table, lines, low, high)]), elementwise(1, FLOOR))


def _squared_differences(table: np.ndarray, line: Line, order: int) -> np.ndarray:
    return (along(divided_differences(line.nodes, order), table, line.axis) ** 2).mean(axis=-1)


def _stencils(line: Line) -> Any:
    """The matrix that gives each node the mean of the three nearest differences: one may vanish by chance."""
    from scipy import sparse

    nodes = np.arange(len(line.nodes)).repeat(3)
    nearest = nodes - line.order // 2 + np.resize([-1, 0, 1], len(nodes))
    count = len(line.nodes) - line.order
    return sparse.csr_array((np.full(len(nodes), 1 / 3), (nodes, nearest.clip(0, count - 1))), (len(line.nodes), count))


def _pooling(nodes: Vector, most: float) -> tuple[Vector, Any]:
    """Some of the nodes, and the matrix that averages around each."""
    from scipy import sparse

    every = np.arange(len(nodes))
    kept = np.unique(np.linspace(0, len(nodes) - 1, max(round(most), 2)).round().astype(int))
    owner = np.searchsorted((kept[1:] + kept[:-1]) / 2, every)
    pool = sparse.csr_array((1 / np.bincount(owner)[owner], (owner, every)))
    return nodes[kept], pool.toarray() if len(nodes) <= _DENSE else pool


def _tents(line: Line) -> Form:
    """The remainder's node polynomial, as a tent on each interval that has its height at the midpoint."""
    places = np.interp(np.arange(2 * len(line.nodes) - 1) / 2, np.arange(len(line.nodes)), line.nodes)
    first = np.clip(np.arange(len(line.nodes) - 1) - (line.order - 1) // 2, 0, len(line.nodes) - line.order)
    heights = np.zeros(len(places))
    heights[1::2] = abs(places[1::2, None] - line.nodes[first[:, None] + np.arange(line.order)]).prod(axis=1)
    if line.order == 4:
        heights[3:-3] /= 6.0  # away from its ends, a cubic spline does better than the local cubic
    return TensorProduct((linear_basis(places),), heights[None])


def _beyond(table: np.ndarray, lines: Sequence[Line], low: Vector, high: Vector) -> Form:
    """The squared error of going on along a tangent, which grows with the fourth power of the distance."""
    curvatures = [_squared_differences(table, line, min(line.order, 2)).mean() + 1e-2 for line in lines]
    count = len(lines)
    past = elementwise(
        count,
        FLOOR,
        sources=np.tile(np.arange(count), 2),
        shift=np.append(low, high),
        scale=np.repeat([-1.0, 1.0], count),
    )
    square = elementwise(2 * count, SQUARE)
    return chain(past, square, square, Affine(np.tile(curvatures, 2)[None], np.zeros(1)))
