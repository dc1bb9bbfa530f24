"""Making runs fit to train on: failed rows left out, repeated points merged."""

from dataclasses import dataclass, replace

import numpy as np

from locum.data.repeats import same_rows
from locum.data.runs import Runs
from locum.errors import LocumError, listing
from locum.numerics.arrays import IntVector, Matrix, varies

_SAME_INPUT = 1e-10  # of an input's range
_SAME_OUTPUT = 1e-9


@dataclass(frozen=True, eq=False)
class Cleaned:
    """`runs` has one row for each distinct point. Observation i is the user's row `rows[i]`, at the point
    `points[i]`: replicates count as observations, and plain copies do not."""

    runs: Runs
    rows: IntVector
    points: IntVector
    failed: IntVector
    copies: IntVector
    replicates: IntVector


def clean(runs: Runs, exact: bool) -> Cleaned:
    """Clean the runs of outputs that are fitted together."""
    finished = np.isfinite(runs.y).all(axis=1)
    rows = np.flatnonzero(finished if runs.weights is None else finished & (runs.weights > 0))
    if not len(rows):
        reason = "has a weight of zero" if finished.any() else "is NaN or infinite"
        raise LocumError(f"Every value of {listing(map(repr, runs.outputs))} {reason}, so there is nothing to fit.")
    points = same_rows(runs.x if len(rows) == len(runs) else runs.x[rows], _SAME_INPUT)
    failed, none = np.flatnonzero(~finished), rows[:0]
    if points[-1] == len(rows) - 1:
        return Cleaned(runs if len(rows) == len(runs) else runs.take(rows), rows, points, failed, none, none)
    originals = np.unique(same_rows(runs.y[rows], _SAME_OUTPUT, points), return_index=True)[1]
    copies = np.delete(rows, originals)
    rows, points = rows[originals], points[originals]
    replicates = rows[np.bincount(points)[points] > 1]
    if exact and len(replicates):
        raise LocumError(
            f"Rows {listing(replicates)} repeat the same inputs with different values of "
            f"{listing(map(repr, runs.outputs))}, so no exact fit exists. Mend them, or leave out exact=True."
        )
    merged = _merged(runs.take(rows), points) if len(replicates) else runs.take(rows)
    return Cleaned(merged, rows, points, failed, copies, replicates)


def _merged(runs: Runs, points: IntVector) -> Runs:
    """One row for each point: the mean of its replicates, which counts for as much as all of them."""

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((points.max() + 1, *values.shape[1:]))
        np.add.at(sums, points, values)
        return sums

    weights = np.ones(len(runs)) if runs.weights is None else runs.weights
    trust = weights[:, None] * np.ones(runs.y.shape)
    if runs.noise_variance is not None:
        trust /= np.maximum(runs.noise_variance, 1e-30 * runs.y.var(axis=0) + 1e-300)
    shares = trust / total(trust)[points]
    merged = replace(runs.take(np.unique(points, return_index=True)[1]), y=total(shares * runs.y))
    if runs.gradients is not None:
        merged = replace(merged, gradients=total(shares[:, :, None] * runs.gradients))
    if runs.noise_variance is None:
        return replace(merged, weights=total(weights))
    return replace(merged, noise_variance=total(shares**2 * runs.noise_variance))


def cleanup_notices(runs: Runs, parts: list[Cleaned]) -> list[str]:
    """What was done to the user's data: one line for each kind of change, however many outputs share it."""
    notices = []
    for kind, wording in (
        ("failed", "Left out {count} failed run(s), where {outputs} is NaN or infinite: row(s) {rows}."),
        ("copies", "Left out {count} row(s) that repeat an earlier run of {outputs}: {rows}."),
        ("replicates", "Rows {rows} repeat inputs with other values of {outputs}: taken as noise and averaged."),
    ):
        alike: dict[bytes, list[Cleaned]] = {}
        for part in parts:
            alike.setdefault(getattr(part, kind).tobytes(), []).append(part)
        for group in alike.values():
            if len(rows := getattr(group[0], kind)):
                outputs = listing(repr(name) for part in group for name in part.runs.outputs)
                notices.append(wording.format(count=len(rows), outputs=outputs, rows=listing(rows)))
    if len(runs) > 1 and (fixed := np.flatnonzero(~varies(runs.x))).size:
        notices.append(f"Set aside input(s) that never vary: {listing(repr(runs.inputs[j].name) for j in fixed)}.")
    level = [name for part in parts for name in np.array(part.runs.outputs)[~varies(part.runs.y)].tolist()]
    if level:
        notices.append(f"Output(s) that never vary are predicted as constants: {listing(map(repr, level))}.")
    return notices + (_marker_notices(runs.y) or _far_value_notices(runs))


def _marker_notices(y: Matrix) -> list[str]:
    """Some solvers fill a failed run's outputs with a number such as −1, which would be fitted."""
    if y.shape[1] < 3:
        return []
    filled = np.flatnonzero((y[:, 0] != 0) & np.isfinite(y[:, 0]) & (y[:, 0] == y[:, -1]))
    filled = filled[(y[filled] == y[filled, :1]).all(axis=1)]
    marked = filled[y[filled, 0] == y[filled[:1], 0]]
    if len(marked) < 2 or len(filled) == len(y) or len(marked) < len(filled):
        return []
    return [
        f"Every output is {y[marked[0], 0]:g} in {len(marked)} rows: {listing(marked)}. "
        "If that marks a failed run, make it NaN."
    ]


def _far_value_notices(runs: Runs) -> list[str]:
    """The same for a number such as 1e30 or −9999, which shows in one output alone."""
    sizes = np.nan_to_num(abs(runs.y), posinf=0.0)
    greatest = sizes == sizes.max(axis=0)
    others = np.where(greatest, 0.0, sizes).max(axis=0)
    marked = np.flatnonzero((greatest.sum(axis=0) > 1) & (others > 0) & (sizes.max(axis=0) > 100 * others))
    return [
        f"{runs.outputs[o]!r} is {runs.y[greatest[:, o], o][0]:g}, far beyond its other values, in rows "
        f"{listing(np.flatnonzero(greatest[:, o]))}. If that marks a failed run, make it NaN."
        for o in marked[:5]
    ]
