"""Numbers such as −999 or 1e30, which solvers and scripts write in place of a failed run's results.

A number is plainly such a marker if it is a customary one and lies apart from the output's other values, or if it
fills every output of some runs. A repeated number that may as well be a real result is refused, so that the user
decides. The thresholds are empirical.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from locum.data.outliers import may_be_a_tail
from locum.data.runs import Runs, subsample
from locum.errors import LocumError, named_rows
from locum.numerics.arrays import Mask, Matrix, Vector, span
from locum.numerics.distances import nearest

type FailedValue = Literal["auto"] | tuple[float, ...] | None  # None says that every number is a result

# To seven digits: the limits of 16-bit and 32-bit integers, the largest floats, and netCDF's fill value.
_MACHINE_LIMITS = {"32767", "32768", "65535", "2.147484e+09", "3.402823e+38", "1.797693e+308", "9.96921e+36"}
_LEAST_OTHERS = 5  # distinct values, without which an output may be a count or a switch
_LEAST_SCATTERED = 5  # rows, without which chance decides whether they lie together
_JUDGED_ROWS = 2000


def without_markers(
    runs: Runs, failed_value: FailedValue = "auto", known: tuple[float, ...] = ()
) -> tuple[Runs, tuple[float, ...]]:
    """The runs with NaN in place of each marker, and the markers: those that the user gave as `failed_value`, those
    `known` from earlier runs, and those that are plain in these."""
    if failed_value is None:
        return runs, ()
    given = () if failed_value == "auto" else failed_value
    plain = {each.value for each in _candidates(runs.y) if each.is_plain_marker()}
    markers = tuple(sorted({*given, *known, *plain, *_fills_all_outputs(runs.y)}))
    y = runs.y
    for value in markers:
        holds = y == value
        if not (value in given or _is_customary(value)):  # a number such as −1 may be real in the other runs
            holds &= (holds | np.isnan(y)).all(axis=1, keepdims=True)
        y = np.where(holds, np.nan, y)
    return replace(runs, y=y) if markers else runs, markers


def no_result(markers: tuple[float, ...]) -> str:
    """What a failed run's output is, in words."""
    return " or ".join(["NaN", "infinite", *(f"{value:g}" for value in markers)])


def refuse_doubtful_markers(runs: Runs) -> None:
    """Refuse an output's value that may be a marker or a result, and an input's value that marks a missing one."""
    y = runs.y if runs.weights is None else np.where(runs.weights[:, None] > 0, runs.y, np.nan)
    for each in _candidates(y):
        holds = y[:, each.column] == each.value
        if each.is_doubtful(runs, holds):
            raise LocumError(
                f"Output {runs.outputs[each.column]!r} is exactly {each.value:g} in {each.count} runs "
                f"({named_rows(np.flatnonzero(holds))}), and {each.others[0]:.4g} to {each.others[-1]:.4g} in the "
                f"rest. If {each.value:g} marks a failed run, pass failed_value={each.value:g} "
                f"(--failed-value={each.value:g}). If it is a real result, pass failed_value=None "
                "(--failed-value=none)."
            )
    for each in _candidates(runs.x) if min(each.low for each in runs.inputs) <= -99 else ():
        if each.value < 0 and _is_nines(each.value) and each.is_beyond(3):
            raise LocumError(
                f"Input {runs.inputs[each.column].name!r} is {each.value:g} in "
                f"{named_rows(np.flatnonzero(runs.x[:, each.column] == each.value))}, far from its other values. If "
                "that marks a missing value, fill or drop those rows. If it is real, pass failed_value=None "
                "(--failed-value=none)."
            )


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A `value` that stands `count` times in a column. The `others` are its distinct ordinary values, in order, and
    the commonest of those stands `usual_count` times."""

    column: int
    value: float
    count: int
    others: Vector
    usual_count: int

    @cached_property
    def gap(self) -> float:
        """How far the value lies outside the range of the others."""
        return max(self.others[0] - self.value, self.value - self.others[-1], 0.0)

    def is_beyond(self, ranges: float) -> bool:
        """Whether it lies so many times the others' range away from them, and is not their tail."""
        apart = self.gap > ranges * (self.others[-1] - self.others[0])
        unlike_a_tail = self.count > 2 * self.usual_count or len(self.others) <= 2
        return apart and (unlike_a_tail or not may_be_a_tail(self.others, np.array([self.value])))

    def is_plain_marker(self) -> bool:
        if _is_nines(self.value):
            repeated = self.count > self.usual_count
            negative = self.value < 0 and (repeated or self.others[0] >= 0)
            return negative or self.is_beyond(1 if repeated else 3)
        stands_out = self.count > 1 or abs(self.value) >= 1e15  # a lone million may be a result that diverged
        return _is_customary(self.value) and stands_out and len(self.others) > 2 and self.is_beyond(10)

    def is_doubtful(self, runs: Runs, holds: Mask) -> bool:
        if self.count < 2 or len(self.others) < _LEAST_OTHERS:
            return False
        if not np.ptp(runs.x[holds], axis=0).any():  # copies of one run repeat any value
            return False
        if self.value == 0 and ((runs.x == 0) == holds[:, None]).all(axis=0).any():  # no load, no response
            return False
        apart = self.gap > 0.2 * np.ptp(self.others)
        fills_rows = len(runs.outputs) > 1 and (runs.y[holds] == self.value).all()
        return bool(
            self.is_beyond(10)
            or (self.value == -1 and self.others[0] >= 0)
            or (_is_nines(self.value) and self.count > 2 * self.usual_count)
            or (apart and (fills_rows or _are_scattered(runs, holds)))
        )


