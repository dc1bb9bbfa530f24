"""Blatman and Sudret's (2011) adaptive search: a path solver on hyperbolic sets of rising degree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from locum import limits
from locum.numerics.arrays import IntMatrix, Matrix
from locum.numerics.index_sets import IndexSet
from locum.numerics.selection import Path, Selection, least_angle, matching_pursuit
from locum.techniques.pce.regression import Regression
from locum.training import Job

SOLVERS: dict[str, Callable[[Matrix, Path], Selection]] = {
    "lars": least_angle,
    "lasso": partial(least_angle, lasso=True),
    "omp": matching_pursuit,
}

_MOST_TERMS_PER_ROW = 0.7  # terms for each row; nearer to 1, some set always seems to fit by chance
_NUMBERS_AT_LEAST_EFFORT = 2**20  # in the table of candidates; a sweep does not rise beyond it by itself


@dataclass(frozen=True, eq=False)
class SweepResult:
    indices: IntMatrix
    error: float
    candidates: IndexSet


@dataclass(frozen=True)
class Sweep:
    """With `forced`, the user named each of the `degrees`, and all are tried whatever their size."""

    solver: str
    degrees: Sequence[int]
    forced: bool
    most: int
    goal: float

    def best(self, regression: Regression, families: Sequence[IndexSet], job: Job) -> SweepResult:
        """The best over the degrees of each of the `families`, which differ in q."""
        found = self._raise_degree(regression, families[0], job)
        for allowed in families[1:]:
            if found.error > self.goal and not job.out_of_time():
                found = min(found, self._raise_degree(regression, allowed, job), key=lambda each: each.error)
        return found

    def _raise_degree(self, regression: Regression, allowed: IndexSet, job: Job) -> SweepResult:
        """The best selection as the degree rises, until that stops gaining or the candidates grow too many."""
        room = _NUMBERS_AT_LEAST_EFFORT * 2 ** (job.effort - 1) // max(len(regression.targets), 100)
        # Odd and even responses gain every second degree, and interactions arrive at degree 2^(1/q).
        patience, quiet_until = 3, min(2 ** (1 / allowed.q), 8)
        best = self._solve(regression, replace(allowed, degree=self.degrees[0]))
        size, idle = best.candidates.count(), 0
        for degree in self.degrees[1:]:
            candidates = replace(allowed, degree=degree)
            count = candidates.count(limits.TERMS)
            if best.error <= self.goal or job.out_of_time():
                break
            if not self.forced and (count > room or idle >= patience):
                break
            if count > size:
                found, size = self._solve(regression, candidates), count
                idle = 0 if found.error < 0.97 * best.error or degree < quiet_until else idle + 1
                best = found if found.error < best.error * (1 - 1e-9) else best
        return best

    def _solve(self, regression: Regression, candidates: IndexSet) -> SweepResult:
        indices, target = candidates.indices(), regression.targets[:, 0]
        what = f"A table of {len(indices):,} candidate terms on {len(target):,} rows"
        limits.require_memory(24.0 * len(indices) * len(target), what, "Lower the degree or q.")
        terms = regression.terms(indices)
        most = min(self.most, len(terms), int(_MOST_TERMS_PER_ROW * len(target)) + 1)
        selection = SOLVERS[self.solver](terms, Path(terms[0], target, most, self.goal))
        return SweepResult(indices[np.sort(selection.members)], selection.error, candidates)
