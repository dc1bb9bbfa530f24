"""Filling a grid's holes with the values that make it least rough: penalised splines through the runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.numerics.arrays import IntVector, Mask, Matrix, Vector
from locum.numerics.grids import along
from locum.techniques.tensor.bases import Basis
from locum.training import Job

_ORDERS = (2, 3, 4, 6)
_DIRECT = 1200  # holes; up to here the preconditioner is the system's own Cholesky factor
_ANISOTROPY = 1e6  # the most that one factor's penalty may outweigh another's


@dataclass(frozen=True, eq=False)
class Filled:
    """`variance` is the expected squared error at each node."""

    table: np.ndarray
    variance: np.ndarray
    order: int = 0


def fill_holes(table: np.ndarray, seen: Mask, bases: Sequence[Basis], job: Job) -> Filled:
    """The table with its holes filled. The penalty's order rises for as long as it predicts some hidden runs better."""
    holes = int((~seen).sum())
    if not holes:
        return Filled(table, np.zeros(seen.shape))
    plane = _plane(table, seen, bases)
    rest, runs = (table - plane) * seen[..., None], np.flatnonzero(seen)
    hidden = job.random(3).permutation(runs)[: max(min(len(runs) // 8, max(holes // 8, 100)), 1)]
    fewer = seen.copy()
    fewer.flat[hidden] = False
    fills, errors = [], []
    for filled in _by_rising_order(rest * fewer[..., None], fewer, bases, job):
        fills.append(filled)
        errors.append(np.mean((filled - rest).reshape(seen.size, -1)[hidden] ** 2))
        if len(errors) > 1 and (errors[-1] > 0.95 * errors[-2] or job.out_of_time()):
            break
    best = len(errors) - 1 - int(errors[-1] > 0.95 * errors[-2])
    filled = _least_rough(np.where(seen[..., None], rest, fills[best]), seen, bases, _ORDERS[best], job)
    # The last two orders disagree most deep in a hole, which the hidden runs alone would not show.
    disagreement = ((fills[-1] - fills[-2]) ** 2).mean(axis=-1)
    variance = errors[best] * (0.5 + 0.5 * disagreement / (disagreement.flat[hidden].mean() + 1e-30)) * ~seen
    return Filled(np.where(seen[..., None], table, filled + plane), variance, _ORDERS[best])


def conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray],
    side: np.ndarray,
    precondition: Callable[[np.ndarray], np.ndarray],
    tolerance: float,
    steps: int,
) -> np.ndarray:
    """SciPy's solver, on arrays shaped like the right-hand `side`. Stopping early leaves weak directions at zero."""
    from scipy.sparse.linalg import LinearOperator, cg

    def operator(work: Callable[[np.ndarray], np.ndarray]) -> Any:
        return LinearOperator((side.size,) * 2, lambda v: work(v.reshape(side.shape)).ravel(), dtype=float)

    with np.errstate(divide="ignore", invalid="ignore"):  # a side that is all rounding can make it break down
        found, _ = cg(operator(times), side.ravel(), rtol=tolerance, maxiter=steps, M=operator(precondition))
    return found.reshape(side.shape) if np.isfinite(found).all() else np.zeros(side.shape)


def _plane(table: np.ndarray, seen: Mask, bases: Sequence[Basis]) -> np.ndarray:
    """The runs' least-squares plane at every node. A factor of two levels would be penalised for it."""
    points = np.hstack([basis.nodes[levels] for basis, levels in zip(bases, np.nonzero(seen), strict=True)])
    slopes = np.linalg.lstsq(np.column_stack([np.ones(len(points)), points]), table[seen], 1e-10)[0]
    plane, start = slopes[0], 1
    for basis in bases:
        stop = start + basis.nodes.shape[1]
        plane, start = plane[..., None, :] + basis.nodes @ slopes[start:stop], stop
    return plane


def _by_rising_order(table: np.ndarray, seen: Mask, bases: Sequence[Basis], job: Job) -> Iterator[np.ndarray]:
    """The filled table for each order. Each starts from the one below, whose system is far better conditioned."""
    table = _least_rough(table, seen, bases, 1, job)
    for order in _ORDERS:
        table = _least_rough(table, seen, bases, order, job)
        yield table


def _least_rough(start: np.ndarray, seen: Mask, bases: Sequence[Basis], order: int, job: Job) -> np.ndarray:
    """The table that keeps the runs and has the least penalty, by conjugate gradients from `start`."""
    penalties, holes = _penalties(start, seen, bases, order), np.flatnonzero(~seen)

    def penalty_gradient(table: np.ndarray) -> Matrix:
        total = along(penalties[0], table, 0)
        for axis in range(1, len(penalties)):
            total += along(penalties[axis], table, axis)
        return total.reshape(seen.size, -1)[holes]

    def placed(values: Matrix) -> np.ndarray:
        table = np.zeros((seen.size, values.shape[1]))
        table[holes] = values
        return table.reshape(start.shape)

    precondition = _preconditioner(penalties, np.unravel_index(holes, seen.shape), seen.shape)
    steps = 5 if len(holes) <= _DIRECT else 40 * order * job.effort
    change = conjugate_gradients(
        lambda v: penalty_gradient(placed(v)), -penalty_gradient(start), precondition, 1e-7, steps
    )
    return start + placed(change)


def _penalties(table: np.ndarray, seen: Mask, bases: Sequence[Basis], order: int) -> list[Any]:
    """Each factor's DᵀD over the mean square of Dv, so that holes fill along the smoothest directions."""
    matrices, weights = [], []
    for axis, basis in enumerate(bases):
        root = basis.roughness(order)
        squares = (along(root, table, axis) ** 2).mean(axis=-1)
        complete = along(abs(root), 1.0 * ~seen, axis) == 0
        matrix = root.T @ root
        size = matrix.diagonal().mean()
        rough = (squares[complete] if complete.sum() >= 8 else squares).mean()
        weights.append(size / (rough + 1e-30 * size))
        matrices.append(matrix / size)
    shares = np.minimum(np.array(weights) / min(weights), _ANISOTROPY)
    return [matrix * share for matrix, share in zip(matrices, shares, strict=True)]


def _preconditioner(
    penalties: Sequence[Any], places: Sequence[IntVector], shape: tuple[int, ...]
) -> Callable[[Matrix], Matrix]:
    """The Cholesky factor of the holes' system if they are few, and else its diagonal."""
    from scipy.linalg import cho_factor, cho_solve

    diagonal: Vector = np.sum([each.diagonal()[at] for each, at in zip(penalties, places, strict=True)], 0)
    if len(diagonal) > _DIRECT:
        return lambda residuals: residuals / diagonal[:, None]
    system = np.diag(1e-12 * diagonal)
    for axis, (penalty, levels) in enumerate(zip(penalties, places, strict=True)):
        lines = np.ravel_multi_index([at * (k != axis) for k, at in enumerate(places)], shape)
        one, other = np.nonzero(lines[:, None] == lines)
        system[one, other] += penalty[levels[one], levels[other]]
    factor = cho_factor(system, check_finite=False)
    return lambda residuals: cho_solve(factor, residuals, check_finite=False)
