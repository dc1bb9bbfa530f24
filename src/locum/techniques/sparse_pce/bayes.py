"""Sparse Bayesian regression, which averages over expansions instead of selecting one.

Each round fits a ridge regression with a prior variance for each term. That gives every term, held or not,
an estimate that is free of its own prior (as in Tipping and Faul 2003). `Prior` learns from these estimates
how coefficients fall off, and each term's variance is reset so that the ridge reproduces its posterior mean
under that prior. Terms that matter bring in their neighbours, and those that do not are dropped.
"""

from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntMatrix, IntVector, Matrix, Vector
from locum.numerics.index_sets import IndexSet, distinct, keys
from locum.numerics.lapack import inverse_cholesky, times_triangle
from locum.techniques.pce.regression import Regression
from locum.techniques.sparse_pce.forward import first_candidates
from locum.techniques.sparse_pce.prior import Prior, Shrinkage, covariates, first_guess
from locum.training import Job

_FLAT = 1e5  # a prior this many times wider than the noise is as good as none, and keeps the factors sound
_NEGLIGIBLE = 5e-3  # a term that keeps less of its estimate is dropped
_LEAST_NOISE = 1e-28


@dataclass(frozen=True, eq=False)
class Ridge:
    """Independent normal priors on the terms' coefficients, the constant first, and the noise's variance."""

    indices: IntMatrix
    means: Vector
    variances: Vector
    noise: float

    @staticmethod
    def around(indices: IntMatrix, coefficients: Vector, error: float, observations: int) -> Ridge:
        """The priors under which these coefficients are typical. The widest are narrowed and centred on them."""
        noise = max(error, _LEAST_NOISE)
        wanted, widest = coefficients**2 + noise / observations, _FLAT * noise / observations
        wanted[0] = np.inf
        return Ridge(indices, coefficients * (wanted > widest), np.minimum(wanted, widest), noise)


@dataclass(frozen=True, eq=False)
class Solution:
    """A ridge's posterior, whose covariance is `noise · whitenerᵀ whitener`."""

    regression: Regression
    ridge: Ridge
    coefficients: Vector
    whitener: Matrix
    unexplained: Vector  # the share of each prior variance that the data leave
    residual: float  # sum of squares

    @staticmethod
    def of(regression: Regression, ridge: Ridge) -> Solution | None:
        """None if rounding defeats the factorisation."""
        size, widths = len(ridge.indices), np.sqrt(ridge.variances / ridge.noise)
        system, overlaps, total = np.eye(size), np.zeros(size), 0.0
        for terms, targets in regression.blocks(ridge.indices):
            rest = targets[:, 0] - ridge.means @ terms
            terms *= widths[:, None]
            system += terms @ terms.T
            overlaps += terms @ rest
            total += rest @ rest
        if (inverse := inverse_cholesky(system)) is None:
            return None
        change = (inverse @ overlaps) @ inverse
        unexplained = np.minimum(np.einsum("ij,ij->j", inverse, inverse), 1 - 1e-12)
        residual = max(total - change @ (overlaps + change), 1e-13 * total)
        inverse *= widths
        return Solution(regression, ridge, ridge.means + widths * change, inverse, unexplained, residual)

    @property
    def freedom(self) -> float:
        """The observations, less the effective number of terms."""
        return max(len(self.regression.runs) - (1 - self.unexplained).sum(), 1e-3)

    @property
    def error(self) -> float:
        """Generalised cross-validation's mean square error. The prior has seen every row, so it is optimistic."""
        return self.residual * len(self.regression.runs) / self.freedom**2

    def estimates(self, indices: IntMatrix) -> tuple[Vector, Vector]:
        """Each coefficient's estimate without its own prior, and that estimate's variance. `indices` are the
        ridge's terms followed by newcomers."""
        ridge, size, explained = self.ridge, len(self.coefficients), 1 - self.unexplained
        cross = np.zeros((len(indices) - size, size))
        squares, overlaps = np.zeros((2, len(cross)))
        for terms, targets in self.regression.blocks(indices):
            held, new = terms[:size], terms[size:]
            cross += new @ held.T
            squares += np.vecdot(new, new)
            overlaps += new @ (targets[:, 0] - self.coefficients @ held)
        times_triangle(cross, self.whitener, transposed=True)
        left = np.maximum(squares - np.vecdot(cross, cross), 1e-12 * (squares + 1))
        estimates = np.append(ridge.means + (self.coefficients - ridge.means) / explained, overlaps / left)
        return estimates, np.append(ridge.variances * self.unexplained / explained, ridge.noise / left)


