"""Full factorial designs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError, find_name
from locum.inputs import InputSpace, Variable
from locum.numerics.arrays import Matrix, Vector


def given_levels(space: InputSpace, levels: Any) -> list[int]:
    """A count for each input, from one count, a list, or a mapping by name. Categories need none."""
    names = [axis.name for axis in space.variables]
    if isinstance(levels, Mapping):
        given = {find_name(name, names, "input"): count for name, count in levels.items()}
        counts = [given.get(j, len(axis.categories)) for j, axis in enumerate(space.variables)]
    elif np.ndim(levels) == 0:
        counts = [len(axis.categories) or levels for axis in space.variables]
    else:
        counts = list(levels)
    if len(counts) != len(names) or not all(isinstance(c, int | np.integer) and c > 0 for c in counts):
        raise LocumError(f"levels needs a positive whole number for each of the {len(names)} inputs.")
    return [int(min(count, _most_levels(axis))) for count, axis in zip(counts, space.variables, strict=True)]


def levels_within(space: InputSpace, size: int) -> list[int]:
    """The largest even grid of at most `size` points that has every category and two levels of the rest."""
    counts = [len(axis.categories) or int(min(2, _most_levels(axis))) for axis in space.variables]
    if math.prod(counts) > size:
        raise LocumError(
            f"A factorial design in these inputs needs at least {math.prod(counts):,} points, not {size:,}. "
            'Ask for more, or use method="lhs".'
        )
    growing = True
    while growing:
        growing = False
        for j, axis in enumerate(space.variables):
            if counts[j] < _most_levels(axis) and math.prod(counts) // counts[j] * (counts[j] + 1) <= size:
                counts[j], growing = counts[j] + 1, True
    return counts


def grid(space: InputSpace, counts: list[int]) -> Matrix:
    size = math.prod(counts)
    what = f"A factorial design of {size:,} points"
    limits.require_memory(32.0 * min(size, 10**30) * len(counts), what, "Use fewer levels.")
    axes = [_levels(axis, count) for axis, count in zip(space.variables, counts, strict=True)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(size, len(axes))


def _most_levels(axis: Variable) -> float:
    return np.inf if (values := axis.marginal.usual_values) is None else len(values)


def _levels(axis: Variable, count: int) -> Vector:
    """Evenly spaced in probability, from end to end where the distribution has ends."""
    marginal = axis.marginal
    if (values := marginal.usual_values) is not None:
        return values[np.linspace(0, len(values) - 1, count).round().astype(int)]
    if count > 1 and np.isfinite(marginal.support).all():
        return marginal.ppf(np.linspace(0, 1, count))
    return marginal.ppf((np.arange(count) + 0.5) / count)
