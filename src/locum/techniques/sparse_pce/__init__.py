"""Sparse polynomial chaos expansions (Blatman and Sudret 2011), which select a few terms out of very many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from locum.numerics.arrays import IntMatrix, Vector
from locum.numerics.index_sets import IndexSet
from locum.numerics.leave_out import leave_one_out
from locum.numerics.selection import refitted
from locum.numerics.threads import serial_blas
from locum.techniques.pce.bases import regressions
from locum.techniques.pce.regression import Regression, best_fit, degrees_of
from locum.techniques.sparse_pce.bayes import Averaging, Ridge, Solution
from locum.techniques.sparse_pce.forward import forward_selection
from locum.techniques.sparse_pce.sweep import SOLVERS, Sweep
from locum.training import Fit, Job, Request, Sample, Technique

# By effort, from 1 to 5.
_ROUNDS = (4, 8, 14, 24, 40)
_MOST_TERMS = (250, 400, 700, 1200, 2000)
_SEARCH_ROWS = (1500, 3000, 6000, 15_000, 40_000)

_LEARNED_Q = (0.5, 0.75, 1.0)
_NEAR_ROUNDING = 1e-18  # a mean square error that averaging has no digits left to improve
_MARGIN = 0.1  # the search's own error is optimistic, so it aims this far below a tolerance


@dataclass(frozen=True, eq=False)
class Expansion:
    """`error` is the search's own mean square error; `priors` are coefficients' variances over it."""

    solver: str
    indices: IntMatrix
    coefficients: Vector
    error: float
    q: float
    priors: Vector | None = None


@dataclass(frozen=True, kw_only=True)
class SparsePCE(Technique):
    """A polynomial chaos expansion that finds its own terms.

    Attributes:
        solver: "lars", "omp", "lasso" or "forward" select terms and refit them by least squares. "bayes"
            goes on from forward selection to average over the terms that remain in doubt. "auto" keeps
            forward selection where that is exact and else averages; from `effort=4` it also tries the
            others, by cross-validation.
        degree: The highest degree that the search may reach, or the list of those to try.
        q: The hyperbolic norm, above 0 and at most 1; lower admits fewer interactions. By default learned.
        interactions: The most inputs in one term.
        tolerance: An RRMS that is good enough, at which the search stops. If it is not reached, a notice says so.
        max_terms: The most terms in the result.
    """

    solver: str = "auto"
    degree: int | Sequence[int] = 30
    q: float | None = None
    interactions: int | None = None
    tolerance: float | None = None
    max_terms: int | None = None

    name = "sparse_pce"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.GRADIENTS})

    def __post_init__(self) -> None:
        self.require_choice("solver", "auto", "bayes", "forward", *SOLVERS)
        degrees_of(self.degree, "SparsePCE")
        self.require_number("q", 0.05, 1)
        self.require_number("interactions", 1, whole=True)
        self.require_number("tolerance", 0)
        self.require_number("max_terms", 1, whole=True)

    def scout(self) -> Technique:
        return _QuickSearch(degree=self.degree, q=self.q, interactions=self.interactions, max_terms=self.max_terms)

    def fit(self, sample: Sample, job: Job) -> Fit:
        with serial_blas():  # its many small products gain nothing from threads
            return best_fit(self._regressions(sample), partial(self._fit, job=job))

    def _regressions(self, sample: Sample) -> list[Regression]:
        return regressions(sample, max(self._degrees[-1], 1), follow_data=True)

    @property
    def _degrees(self) -> tuple[int, ...]:
        return degrees_of(self.degree, "SparsePCE")

    @property
    def _goal(self) -> float:
        return (_MARGIN * (self.tolerance or 0.0)) ** 2

    def _fit(self, regression: Regression, job: Job) -> tuple[Fit, float]:
        solver = self._best_solver(regression, job) if self.solver == "auto" else self.solver
        found = self.search(regression, solver, job)
        used = np.flatnonzero(found.indices.any(axis=0))
        details = {
            "solver": found.solver,
            "terms": len(found.indices),
            "degree": int(found.indices.sum(axis=1).max()),
            "q": found.q,
            "interactions": int(np.count_nonzero(found.indices, axis=1).max()),
            "inputs_used": list(dict.fromkeys(regression.sample.columns[j].input.name for j in used)),
        }
        error = max(found.error, 1e-30)
        form = regression.expansion(found.indices, found.coefficients[:, None])
        variance, tolerance = regression.variance(found.indices, error, found.priors), self.tolerance
        return Fit(form=form, variance=variance, details=details, tolerance=tolerance and float(tolerance)), error

    def _best_solver(self, regression: Regression, job: Job) -> str:
        """The solver with the least cross-validation error. Another must beat the default by a clear margin."""
        if job.effort < 4 or len(regression.sample) < 15:
            return "auto"
        few = regression.take(job.subsample(len(regression.sample), 1000))
        sample, quick = few.sample, replace(job.within(0.6), effort=3)
        errors = dict.fromkeys(["auto", "forward", "lars", "omp", "lasso"][: 3 if job.effort == 4 else 5], 0.0)
        for rows in job.folds(len(sample), sample.groups):
            if quick.out_of_time():
                break
            others, held = few.take(np.delete(np.arange(len(sample)), rows)), few.take(rows)
            for solver in errors:
                found = self.search(others, solver, quick)
                residual = held.targets[:, 0] - found.coefficients @ held.terms(found.indices)
                errors[solver] += (residual @ residual) * (0.7 if solver == "auto" else 1.0)
        return min(errors, key=errors.__getitem__)

    def search(self, regression: Regression, solver: str, job: Job) -> Expansion:
        """The terms are found on a bounded number of rows, and their coefficients on all."""
        allowed = IndexSet(regression.basis.degrees, self._degrees[-1], self.q or 1.0, self.interactions)
        most = self.max_terms or _MOST_TERMS[job.effort - 1]
        few = regression.take(job.subsample(len(regression.sample), _SEARCH_ROWS[job.effort - 1]))
        if solver in SOLVERS:
            forced = not isinstance(self.degree, int | np.integer)
            degrees = self._degrees if forced else range(min(allowed.degree, 1), allowed.degree + 1)
            families = [replace(allowed, q=q) for q in ([self.q] if self.q else _LEARNED_Q)]
            found = Sweep(solver, degrees, forced, most, self._goal).best(few, families, job)
            return _least_squares(regression, solver, found.indices, found.error, found.candidates.q)
        if solver == "forward":
            selection = forward_selection(few, allowed, most, self._goal, job)
            return _least_squares(regression, solver, *selection, allowed.q)
        fewer = few.take(job.subsample(len(few.sample), _SEARCH_ROWS[0]))
        selection = forward_selection(fewer, allowed, min(most, _MOST_TERMS[0]), self._goal, job)
        start, enough = _least_squares(few, "forward", *selection, allowed.q), max(_NEAR_ROUNDING, self._goal)
        if solver == "auto" and start.error <= enough:
            if few is not regression:  # the other rows may hold a rare feature
                start = _least_squares(regression, "forward", *selection, allowed.q)
            if start.error <= enough:
                return start
        size = min(most, int(1.3 * len(few.runs)) + 50)
        return _averaged(regression, few, start, Averaging(allowed, size, _ROUNDS[job.effort - 1], self._goal), job)


def _averaged(regression: Regression, few: Regression, start: Expansion, averaging: Averaging, job: Job) -> Expansion:
    """The Bayesian average, found on the rows `few` from `start`, with its coefficients fitted to all rows."""
    solution = averaging.run(few, Ridge.around(start.indices, start.coefficients, start.error, len(few.runs)), job)
    if solution and few is not regression:
        solution = Solution.of(regression, solution.ridge)
    if solution is None:
        return start
    priors = solution.ridge.variances / solution.ridge.noise
    return Expansion("bayes", solution.ridge.indices, solution.coefficients, solution.error, start.q, priors)


def _least_squares(regression: Regression, solver: str, indices: IntMatrix, error: float, q: float) -> Expansion:
    """The least-squares fit of these terms, by a QR factorisation that takes one block of rows at a time."""
    table = np.empty((len(indices) + 1, 0))
    for terms, targets in regression.blocks(indices):
        # The observations so far are replaced by a triangle with the same inner products.
        table = np.hstack(
            [np.transpose(np.linalg.qr(table.T, mode="r")) if table.size else table, np.vstack([terms, targets.T])]
        )
    kept, coefficients = refitted(table[:-1], table[-1])
    residual = table[-1] - coefficients @ table[kept]
    return Expansion(solver, indices[kept], coefficients, max(error, residual @ residual / len(regression.runs)), q)


@dataclass(frozen=True, kw_only=True)
class _QuickSearch(SparsePCE):
    """One quick search, with its own leave-one-out errors. They are equally optimistic for every choice of logs."""

    def fit(self, sample: Sample, job: Job) -> Fit:
        regression = self._regressions(replace(sample, gradients=None))[-1]
        found = self.search(regression, "auto", job)
        terms = regression.terms(found.indices)
        penalties = 1e-11 + (np.zeros(len(terms)) if found.priors is None else 1 / found.priors)
        leverage = (terms * np.linalg.solve(terms @ terms.T + np.diag(penalties), terms)).sum(axis=0)
        residuals = leave_one_out(regression.targets[:, 0] - found.coefficients @ terms, leverage, floor=1e-6)
        form = regression.expansion(found.indices, found.coefficients[:, None])
        held_out = sample.y - (residuals / regression.root_weights)[:, None]
        return Fit(form=form, variance=regression.variance(found.indices, 1.0), held_out=held_out)
