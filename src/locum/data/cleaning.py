"""Making runs fit to train on: failed runs are left out, and repeated points are merged."""

from dataclasses import dataclass, replace

import numpy as np

from locum.data.failure_markers import no_result
from locum.data.repeats import same_rows
from locum.data.runs import Runs
from locum.errors import LocumError, listing, named_rows
from locum.numerics.arrays import IntVector, varies

_SAME_OUTPUT = 1e-9  # of an output's range


@dataclass(frozen=True, eq=False)
class Cleaned:
    """Clean runs, and where they came from.

    A copy repeats an earlier run's inputs and outputs, and is left out. A replicate repeats its inputs with other
    outputs, and counts as a further observation at that point.

    Attributes:
        runs: One row for each distinct point.
        rows: For each observation, its row in the user's table.
        points: For each observation, its row in `runs`.
        failed, copies, replicates: Rows of the user's table.
    """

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
    points = same_rows(runs.x if len(rows) == len(runs) else runs.x[rows])
    failed, none = np.flatnonzero(~finished), rows[:0]
    if points[-1] == len(rows) - 1:
        return Cleaned(runs if len(rows) == len(runs) else runs.take(rows), rows, points, failed, none, none)
    originals = np.unique(same_rows(runs.y[rows], _SAME_OUTPUT, points), return_index=True)[1]
    copies = np.delete(rows, originals)
    rows, points = rows[originals], points[originals]
    replicates = rows[np.bincount(points)[points] > 1]
    if exact and len(replicates):
        raise LocumError(
            f"The same inputs are repeated with different values of {listing(map(repr, runs.outputs))} in "
            f"{named_rows(replicates)}, so no exact fit exists. Mend those runs, or leave out exact=True."
        )
    merged = _averaged(runs.take(rows), points) if len(replicates) else runs.take(rows)
    return Cleaned(merged, rows, points, failed, copies, replicates)


def _averaged(runs: Runs, points: IntVector) -> Runs:
    """One row for each point: the mean of its replicates, which counts for as much as all of them."""

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((points.max() + 1, *values.shape[1:]))
        np.add.at(sums, points, values)
        return sums

    weights = np.ones(len(runs)) if runs.weights is None else runs.weights
    precision = weights[:, None] * np.ones(runs.y.shape)
    if runs.noise_variance is not None:
        precision /= np.maximum(runs.noise_variance, 1e-30 * runs.y.var(axis=0) + 1e-300)
    shares = precision / total(precision)[points]
    merged = replace(runs.take(np.unique(points, return_index=True)[1]), y=total(shares * runs.y))
    if runs.gradients is not None:
        merged = replace(merged, gradients=total(shares[:, :, None] * runs.gradients))
    if runs.noise_variance is None:
        return replace(merged, weights=total(weights))
    return replace(merged, noise_variance=total(shares**2 * runs.noise_variance))


def cleaning_notices(runs: Runs, parts: list[Cleaned], markers: tuple[float, ...]) -> list[str]:
    """What was done to the user's data: one line for each kind of change, however many outputs share it.

    The `markers` are the numbers that were taken for failed runs.
    """
    notices = []
    for kind, wording in (
        ("failed", "Left out {count} failed run(s), where {outputs} is " + no_result(markers) + ": {rows}."),
        ("copies", "Left out {count} row(s) that repeat an earlier run of {outputs}: {rows}."),
        ("replicates", "Inputs are repeated with other values of {outputs} in {rows}: taken as noise and averaged."),
    ):
        alike: dict[bytes, list[Cleaned]] = {}
        for part in parts:
            alike.setdefault(getattr(part, kind).tobytes(), []).append(part)
        for group in alike.values():
            if len(rows := getattr(group[0], kind)):
                outputs = listing(repr(name) for part in group for name in part.runs.outputs)
                notices.append(wording.format(count=len(rows), outputs=outputs, rows=named_rows(rows)))
    if len(runs) > 1 and (fixed := np.flatnonzero(~varies(runs.x))).size:
        notices.append(f"Set aside input(s) that never vary: {listing(repr(runs.inputs[j].name) for j in fixed)}.")
    constants = [name for part in parts for name in np.array(part.runs.outputs)[~varies(part.runs.y)].tolist()]
    if constants:
        notices.append(f"Output(s) that never vary are predicted as constants: {listing(map(repr, constants))}.")
    return notices
