"""Groups of runs that cross-validation must hold out together: sweeps of one design, near repeats, and histories.

A row that is held out alone is predicted from the rest of its group far better than any new point could be, which
would make the errors optimistic. The thresholds are empirical.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from locum.data.repeats import same_rows
from locum.data.runs import Runs
from locum.errors import listing
from locum.numerics.arrays import Cube, IntVector, Mask, varies
from locum.numerics.distances import nearest, squared_distances
from locum.numerics.grids import Factor, find_grid, joined, merge_dependent, repeated_levels

_GROUPS_FOR_TUNING = 6  # with fewer, leaving one out is extrapolation: a fair test, but no guide for tuning
_SPARSE = 0.25  # of all combinations of their inputs' levels: designs that fill more are a grid with holes
_OWN_VALUES = 0.8  # distinct values of an input for each design
_WHOLE_SWEEPS = 0.75
_PAIRED_INPUTS = 30  # more are too many to compare in pairs

_GAP = 10.0  # how many times further the next run is than the last of a run's near repeats
_NEAR = 0.05  # of the inputs' ranges
_COMMON = 0.4  # the share of rows with near repeats: fewer matter little, and in one input chance gives a sixth
_ON_PATHS = 0.8  # the share of rows in line with their neighbours; in two inputs, chance gives a fifth
_ROWS_FOR_PATHS = 30
_LARGEST_CLUSTER = 128
_PROBES = 32


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows that share one of the `labels` are held out together in validation and, if `for_tuning`, in a
    technique's own choices too. Without labels, the `notice` says which points the errors describe."""

    notice: str
    labels: IntVector | None = None
    for_tuning: bool = False


def find_groups(runs: Runs) -> Groups | None:
    """The groups among distinct runs to which the user has given no labels."""
    columns = np.flatnonzero(varies(runs.x) & [not each.gaps for each in runs.inputs]).tolist()
    if len(runs) < _GROUPS_FOR_TUNING or not columns:
        return None
    repeated = repeated_levels(runs.x, columns)
    if len(repeated) == len(columns) > 1 and math.prod(each.size for each in repeated) == len(runs):
        return None  # a plain grid
    neighbours = _Neighbours(runs, columns)
    groups = _near_repeats(neighbours) or _sweeps(runs, columns, repeated)
    return groups or (_histories(neighbours) if len(columns) - len(repeated) > 1 else None)


def _sweeps(runs: Runs, columns: list[int], repeated: list[Factor]) -> Groups | None:
    """Inputs that only change together make a design, for which the other inputs are swept."""
    levels = {each.columns[0]: each for each in repeated}
    few = repeated if len(repeated) <= _PAIRED_INPUTS else _mostly_joined(repeated)
    factors = (
        merge_dependent(few, least=2 if len(repeated) == len(columns) else 1) if len(few) <= _PAIRED_INPUTS else []
    )
    for designs in sorted(factors, key=lambda factor: -len(factor.columns)):
        parts = [levels[j] for j in designs.columns]
        numeric = [part for part in parts if not runs.inputs[part.columns[0]].categories]
        # The properties of a few named materials are no designs: there will be no others.
        named = any(runs.inputs[j].categories and levels[j].size == designs.size for j in designs.columns)
        sparse = round(designs.size / _SPARSE) <= math.prod(part.size for part in parts)
        swept = [levels.get(j) for j in columns if j not in designs.columns]
        if named or not (sparse and swept) or not 3 <= designs.size <= len(runs) / 2 or _on_a_curve(numeric):
            continue
        names = listing(runs.inputs[j].name for j in designs.columns)
        what = f"The runs are sweeps of {designs.size} designs in {names}"
        if _are_complete(designs, numeric, swept):
            return Groups(
                f"{what}. Each is held out whole, so the errors are those for a new design.",
                labels=same_rows(designs.levels[:, None] * 1.0),  # numbered as a user's labels would be
                for_tuning=designs.size >= _GROUPS_FOR_TUNING,
            )
        return Groups(
            f"{what}, and the errors are those for further points of these. For the errors of a new design, "
            "pass those columns as cv (--cv-by)."
        )
    return None


