"""Randomised quasi-Monte Carlo: a Sobol sequence under several random digital shifts (L'Ecuyer and Lemieux 2002).

Each shift gives an independent, unbiased replicate of an estimate. Their spread measures the sampling error.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from locum.errors import LocumError
from locum.inputs import InputSpace
from locum.numerics.arrays import Mask, Matrix, Vector

REPLICATES = 8
_STUDENT_T = 2.365  # the 97.5% quantile for that many replicates


@dataclass(frozen=True, eq=False)
class MonteCarlo:
    """Samples of a `function` from rows of points to rows of outputs, with its inputs drawn from `space`.

    Points at which the function gives NaN are left out, so estimates are conditional on the rest. Each `count` is the
    number of points in one replicate, and a power of two.
    """

    function: Callable[[Matrix], Matrix]
    space: InputSpace
    seed: int

    def draws(self, count: int) -> Iterator[tuple[Matrix, Matrix]]:
        """Each replicate's points and their outputs."""
        for unit in shifted_sobol(count, len(self.space.variables), self.seed):
            points = self.space.from_unit(unit)
            values = self.function(points)
            kept = usable_rows(values)
            yield (points, values) if kept.all() else (points[kept], values[kept])

    def weighted_draws(self, count: int) -> Iterator[tuple[Matrix, Vector]]:
        """Each replicate's outputs, and weights that add up to 1.

        Moments depend strongly on the far tails. So this is importance sampling, from a normal distribution of the
        unbounded inputs' scores that is wider than the standard one.
        """
        from scipy.special import ndtri

        unbounded = np.array([not marginal.bounded for marginal in self.space.marginals])
        width = 1 + 0.7 / max(unbounded.sum(), 1) ** 0.75  # less for many inputs, whose weights multiply
        for unit in shifted_sobol(count, len(unbounded), self.seed):
            scores = ndtri(unit)
            values = self.function(self.space.from_normal(scores * np.where(unbounded, width, 1.0)))
            kept = usable_rows(values)
            log_weights = (1 - width**2) / 2 * (scores[:, unbounded][kept] ** 2).sum(axis=1)
            weights = np.exp(log_weights - log_weights.max())
            yield values[kept], weights / weights.sum()


def shifted_sobol(count: int, dimension: int, seed: int) -> Iterator[Matrix]:
    """Each replicate's `count` points in the unit cube."""
    from scipy.stats import qmc

    rng = np.random.default_rng(seed)
    digits = (qmc.Sobol(dimension, rng=rng).random_base2(count.bit_length() - 1) * 2**30).astype(np.int32)
    for shift in rng.integers(2**30, size=(REPLICATES, dimension), dtype=np.int32):
        yield ((digits ^ shift) + 0.5) / 2**30


def pooled(estimates: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the replicates' estimates, and the half-width of its 95% interval."""
    return np.mean(estimates, axis=0), _STUDENT_T * np.std(estimates, axis=0, ddof=1) / np.sqrt(REPLICATES)


def usable_rows(values: Matrix) -> Mask:
    """The rows in which every output has a value. An estimate needs at least two."""
    usable = np.isfinite(values).all(axis=1)
    if usable.sum() < 2:
        raise LocumError("Too few of the sampled points lie where the outputs have a value. Raise samples.")
    return usable