def _candidates(table: Matrix) -> Iterator[_Candidate]:
    """In each column: an extreme that is repeated or customary, and a commonest value that is customary."""
    table = np.where(np.isinf(table), np.nan, table) if np.isinf(table).any() else table
    low, high = span(table)
    suspect = ((table == low).sum(axis=0) > 1) | ((table == high).sum(axis=0) > 1)
    large = np.flatnonzero(np.fmax(-low, high) >= 99)  # only these may hold a customary number
    suspect[large] |= np.isin(abs(table[:, large]), (999, 9999, 99999)).any(axis=0)
    suspect[large] |= np.array([_is_customary(low[j]) or _is_customary(high[j]) for j in large], bool)
    for column in np.flatnonzero(suspect & (low < high)).tolist():
        values, counts = np.unique(table[~np.isnan(table[:, column]), column], return_counts=True)
        places = {0, 1, len(values) - 2, len(values) - 1, int(counts.argmax())}
        customary = {k for k in places if _is_customary(values[k])}
        for k in sorted(customary | {k for k in (0, len(values) - 1) if counts[k] > 1}):
            if len(others := np.delete(np.arange(len(values)), [k, *customary])):
                yield _Candidate(column, float(values[k]), int(counts[k]), values[others], int(counts[others].max()))


def _fills_all_outputs(y: Matrix) -> Iterator[float]:
    """Values that stand in every output of some runs: −1 where an output is otherwise positive, or any other but
    zero that lies far outside an output's range in several runs."""
    if y.shape[1] < 2:
        return
    filled = np.isfinite(y[:, 0]) & (y[:, 0] != 0) & (y[:, 0] == y[:, -1])
    filled[filled] = (y[filled] == y[filled, :1]).all(axis=1)
    values, counts = np.unique(y[filled, 0], return_counts=True)
    if not 0 < len(values) <= 3 or (~filled).sum() < _LEAST_OTHERS:  # outputs that are often equal are results
        return
    low, high = span(y[~filled])
    for value, count in zip(values.tolist(), counts, strict=True):
        far = (np.fmax(low - value, value - high) > high - low) & (low < high)
        if (value == -1 and (low >= 0).any()) or (count > 1 and far.any()):
            yield value


def _is_nines(value: float) -> bool:
    """Whether a number is written like −99, 999, 9999.9 or 9.99e9."""
    digits = f"{abs(value):.6e}".partition("e")[0]
    return value == -99 or (abs(value) >= 999 and bool(re.fullmatch(r"9\.99+0*", digits)))


def _is_customary(value: float) -> bool:
    """Whether a number is of nines, a power of ten from a million up, or a limit of the machine."""
    if abs(value) < 999:
        return value == -99
    power_of_ten = abs(value) >= 1e6 and f"{abs(value):.6e}".startswith("1.000000")
    return _is_nines(value) or power_of_ten or f"{abs(value):.7g}" in _MACHINE_LIMITS


def _are_scattered(runs: Runs, holds: Mask) -> bool:
    """Whether these rows lie among the others at random, as crashes do. A real plateau follows from the inputs:
    its rows are each other's neighbours, or a plane or one input sets them apart."""
    from scipy.stats import rankdata

    rows = subsample(len(runs), _JUDGED_ROWS)
    holds, points = holds[rows], rankdata(runs.take(rows).unit_points(), axis=0) / len(rows)
    count, share = int(holds.sum()), holds.mean()
    if count < _LEAST_SCATTERED or holds.all():
        return False
    neighbours = holds[nearest(points[holds], points, 2)[1][:, 1]].mean()
    centred = points - points.mean(axis=0)
    scores = np.column_stack([centred, centred**2, centred @ np.linalg.lstsq(centred, holds - share)[0]])
    # The area under each score's ROC curve, from the ranks of these rows (Mann and Whitney).
    areas = (rankdata(scores, axis=0)[holds].mean(axis=0) - (count + 1) / 2) / (len(rows) - count)
    return bool(neighbours < share + 2 * np.sqrt(share * (1 - share) / count) and abs(areas - 0.5).max() < 0.35)
