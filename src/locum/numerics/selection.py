"""Choosing a few terms from many: least-angle regression, the lasso and orthogonal matching pursuit.

A solver only orders the terms. Each set along its path is refitted by least squares and scored by the
corrected leave-one-out error, which is the hybrid method of Blatman and Sudret (2011). `terms` is
(terms, observations), and its first row, the constant, is in every model.
"""

from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.least_squares import GrowingQR, LeastSquares
from locum.numerics.leave_out import leave_one_out

EXACT = 1e-26  # a mean square error, as a share of the target's, that is only rounding


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen terms' positions, and their corrected leave-one-out mean square error, which is optimistic."""

    members: IntVector
    error: float


class Path:
    """A least-squares fit that gains and loses terms, and remembers the best set that it has held.

    A set's score is its error times `exp(strictness · terms / observations)`, which allows for the optimism of a
    wide search. The path is done once its best error is down to `goal`.
    """

    def __init__(self, constant: Vector, target: Vector, most: int, goal: float = 0.0, strictness: float = 0.0) -> None:
        self.target, self.strictness = target, strictness
        self.most = max(min(most, len(target) - 1), 1)
        self.goal = max(goal, EXACT * float(np.mean(target**2)))
        self.factors = GrowingQR(len(target), self.most)
        self.members: list[int] = []
        self.residual, self._leverage, self._trace = target.copy(), np.zeros(len(target)), 0.0
        self.best, self._best_score = Selection(np.zeros(1, int), np.inf), np.inf
        self.add([0], constant[None])

    @property
    def done(self) -> bool:
        size, best = len(self.members), len(self.best.members)
        patience = 0.3 * best + 15 + (0 if self.strictness else min(0.12 * len(self.target), 60))
        return size >= self.most or self.best.error <= self.goal or size > best + patience

    def add(self, members: list[int], terms: Matrix) -> int:
        """Add the terms that do not depend on those held, and return their number."""
        first = self.factors.size
        kept = np.flatnonzero(self.factors.extend(terms))
        for i, q, row in zip(kept, self.factors.q[first:], self.factors.inverse[first:], strict=True):
            self.members.append(members[i])
            self.residual -= (q @ self.residual) * q
            self._leverage += q * q
            self._trace += row @ row
            self._score()
        return len(kept)

    def remove(self, place: int, terms: Matrix) -> None:
        """Drop the member at `place`. `terms` has all candidates, to refactorise those after it."""
        later = self.members[place + 1 :]
        del self.members[place:]
        self.factors.truncate(place)
        q = self.factors.q
        self.residual = self.target - (q @ self.target) @ q
        self._leverage, self._trace = (q * q).sum(axis=0), float((self.factors.inverse**2).sum())
        self.add(later, terms[later])

    def _score(self) -> None:
        """Record the present set if it is the best so far. The correction is that of Chapelle et al. (2002)."""
        n, size = len(self.target), len(self.members)
        held_out = leave_one_out(self.residual, self._leverage, floor=1e-6)
        error = float(held_out @ held_out) / max(n - size, 1) * (1 + self._trace)
        score = error * np.exp(self.strictness * size / n)
        if self.best.error > self.goal and (score < self._best_score * (1 - 1e-9) or error <= self.goal):
            self.best, self._best_score = Selection(np.array(self.members), error), score


def first_greatest(scores: Vector) -> int:
    """The position of the greatest score. Scores that differ only by rounding go to the earliest."""
    return int((scores >= scores.max() * (1 - 1e-9)).argmax())


def _standardised(terms: Matrix) -> Matrix:
    """The terms with the constant projected out and unit norm; zero for those that are constant."""
    unit = terms[0] / np.linalg.norm(terms[0])
    centred = terms - np.outer(terms @ unit, unit)
    squares = np.vecdot(centred, centred)
    centred /= np.sqrt(np.where(squares > 1e-20 * np.vecdot(terms, terms), squares, np.inf))[:, None]
    return centred


def matching_pursuit(terms: Matrix, path: Path) -> Selection:
    """Orthogonal matching pursuit: add the term most correlated with the residual (Pati et al. 1993)."""
    standard = _standardised(terms)
    waiting = np.vecdot(standard, standard) > 0
    while not path.done and waiting.any():
        j = first_greatest(np.where(waiting, np.abs(standard @ path.residual), -1.0))
        waiting[j] = False
        path.add([j], terms[j : j + 1])
    return path.best


def least_angle(terms: Matrix, path: Path, lasso: bool = False) -> Selection:
    """Least-angle regression (Efron et al. 2004). With `lasso`, a coefficient that reaches zero leaves.

    The members' correlations with the residual all have the size `level`. Moving by `step` along the
    equiangular direction lowers that by `step`, and every other correlation by `step · rate`.
    """
    standard = _standardised(terms)
    lengths = np.vecdot(standard, terms)
    waiting = lengths > 0
    correlations = standard @ path.residual
    signs, coefficients = np.zeros((2, len(terms)))
    level = float(np.abs(correlations).max())
    entering: int | None = first_greatest(np.abs(correlations))
    for _ in range(4 * path.most + len(terms)):
        if entering is not None:
            waiting[entering], signs[entering] = False, np.sign(correlations[entering])
            path.add([entering], terms[entering : entering + 1])
        if path.done or level <= 0:
            break
        members = np.array(path.members)
        along = path.factors.inverse @ (signs * lengths)[members]
        rates = standard @ (along @ path.factors.q)
        entering, step = _next_to_tie(correlations, rates, level, waiting)
        if lasso:
            speeds = along @ path.factors.inverse
            falling = coefficients[members] * speeds < 0
            falling[0] = False
            zeros = np.divide(-coefficients[members], speeds, np.full(len(members), np.inf), where=falling)
            if zeros.min() < step:
                entering, step = None, float(zeros.min())
            coefficients[members] += step * speeds
            if entering is None:
                place = int(zeros.argmin())
                coefficients[members[place]], waiting[members[place]] = 0.0, True
                path.remove(place, terms)
        if step >= level:
            break
        correlations -= step * rates
        level -= step
    return path.best


def _next_to_tie(correlations: Vector, rates: Vector, level: float, waiting: Vector) -> tuple[int, float]:
    """The waiting term whose correlation first grows as large as the members', and the step to there."""
    floor = 1e-14 * level
    # Rates that match the members' to rounding belong to their copies, which never catch up.
    rising = (1 - rates - 1e-11) / np.maximum(level - correlations, floor)
    falling = (1 + rates - 1e-11) / np.maximum(level + correlations, floor)
    speeds = np.maximum(np.maximum(rising, falling), 0.0) * waiting
    j = first_greatest(speeds)
    return j, 1 / speeds[j] if speeds[j] * level > 1 else level


def refitted(terms: Matrix, target: Vector) -> tuple[IntVector, Vector]:
    """The positions and least-squares coefficients of the terms that add more than rounding to the fit."""
    factors = LeastSquares.of(terms)
    coefficients = factors.solve(target[:, None], len(factors.kept))[:, 0]
    needed = coefficients**2 * np.vecdot(factors.terms, factors.terms) > 100 * EXACT * (target @ target)
    needed[0] = True
    if needed.all():
        return factors.kept, coefficients
    kept, coefficients = refitted(factors.terms[needed], target)
    return factors.kept[needed][kept], coefficients