@dataclass(frozen=True)
class Averaging:
    """At most `most` terms of `allowed`, in up to `rounds` rounds or until the error is down to `goal`."""

    allowed: IndexSet
    most: int
    rounds: int
    goal: float

    def run(self, regression: Regression, ridge: Ridge, job: Job) -> Solution | None:
        """The last posterior of the rounds that begin with `ridge`; None if even that cannot be solved."""
        seeds = first_candidates(self.allowed, 8 * self.most)
        solution, prior = Solution.of(regression, ridge), None
        errors: list[float] = []
        while solution and len(errors) < self.rounds and len(seeds) > 1:
            if solution.error <= self.goal or _converged(errors) or job.out_of_time():
                break
            indices, features = self._candidates(solution, seeds, prior)
            estimates, variances = solution.estimates(indices)
            evidence = (features[1:], estimates[1:] ** 2, variances[1:])  # the constant has no prior
            prior = (prior or Prior.first(*evidence)).improved(*evidence).improved(*evidence)
            ridge = self._reweighted(solution, indices, estimates, variances, prior.shrinkage(*evidence))
            if (better := Solution.of(regression, ridge)) is None:
                break
            solution = better
            errors.append(solution.error)
        return solution

    def _candidates(self, solution: Solution, seeds: IntMatrix, prior: Prior | None) -> tuple[IntMatrix, Matrix]:
        """The terms held and the most promising newcomers, with their covariates."""
        held, coefficients = solution.ridge.indices, solution.coefficients
        floor = solution.ridge.noise / len(solution.regression.runs)
        clear = coefficients**2 > solution.ridge.variances * solution.unexplained
        sizes = coefficients**2 / floor
        priority = np.outer(np.log1p(sizes[clear]), np.log(2 + sizes[1:] @ (held[1:] > 0)))
        around = self.allowed.neighbours(held[clear], keys(held), priority, 3 * self.most)
        indices = distinct(np.concatenate([held, seeds, around]))
        features = covariates(indices, held, coefficients, floor)
        ranking = first_guess(features) if prior is None else features @ prior.slopes
        ranking[: len(held)] = np.inf
        chosen = np.sort(_top(ranking, min(3 * self.most // 2, len(held) + self.most)))
        return indices[chosen], features[chosen]

    def _reweighted(
        self, solution: Solution, indices: IntMatrix, estimates: Vector, variances: Vector, shrinkage: Shrinkage
    ) -> Ridge:
        """The next round's ridge: the terms worth keeping, with priors that give this shrinkage."""
        observations = len(solution.regression.runs)
        # MacKay's update, overshot to hasten it, and raised for the variance among the prior's components.
        ratio = solution.residual / solution.freedom / solution.ridge.noise
        scale = solution.ridge.noise * observations / solution.freedom
        noise = solution.ridge.noise * ratio**1.3 * (1 + shrinkage.variance.sum() / observations)
        noise = max(noise, 2e-3 * scale, _LEAST_NOISE)
        wanted = np.append(np.inf, variances[1:] * shrinkage.kept / shrinkage.lost)
        widest = _FLAT * np.minimum(variances, scale)
        current = np.append(solution.coefficients, np.zeros(len(indices) - len(solution.coefficients)))
        worth = np.append(np.inf, shrinkage.kept * (1 + shrinkage.kept * estimates[1:] ** 2 / variances[1:]))
        kept = np.sort(_top(worth, min(self.most, int((worth > _NEGLIGIBLE).sum()))))
        means = np.where(wanted > widest, current, 0.0)
        return Ridge(indices[kept], means[kept], np.minimum(wanted, widest)[kept], noise)


def _top(scores: Vector, count: int) -> IntVector:
    return np.argsort(-scores.astype(np.float32), kind="stable")[:count]  # near-ties keep their order


def _converged(errors: list[float]) -> bool:
    return len(errors) > 5 and min(errors[-3:]) > 0.8 * min(errors[:-3])
