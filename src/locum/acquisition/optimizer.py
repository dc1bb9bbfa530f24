"""The highest point of a cheap function on the unit cube, which may be rough, stepped or have many peaks."""

from collections.abc import Callable

import numpy as np

from locum.acquisition.search_space import Region
from locum.numerics.arrays import Matrix, Vector

_SPREAD = 1024
_NEARBY = 256
_POPULATION = 48


def highest(
    score: Callable[[Matrix], Vector], region: Region, hints: Matrix, rng: np.random.Generator
) -> tuple[Vector, float]:
    """The best of a spread sample and of points around the `hints`, improved by differential evolution
    towards the best few (Zhang and Sanderson 2009). Its steps line up with ridges, such as a limit's edge."""
    inputs = len(region.free)
    pool = [1.2 * region.sample(_SPREAD, rng) - 0.1]  # the best design often lies on a face
    if len(hints):
        steps = 10 ** rng.uniform(-3, -0.5, (_NEARBY, 1)) * rng.standard_normal((_NEARBY, inputs))
        pool += [hints, hints[rng.integers(len(hints), size=_NEARBY)] + steps]
    unit = np.clip(np.vstack(pool), 0, 1)
    scores = score(unit)
    # Half come from the spread sample, or the points around a hint would crowd out all other peaks.
    far = np.argsort(-scores[:_SPREAD])[: _POPULATION // 2]
    kept = np.append(far, np.setdiff1d(np.argsort(-scores), far, assume_unique=True)[: _POPULATION // 2])
    unit, scores = unit[kept], scores[kept]
    for _ in range(min(10 + 5 * inputs, 150)):
        leaders = np.argsort(-scores)[rng.integers(_POPULATION // 5, size=_POPULATION)]
        one, other = unit[rng.integers(_POPULATION, size=(2, _POPULATION))]
        moves = rng.uniform(0.2, 0.9, (_POPULATION, 1)) * (unit[leaders] - unit + one - other)
        trials = np.clip(unit + moves * (rng.random(unit.shape) < 0.9), 0, 1)
        better = (trial_scores := score(trials)) > scores
        unit[better], scores[better] = trials[better], trial_scores[better]
    return unit[scores.argmax()], float(scores.max())
