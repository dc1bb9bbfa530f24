"""Runs that give each other away: the sweeps of one design, near repeats, and the steps of one history.

A row left out alone is then predicted from its kin far better than any new point could be, so validation and
every choice made on held-out rows keep kin together. The thresholds are empirical.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from locum.data.repeats import same_rows
from locum.data.runs import Runs
from locum.errors import listing
from locum.numerics.arrays import Cube, IntVector, Mask, span, varies
from locum.numerics.grids import Factor, find_grid, joined, repeated_levels, tied_together

_LEAST_GROUPS = 6  # with fewer, leaving one out measures only extrapolation
_SPARSE = 0.25  # of all combinations of their inputs' levels: designs that fill more are a grid with holes
_OWN_VALUES = 0.8  # distinct values of an input for each design
_WHOLE_SWEEPS = 0.75
_PAIRED_INPUTS = 30  # more are too many to compare in pairs

_GAP = 10.0  # how many times further the next run is than the last of a run's near repeats
_NEAR = 0.05  # of the inputs' ranges
_COMMON = 0.4  # the share of rows with near repeats: fewer flatter little, and in one input chance gives a sixth
_ON_PATHS = 0.8  # the share of rows in line with their neighbours; in two inputs, chance gives a fifth
_ROWS_FOR_PATHS = 30
_LARGEST_CLUMP = 128
_PROBES = 32
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Kin:
    """Rows with one of the `labels` are held out together. Without labels, the `notice` is a caution."""

    labels: IntVector | None = None
    notice: str = ""


def find_kin(runs: Runs) -> Kin:
    """For distinct runs, to which the user has given no group labels."""
    columns = np.flatnonzero(varies(runs.x) & [not each.gaps for each in runs.inputs]).tolist()
    if len(runs) < _LEAST_GROUPS or not columns:
        return Kin()
    repeated = repeated_levels(runs.x, columns)
    if len(repeated) == len(columns) > 1 and math.prod(each.size for each in repeated) == len(runs):
        return Kin()  # a plain grid
    cloud = _Cloud(runs, columns) if len(runs) <= _MOST_ROWS else None
    kin = _star(runs, columns) or (cloud and _near_repeats(cloud)) or _sweeps(runs, columns, repeated)
    return kin or (_paths(cloud) if cloud and len(columns) - len(repeated) > 1 else None) or Kin()


def _star(runs: Runs, columns: list[int]) -> Kin | None:
    x = runs.x[:: -(-len(runs) // 1000), columns]
    if len(columns) < 2 or ((x != x[0]).sum(axis=1) > 2).any():  # dismisses most tables without sorting
        return None
    commonest = [values[counts.argmax()] for values, counts in (np.unique(each, return_counts=True) for each in x.T)]
    if ((x != commonest).sum(axis=1) > 1).any():
        return None
    return Kin(
        notice="The runs change one input at a time, so they cannot show how inputs act together, and the errors "
        "hold only along those lines. Add runs that change several at once, as locum.design does."
    )


def _sweeps(runs: Runs, columns: list[int], repeated: list[Factor]) -> Kin | None:
    """Inputs that only change together make a design, along which the others are swept."""
    levels = {each.columns[0]: each for each in repeated}
    few = repeated if len(repeated) <= _PAIRED_INPUTS else _mostly_joined(repeated)
    factors = tied_together(few, least=2 if len(repeated) == len(columns) else 1) if len(few) <= _PAIRED_INPUTS else []
    for designs in sorted(factors, key=lambda factor: -len(factor.columns)):
        parts = [levels[j] for j in designs.columns]
        numeric = [part for part in parts if not runs.inputs[part.columns[0]].categories]
        # The properties of a few named materials are no designs: there will be no others.
        named = any(runs.inputs[j].categories and levels[j].size == designs.size for j in designs.columns)
        sparse = round(designs.size / _SPARSE) <= math.prod(part.size for part in parts)
        swept = [levels.get(j) for j in columns if j not in designs.columns]
        if named or not (sparse and swept) or not 3 <= designs.size <= len(runs) / 2 or _on_a_curve(numeric):
            continue
        what = (
            f"The runs are sweeps of {designs.size} designs in {listing(runs.inputs[j].name for j in designs.columns)}"
        )
        if designs.size >= _LEAST_GROUPS and _are_whole(designs, numeric, swept):
            labels = same_rows(designs.levels[:, None] * 1.0, 0.0)  # numbered as a user's labels would be
            return Kin(labels, f"{what}. Each is held out whole, so the errors are those for a new design.")
        return Kin(
            notice=f"{what}, and the errors are those for further points of these. For the errors of a new design, "
            "pass those columns as cv (--cv-by)."
        )
    return None


def _mostly_joined(inputs: list[Factor]) -> list[Factor]:
    """With those that follow a typical input as one factor."""
    typical = sorted(inputs, key=lambda each: each.size)[len(inputs) // 2]
    follow = [joined([typical, each]).size <= 1.5 * typical.size for each in inputs]
    return [joined(list(compress(inputs, follow))), *compress(inputs, np.logical_not(follow))]


def _are_whole(designs: Factor, inputs: list[Factor], swept: list[Factor | None]) -> bool:
    """Whether the sweeps are about complete, so that what is left to predict is another design. If they are
    scattered picks from a table, it may as well be the rest of that table."""
    if any(each is None for each in swept):  # each sweep has steps of its own
        return True
    steps, rows = joined([each for each in swept if each]), len(designs.levels)
    if sum(each.size >= _OWN_VALUES * designs.size for each in inputs) < 2:
        return rows >= _WHOLE_SWEEPS * designs.size * steps.size
    return 2 * rows >= steps.reach(designs)  # sampled designs' sweeps may fail, or end early


def _on_a_curve(parts: list[Factor]) -> bool:
    """Whether the inputs rise or fall as one, like Mach and Reynolds numbers, and so count as a single input."""
    order = np.argsort(parts[0].levels, kind="stable") if parts else None
    steps = [np.diff(part.levels[order]) for part in parts[1:]]
    return all((each >= 0).all() or (each <= 0).all() for each in steps)


class _Cloud:
    """The runs in a unit box. A few probes dismiss most tables before all neighbours are looked up."""

    def __init__(self, runs: Runs, columns: list[int]) -> None:
        from scipy.spatial.distance import cdist

        low, high = span(x := runs.x[:, columns])
        self.points = (x - low) / np.where([bool(runs.inputs[j].categories) for j in columns], 1.0, high - low)
        self.reach = min(
            max(2 * len(columns) + 2, 7), len(runs), _LARGEST_CLUMP
        )  # a central difference, and the next run
        self.probes = np.random.default_rng(0).permutation(len(runs))[:_PROBES]
        distances = cdist(self.points[self.probes], self.points)
        nearest = np.argpartition(distances, self.reach - 1, axis=1)[:, : self.reach]
        order = np.take_along_axis(distances, nearest, 1).argsort(axis=1)
        self.nearest = np.take_along_axis(nearest, order, 1)

    def linked(self, links: Callable[[Cube], Mask], share: float) -> IntVector | None:
        """Labels for what hangs together, if `share` of the rows have a link. `links` is given the steps from
        rows to their neighbours, the nearest first, and picks among them."""
        from scipy.sparse import coo_array, csgraph
        from scipy.spatial import KDTree

        points = self.points
        if links(points[self.nearest[:, 1:]] - points[self.probes, None]).any(axis=1).mean() < share - 0.15:
            return None
        neighbours = KDTree(points).query(points, self.reach)[1][:, 1:]
        blocks = np.array_split(np.arange(len(points)), -(-neighbours.size * points.shape[1] // 2**22))
        chosen = np.vstack([links(points[neighbours[rows]] - points[rows, None]) for rows in blocks])
        if chosen.any(axis=1).mean() < share:
            return None
        graph = coo_array((np.ones(chosen.sum()), (np.nonzero(chosen)[0], neighbours[chosen])), (len(points),) * 2)
        return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def _near_repeats(cloud: _Cloud) -> Kin | None:
    """Clumps such as finite differences or rounded copies, which lie far closer than the clumps do."""
    if (labels := cloud.linked(_within_clump, _COMMON)) is None:
        return None
    clumped, count = int((np.bincount(labels)[labels] > 1).sum()), labels.max() + 1
    if clumped < 2 * _LEAST_GROUPS or count < 3:
        return None
    if (grid := find_grid(cloud.points)) and len(grid.factors) > 1:  # its levels may crowd, as on a logarithmic axis
        return None
    return Kin(
        labels,
        f"{clumped} runs all but repeat others, which leaves {count} distinct places. Each is held out whole, so "
        "the errors are those for a new point.",
    )


def _within_clump(steps: Cube) -> Mask:
    """The neighbours that come before a wide gap."""
    distances = np.linalg.norm(steps, axis=2)
    gaps = (np.roll(distances, -1, axis=1) > _GAP * distances) & (distances < _NEAR)
    return np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]


def _paths(cloud: _Cloud) -> Kin | None:
    """Histories, along which several inputs change smoothly together."""
    if len(cloud.points) < _ROWS_FOR_PATHS or (labels := cloud.linked(_in_line, _ON_PATHS)) is None:
        return None
    if (count := int((np.bincount(labels) > 3).sum())) < _LEAST_GROUPS:
        return Kin(notice="The runs lie along a few curves through the inputs, and the errors hold only along those.")
    return Kin(
        labels,
        f"The runs lie along {count} curves through the inputs. Each is held out whole, so the errors are those for "
        "a new one.",
    )


def _in_line(steps: Cube) -> Mask:
    """The neighbours in line with the nearest, if the second is."""
    units = steps[:, :6] / np.maximum(np.linalg.norm(steps[:, :6], axis=2, keepdims=True), 1e-300)
    straight = abs(np.einsum("nkd,nd->nk", units, units[:, 0])) > 0.95
    return np.pad(straight & straight[:, 1:2], ((0, 0), (0, steps.shape[1] - straight.shape[1])))
