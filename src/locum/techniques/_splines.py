"""What the spline techniques share: differences, interpolation, and the error between nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from locum.forms import Affine, Form, chain, multiplied, selected, stack, summed
from locum.forms.elementwise import FLOOR, SQUARE, elementwise
from locum.forms.tensor_product import TensorProduct, broken_line
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.grids import along, along_all

_AMPLITUDES = 2048  # the error bar's own table is pooled down to about this many nodes


class Line(NamedTuple):
    """A table's axis that is one column of the sample; the error between its nodes goes as `h ** order`."""

    axis: int
    column: int
    nodes: Vector
    order: int


def divided_differences(nodes: Vector, order: int) -> Any:
    """The sparse matrix that takes values at the nodes to their divided differences."""
    from scipy import sparse

    matrix = sparse.eye_array(len(nodes), format="csr")
    for k in range(1, order + 1):
        matrix = sparse.diags_array(1 / (nodes[k:] - nodes[:-k])) @ (matrix[1:] - matrix[:-1])
    return matrix.tocsr()


def interpolant(nodes: Vector, lines: Matrix, degree: int = 3) -> Any:
    """The not-a-knot spline through each column; of lower degree if the nodes are too few."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(nodes, lines, min(degree, len(nodes) - 1), check_finite=False)


def clamped(low: Vector, high: Vector) -> Form:
    floored = elementwise(len(low), FLOOR, knee=low, gain=-1.0)
    return chain(floored, elementwise(len(low), FLOOR, knee=-high, gain=-1.0))


def interpolation_variance(
    inputs: int, table: np.ndarray, lines: Sequence[Line], at_nodes: np.ndarray
) -> Form:
    """The remainder of interpolation, squared: for each line, the table's local divided differences times
    a tent on each interval. Beyond the ends, the curvature that a tangent misses. `at_nodes` is added."""
    lines = [line._replace(order=min(line.order, len(line.nodes) - 1)) for line in lines]
    low, high = np.array([line.nodes[[0, -1]] for line in lines]).T
    others = tuple(sorted(set(range(at_nodes.ndim)) - {line.axis for line in lines}))
    amplitudes = np.stack([each.mean(axis=others) for each in (*_amplitudes(table, lines), at_nodes)], -1)
    kept, pools = zip(*(_pooling(line.nodes, _AMPLITUDES ** (1 / len(lines))) for line in lines), strict=True)
    local = TensorProduct.of([broken_line(nodes) for nodes in kept], along_all(pools, amplitudes))
    tents = [chain(elementwise(len(lines), sources=[k]), _tents(line)) for k, line in enumerate(lines)]
    one = elementwise(len(lines), sources=[0], gain=0.0, offset=1.0)
    terms = multiplied(local, chain(stack([*tents, one]), elementwise(local.n_out, SQUARE)))
    inside = chain(clamped(low, high), terms, Affine(np.ones((1, local.n_out)), np.zeros(1)))
    own = selected(elementwise(inputs), [line.column for line in lines])
    return chain(own, summed([inside, _beyond(table, lines, low, high)]))


def _squared_differences(table: np.ndarray, line: Line, order: int) -> np.ndarray:
    return (along(divided_differences(line.nodes, order), table, line.axis) ** 2).mean(axis=-1)


def _amplitudes(table: np.ndarray, lines: Sequence[Line]) -> list[np.ndarray]:
    amplitudes = []
    for line in lines:
        squares, every = _squared_differences(table, line, line.order), np.arange(len(line.nodes))
        stencils = [every - line.order // 2 + shift for shift in (-1, 0, 1)]  # one may vanish by chance
        amplitudes.append(np.mean([squares.take(each, line.axis, mode="clip") for each in stencils], axis=0))
    return amplitudes


def _pooling(nodes: Vector, most: float) -> tuple[Vector, Any]:
    """Some of the nodes, and the sparse matrix that averages around each."""
    from scipy import sparse

    every = np.arange(len(nodes))
    kept = np.unique(np.linspace(0, len(nodes) - 1, max(round(most), 2)).round().astype(int))
    owner = np.searchsorted((kept[1:] + kept[:-1]) / 2, every)
    return nodes[kept], sparse.csr_array((1 / np.bincount(owner)[owner], (owner, every)))


def _tents(line: Line) -> Form:
    gaps = np.diff(line.nodes)
    heights = np.zeros(2 * len(gaps) + 1)
    heights[1::2] = gaps**line.order / 2**line.order
    if line.order == 4:
        heights[[1, -2]] *= 6.0  # a cubic spline's end intervals have support from one side only
    places = np.interp(np.arange(len(heights)) / 2, np.arange(len(line.nodes)), line.nodes)
    return TensorProduct((broken_line(places),), heights[None])


def _beyond(table: np.ndarray, lines: Sequence[Line], low: Vector, high: Vector) -> Form:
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
