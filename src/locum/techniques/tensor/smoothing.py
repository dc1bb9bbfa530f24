"""The sandwich smoother: a product of penalised splines, one for each factor (Xiao, Li and Ruppert 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from locum.numerics.arrays import Vector
from locum.numerics.grids import along_all, outer, unfolded
from locum.techniques.tensor.bases import Basis
from locum.techniques.tensor.holes import conjugate_gradients
from locum.training import Job

_ROUNDING = 1e-20  # a variance, relative to the output's
_STRENGTHS = 10.0 ** np.arange(2.0, -5.0, -1.0)


@dataclass(frozen=True, eq=False)
class Smoother:
    """Along factor k, component i in `vectors[k]` is shrunk by `1 / (1 + penalties[k][i])`."""

    vectors: tuple[Any, ...]
    penalties: tuple[Vector, ...]
    score: float

    @cached_property
    def kept(self) -> np.ndarray:
        return outer([1 / (1 + each) for each in self.penalties])[..., None]

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return self._back(self.kept * along_all(self.vectors, table))

    def weighted(self, table: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The same penalty with a weight for each node, by conjugate gradients from the unweighted fit."""
        root, weights = np.sqrt(self.kept), weights[..., None]

        def projected(values: np.ndarray) -> np.ndarray:
            return root * along_all(self.vectors, weights * values)

        def times(z: np.ndarray) -> np.ndarray:
            return projected(self._back(root * z)) + (1 - self.kept) * z

        start = root * along_all(self.vectors, table)
        change = conjugate_gradients(times, projected(table) - times(start), lambda z: z, 1e-5, 200)
        return self._back(root * (start + change))

    def scaled(self, strength: float) -> Smoother:
        return replace(self, penalties=tuple(strength * each for each in self.penalties))

    def _back(self, components: np.ndarray) -> np.ndarray:
        return along_all([each.T for each in self.vectors], components)


def smoothed(table: np.ndarray, weights: np.ndarray, bases: Sequence[Basis], job: Job) -> tuple[Smoother, np.ndarray]:
    """The smoother that predicts best, and its values at the nodes. Holes have no weight."""

    def best(values: np.ndarray) -> Smoother:
        return min((by_gcv(values, bases, order) for order in (2, 3, 4)), key=lambda each: each.score)

    smoother = best(table)
    if np.ptp(weights) < 1e-9:
        return smoother, smoother(table)
    weights = weights / weights.mean()
    for _ in range(2):  # filled holes look like signal; the fit plus its weighted residuals has white noise
        values = smoother.weighted(table, weights)
        smoother = best(values + weights[..., None] * (table - values))
    smoother = _by_held_out_nodes(smoother, table, weights, job)
    return smoother, smoother.weighted(table, weights)


def by_gcv(table: np.ndarray, bases: Sequence[Basis], order: int) -> Smoother:
    """The smoother whose strength for each factor in turn is chosen by generalised cross-validation."""
    vectors, spectra = zip(*(basis.spectrum(order) for basis in bases), strict=True)
    squares = (along_all(vectors, table) ** 2).mean(axis=-1)
    penalties = [each / np.median(each[each > 0]) if each.any() else each for each in spectra]
    score = np.inf
    for axis in 3 * [k for k, each in enumerate(spectra) if each.any()]:
        others = outer([np.ones(1) if k == axis else 1 / (1 + each) for k, each in enumerate(penalties)])
        lines, kept = unfolded(squares, axis), others.ravel()
        rough = spectra[axis][spectra[axis] > 0]
        tried = np.geomspace(1e-4 / rough.max(), 1e3 / rough.min(), 80)[:, None] * spectra[axis]
        lost = tried / (1 + tried)
        rss = (lines @ (1 - kept) ** 2).sum() + 2 * lost @ (lines @ (kept - kept**2))
        rss += lost**2 @ (lines @ kept**2)
        freedom = len(lines) * (1 - kept).sum() + lost.sum(axis=1) * kept.sum()
        scores = squares.size * rss / freedom**2
        penalties[axis], score = tried[scores.argmin()], scores.min()
    return Smoother(vectors, tuple(penalties), score)


def is_noisy(table: np.ndarray, seen: np.ndarray, smoother: Smoother) -> bool:
    """Whether what the smoother removes is plainly white noise. The thresholds are empirical.

    Noise is as strong in the components that are rough along every factor as in all that are removed, and is
    spread over the nodes. A sharp feature is weak in that corner, or leaves its residuals in a few places.
    """
    components = along_all(smoother.vectors, table)
    corner = components[tuple(slice(size - size // 2, None) for size in seen.shape)]
    if corner[..., 0].size < 12 or smoother.kept.mean() > 0.6:
        return False
    roughest = np.median(corner**2, axis=tuple(range(seen.ndim))).mean() / 0.455  # χ²'s median
    removed = np.mean(((1 - smoother.kept) * components) ** 2) / np.mean((1 - smoother.kept) ** 2)
    if roughest < _ROUNDING or removed > 3 * roughest:
        return False
    residuals = ((table - smoother(table))[seen] ** 2).mean(axis=-1)
    return bool(np.median(residuals) > 0.15 * residuals.mean())


def _by_held_out_nodes(smoother: Smoother, table: np.ndarray, weights: np.ndarray, job: Job) -> Smoother:
    """The smoother with its overall strength set on held-out nodes. Weights and holes make GCV only a guide."""
    runs = np.flatnonzero(weights)
    folds = [runs[rows] for rows in job.folds(len(runs), None, 8)][: max(4000 // len(runs), 1)]
    flat, errors = table.reshape(weights.size, -1), []
    for strength in _STRENGTHS:
        errors.append(0.0)
        for hidden in folds:
            fewer, blind = weights.copy(), flat.copy()
            fewer.flat[hidden], blind[hidden] = 0.0, 0.0
            smoothed = smoother.scaled(strength).weighted(blind.reshape(table.shape), fewer)
            errors[-1] += weights.flat[hidden] @ ((smoothed.reshape(flat.shape) - flat)[hidden] ** 2).sum(1)
        if len(errors) - np.argmin(errors) > 2 or (strength <= 1 and job.out_of_time()):
            break
    return smoother.scaled(_STRENGTHS[np.argmin(errors)])
