"""From values at the nodes to a form: plain, or monotone in some inputs everywhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from locum.forms import Affine, Form, chain, multiplied, selected, stack, summed
from locum.forms.elementwise import elementwise
from locum.forms.running_max import RunningMax
from locum.forms.tensor_product import Axis, TensorProduct
from locum.limits import require_memory
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.grids import each_line, unfolded
from locum.techniques.tensor.bases import Basis, Spline
from locum.techniques.tensor.splines import clamped, interpolant


@dataclass(frozen=True, eq=False)
class Layout:
    """Basis k reads `columns[k]` of the sample's `inputs` columns."""

    inputs: int
    columns: Sequence[tuple[int, ...]]
    bases: Sequence[Basis]

    def own(self, k: int, form: Form) -> Form:
        """A form of one factor's columns as a form of all."""
        return chain(elementwise(self.inputs, sources=self.columns[k]), form)

    def only(self, factors: Sequence[int]) -> Layout:
        return Layout(self.inputs, [self.columns[k] for k in factors], [self.bases[k] for k in factors])


def expanded(layout: Layout, table: np.ndarray) -> Form:
    """The interpolant of a table of values, solved for axis by axis (de Boor 1979)."""
    for axis, basis in enumerate(layout.bases):
        table = each_line(basis.coefficients, table, axis)
    return _product(layout, table)


def _product(layout: Layout, coefficients: np.ndarray) -> Form:
    product = TensorProduct.of([basis.axis for basis in layout.bases], coefficients)
    if not all(isinstance(basis, Spline) for basis in layout.bases):
        return chain(stack([layout.own(k, basis.features) for k, basis in enumerate(layout.bases)]), product)
    order = [columns[0] for columns in layout.columns]
    return product if order == list(range(layout.inputs)) else chain(elementwise(layout.inputs, sources=order), product)


def monotone(layout: Layout, table: np.ndarray, weights: np.ndarray, signs: Sequence[int]) -> Form:
    """For one output, an interpolant that rises or falls along each factor that has a sign.

    Those factors get Hermite splines whose control values rise (Fritsch and Carlson 1980). The control values
    are expanded in the other factors' bases, which may dip between nodes, so each query takes their running
    maximum. Where the plain expansion's control values already rise, nothing changes.
    """
    ordered, others = np.flatnonzero(signs).tolist(), [k for k, sign in enumerate(signs) if not sign]
    require_memory(40.0 * table.size * 2 ** len(ordered), "This monotone spline", "Name fewer inputs.")
    net, axes = _control_net(layout, table, weights, signs)
    running = RunningMax(np.array([axes[k].size for k in ordered]))
    net = net.transpose(*others, *ordered).reshape(*(net.shape[k] for k in others), -1)
    lifted = running(net.reshape(-1, running.n_in))
    # Splines are never negative within the grid, so rising coefficients need no check at each query.
    splines = len(ordered) > 1 and all(isinstance(basis, Spline) for basis in layout.bases)
    already_monotone = not others or (splines and abs(lifted - net.reshape(lifted.shape)).max() < 1e-12)
    direct = others + ordered if already_monotone else ordered
    gains = np.array([signs[k] or 1 for k in direct])
    rising = elementwise(layout.inputs, sources=[layout.columns[k][0] for k in direct], gain=gains)
    low, high = np.array([axes[k].pieces.breaks[[0, -1]] for k in direct]).T
    held = rising if len(direct) == 1 else chain(rising, clamped(low, high))
    if already_monotone:
        inside = chain(held, TensorProduct(tuple(axes[k] for k in direct), lifted.reshape(1, -1)))
    else:
        controls = chain(_product(layout.only(others), net), running)
        terms = multiplied(controls, chain(held, _splines([axes[k] for k in ordered])))
        inside = chain(terms, Affine(np.ones((1, terms.n_out)), np.zeros(1)))
    if len(direct) == 1:
        return inside
    # One input's tangent beyond its edge could fall along another, so several go on at their mean slopes.
    slopes = gains * [np.mean(table.take(-1, k) - table.take(0, k)) for k in direct] / (high - low)
    slopes[-len(ordered) :] = np.maximum(slopes[-len(ordered) :], 0.0)
    return summed([inside, chain(summed([rising, held], [1, -1]), Affine(slopes[None], np.zeros(1)))])


def _control_net(
    layout: Layout, table: np.ndarray, weights: np.ndarray, signs: Sequence[int]
) -> tuple[np.ndarray, list[Axis]]:
    """The coefficients, and each factor's axis."""
    net, axes = table[..., 0], [basis.axis for basis in layout.bases]
    for k in np.flatnonzero(signs).tolist():
        turned = np.arange(table.shape[k])[:: signs[k]]  # a falling input is a rising one, negated
        nodes, weights = signs[k] * layout.bases[k].nodes[turned, 0], weights.take(turned, k)
        net = each_line(partial(_isotonic, weights=unfolded(weights, k)), net.take(turned, k), k)
        knots = np.pad(nodes, 1, "edge")
        if layout.bases[k].name == "spline":
            net, weights = each_line(partial(_control_values, nodes), net, k), weights.repeat(2, k)
            knots = knots.repeat(2)
        axes[k] = Axis(net.shape[k], knots)
    for k in np.flatnonzero(np.equal(signs, 0)).tolist():
        net = each_line(layout.bases[k].coefficients, net, k)
    return net, axes


def _isotonic(lines: Matrix, weights: Matrix) -> Matrix:
    """The nearest rising values to each column."""
    from scipy.optimize import isotonic_regression

    lines = lines.copy()
    for j in np.flatnonzero((np.diff(lines, axis=0) < -1e-13).any(axis=0)):
        lines[:, j] = isotonic_regression(lines[:, j], weights=weights[:, j]).x
    return lines


def _control_values(nodes: Vector, lines: Matrix) -> Matrix:
    """The B-spline coefficients, on doubled knots, of each rising line's spline with its slopes limited."""
    thirds = np.diff(nodes)[:, None] / 3
    slopes = np.maximum(interpolant(nodes, lines)(nodes, 1), 0.0)
    room, asked = np.maximum(np.diff(lines, axis=0), 0.0), thirds * (slopes[:-1] + slopes[1:])
    allowed = np.pad(np.divide(room, asked, np.ones(room.shape), where=asked > room), ((1, 1), (0, 0)), "edge")
    slopes *= np.minimum(allowed[:-1], allowed[1:])
    net = lines.repeat(2, axis=0)
    net[1:-1:2] += thirds * slopes[:-1]
    net[2::2] -= thirds * slopes[1:]
    return net


def _splines(axes: Sequence[Axis]) -> Form:
    """Every product of one B-spline from each axis."""
    require_memory(24.0 * max(axis.size for axis in axes) ** 2, "This monotone spline", "Use fewer levels.")
    places = np.indices([axis.size for axis in axes]).reshape(len(axes), -1)
    splines = [
        chain(elementwise(len(axes), sources=[k]), TensorProduct((axis,), np.eye(axis.size)))
        for k, axis in enumerate(axes)
    ]
    return reduce(multiplied, [selected(*pair) for pair in zip(splines, places.tolist(), strict=True)])
