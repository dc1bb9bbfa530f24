"""Full factorial designs."""

import math
from typing import Any

import numpy as np

from locum import limits
from locum.designs import earlier
from locum.errors import LocumError, notify
from locum.inputs import InputSpace, Marginal, Variable, by_name
from locum.numerics.arrays import Matrix, Vector

_ROUNDING = 0.02  # of the step between levels: an old point this near to a node is that node, rounded


def with_levels(space: InputSpace, levels: Any, old: Matrix) -> Matrix:
    """The points of a grid that have not been run. `levels` is one count, or a count for each input."""
    if np.isscalar(levels):
        levels = [None if variable.categories else levels for variable in space.variables]
    counts = map(_level_count, space.variables, by_name(levels, space.names, "levels"), strict=True)
    return _new_points(space, list(counts), old)


def largest_within(space: InputSpace, n: int, old: Matrix) -> Matrix:
    """At most `n` new points of the largest grid that they and the `old` points could fill."""
    counts = _counts_within(space, n + len(old))
    points = _new_points(space, counts, old)
    if len(points) < n:
        shape = " × ".join(map(str, counts))
        notify(f"The largest full grid within {n:,} points is {shape}, which gives {len(points):,} to run.")
    return points[np.sort(np.argsort(-earlier.distances(space, points, old), kind="stable")[:n])]


def _level_count(variable: Variable, count: Any) -> int:
    """A discrete input has all its values, unless fewer are asked for."""
    if count is None and variable.marginal.discrete:
        count = int(_most_levels(variable.marginal))
    if not isinstance(count, int | np.integer) or count < 1:
        raise LocumError(
            f"levels needs a positive whole number for the input {str(variable.name)!r}, not {count!r}. "
            'To choose the levels themselves, declare the input as {"values": [...]}.'
        )
    return int(min(count, _most_levels(variable.marginal)))


def _counts_within(space: InputSpace, size: int) -> list[int]:
    """The largest grid of at most `size` points that has every category, and two levels or more of other inputs."""
    most = [_most_levels(marginal) for marginal in space.marginals]
    counts = [int(top if each.categories else min(2, top)) for each, top in zip(space.variables, most, strict=True)]
    if math.prod(counts) > size:
        raise LocumError(
            f"A factorial design in these inputs needs at least {math.prod(counts):,} points, not {size:,}. "
            'Ask for more, or use method="lhs".'
        )
    growing = True
    while growing:
        growing = False
        for j, top in enumerate(most):
            if counts[j] < top and math.prod(counts) // counts[j] * (counts[j] + 1) <= size:
                counts[j], growing = counts[j] + 1, True
    return counts


def _new_points(space: InputSpace, counts: list[int], old: Matrix) -> Matrix:
    size = math.prod(counts)
    what = f"A factorial design of {size:,} points"
    limits.require_memory(32.0 * min(size, 10**30) * len(counts), what, "Use fewer levels.")
    axes = map(_levels, space.marginals, counts, strict=True)
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(size, len(counts))
    finest = max([*counts, *(len(marginal.masses()[0]) for marginal in space.marginals if marginal.discrete)])
    return points[earlier.distances(space, points, old) > _ROUNDING / finest]


def _most_levels(marginal: Marginal) -> float:
    return np.inf if (values := marginal.usual_values) is None else len(values)


def _levels(marginal: Marginal, count: int) -> Vector:
    """Levels that are evenly spaced in probability, from end to end if the distribution has ends."""
    if count > 1 and (values := marginal.usual_values) is not None:
        return values[np.linspace(0, len(values) - 1, count).round().astype(int)]
    if count > 1 and marginal.bounded:
        return marginal.ppf(np.linspace(0, 1, count))
    return marginal.ppf((np.arange(count) + 0.5) / count)