def _mostly_joined(inputs: list[Factor]) -> list[Factor]:
    """The inputs, with those that change together with a typical one joined into a single factor."""
    typical = sorted(inputs, key=lambda each: each.size)[len(inputs) // 2]
    follow = [joined([typical, each]).size <= 1.5 * typical.size for each in inputs]
    return [joined(list(compress(inputs, follow))), *compress(inputs, np.logical_not(follow))]


def _are_complete(designs: Factor, inputs: list[Factor], swept: list[Factor | None]) -> bool:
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


class _Neighbours:
    """Each run's nearest neighbours. A few probes dismiss most tables before all of them are looked up."""

    def __init__(self, runs: Runs, columns: list[int]) -> None:
        self.points = runs.unit_points(columns)
        # A central difference has two runs for each input, and the next run after those shows the gap.
        self.count = min(max(2 * len(columns) + 2, 7), len(runs), _LARGEST_CLUSTER)
        self.probes = np.random.default_rng(0).choice(len(runs), min(len(runs), _PROBES), replace=False)
        blocks = np.array_split(self.probes, min(-(-len(runs) * _PROBES // 2**22), len(self.probes)))
        self.near_probes = np.vstack([self._nearest(rows) for rows in blocks])

    def _nearest(self, rows: IntVector) -> np.ndarray:
        squares = squared_distances(self.points[rows], self.points)
        near = np.argpartition(squares, self.count - 1, axis=1)[:, : self.count]
        return np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(axis=1, kind="stable"), 1)

    def components(self, links: Callable[[Cube], Mask], share: float) -> IntVector | None:
        """A label for each connected set of runs, if `share` of the runs have a link to a neighbour.

        `links` is given the steps from runs to their neighbours, the nearest first, and picks among them.
        """
        from scipy.sparse import coo_array, csgraph

        points = self.points
        if links(points[self.near_probes[:, 1:]] - points[self.probes, None]).any(axis=1).mean() < share - 0.15:
            return None
        neighbours = nearest(points, points, self.count)[1][:, 1:]
        blocks = np.array_split(np.arange(len(points)), -(-neighbours.size * points.shape[1] // 2**22))
        chosen = np.vstack([links(points[neighbours[rows]] - points[rows, None]) for rows in blocks])
        if chosen.any(axis=1).mean() < share:
            return None
        graph = coo_array((np.ones(chosen.sum()), (np.nonzero(chosen)[0], neighbours[chosen])), (len(points),) * 2)
        return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def _near_repeats(neighbours: _Neighbours) -> Groups | None:
    """Tight clusters, such as finite differences or rounded copies."""
    if (labels := neighbours.components(_within_cluster, _COMMON)) is None:
        return None
    clustered, count = int((np.bincount(labels)[labels] > 1).sum()), labels.max() + 1
    if clustered < 2 * _GROUPS_FOR_TUNING or count < 3:
        return None
    if (grid := find_grid(neighbours.points)) and len(grid.factors) > 1:  # levels crowd on a logarithmic axis
        return None
    notice = (
        f"{clustered} runs all but repeat others, which leaves {count} distinct places. Each is held out whole, so "
        "the errors are those for a new point."
    )
    return Groups(notice, labels, for_tuning=True)


def _within_cluster(steps: Cube) -> Mask:
    """The neighbours that come before a wide gap."""
    distances = np.linalg.norm(steps, axis=2)
    gaps = (np.roll(distances, -1, axis=1) > _GAP * distances) & (distances < _NEAR)
    return np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]


def _histories(neighbours: _Neighbours) -> Groups | None:
    """Curves along which several inputs change smoothly together, as they do in time."""
    if len(neighbours.points) < _ROWS_FOR_PATHS or (labels := neighbours.components(_in_line, _ON_PATHS)) is None:
        return None
    if (count := int((np.bincount(labels) > 3).sum())) < 2:
        return Groups("The runs lie along one curve through the inputs, and the errors are those along it.")
    notice = (
        f"The runs lie along {count} curves through the inputs. Each is held out whole, so the errors are those for "
        "a new one."
    )
    return Groups(notice, labels, for_tuning=count >= _GROUPS_FOR_TUNING)


def _in_line(steps: Cube) -> Mask:
    """The neighbours that are in line with the nearest one, provided that the second nearest is."""
    units = steps[:, :6] / np.maximum(np.linalg.norm(steps[:, :6], axis=2, keepdims=True), 1e-300)
    straight = abs(np.einsum("nkd,nd->nk", units, units[:, 0])) > 0.95
    return np.pad(straight & straight[:, 1:2], ((0, 0), (0, steps.shape[1] - straight.shape[1])))
