"""The structure of a Gaussian process (its covariance, trend and noise model), and its tuning on a sample."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from locum.forms import Affine, Form
from locum.numerics.arrays import Vector, rounded
from locum.numerics.threads import blas_for
from locum.techniques.gp.covariance import Covariance, Values
from locum.techniques.gp.gradients import GradientLikelihood
from locum.techniques.gp.likelihood import Likelihood
from locum.techniques.gp.trends import DEGREES, independent, polynomial
from locum.techniques.gp.tuning import Tuned, tune
from locum.training import Sample

_COMPLEXITY_COST = 1.0  # nats: the prior odds against each addition, so that a tie goes to the plainer process
_NEAR_REPEAT = 1e-6  # of an input's half-range
_OUTLYING = 3.0  # robust standard deviations
_MOST_OUTLIERS = 0.2  # of the rows
_CHI_SQUARE_MEDIAN = 0.455


@dataclass(frozen=True)
class Structure:
    """`trend` is "none", a key of `DEGREES`, or "given". A `robust` likelihood discounts outliers."""

    covariance: Covariance
    trend: str = "constant"
    heteroscedastic: bool = False
    robust: bool = False

    @property
    def name(self) -> str:
        extras = ["varying noise"] * self.heteroscedastic + ["outliers"] * self.robust
        return ", ".join([self.covariance.name, f"{self.trend} trend".replace("none", "no"), *extras])

    @property
    def complexity(self) -> int:
        """How many ways it departs from the plainest process."""
        covariance = self.covariance
        maps = covariance.warp + bool(covariance.sines) + bool(covariance.rank) + (covariance.layout != "radial")
        return maps + self.heteroscedastic + self.robust

    def with_covariance(self, **changes: Any) -> Structure:
        return replace(self, covariance=replace(self.covariance, **changes))


@dataclass(frozen=True, eq=False)
class Problem:
    """A sample, and what the user has fixed: hyperparameters, σ², the noise variance, the trend's basis."""

    sample: Sample
    fixed: Values = field(default_factory=dict)
    variance: float | None = None
    known_noise: Vector | None = None
    basis: Form | None = None

    def take(self, rows: np.ndarray) -> Problem:
        if len(rows) == len(self.sample):
            return self
        noise = None if self.known_noise is None else self.known_noise[rows]
        return replace(self, sample=self.sample.take(rows), known_noise=noise)

    def rounded(self) -> Problem:
        """With its numbers to nine digits, far beyond the six or seven that a Gaussian process can resolve."""
        sample = self.sample
        weights, gradients, noise = (
            None if each is None else rounded(each, relative=True)
            for each in (sample.weights, sample.gradients, self.known_noise)
        )
        sample = replace(sample, x=rounded(sample.x), y=rounded(sample.y), weights=weights, gradients=gradients)
        return replace(self, sample=sample, known_noise=noise)

    def without_near_repeats(self) -> Problem:
        """Without rows that all but repeat another. Rounding hides how they differ, so they would pass for
        proof that the process varies very little."""
        both = np.column_stack([self.sample.x, self.sample.y * _NEAR_REPEAT / 1e-3])
        order = np.argsort(self.sample.x @ np.sqrt(np.arange(2, self.sample.x.shape[1] + 2) + 0.1), kind="stable")
        repeats = abs(np.diff(both[order], axis=0)).max(axis=1) < _NEAR_REPEAT
        return self.take(np.sort(order[np.append(True, ~repeats)]))

    def likelihood(self, structure: Structure) -> Likelihood:
        sample = self.sample
        noise = np.ones(len(sample)) if self.known_noise is None else self.known_noise
        noise = noise if sample.weights is None else noise / sample.weights
        trend = None
        if structure.trend in DEGREES:
            trend = polynomial(sample.x, DEGREES[structure.trend])
        elif structure.trend == "given" and self.basis:
            trend = independent(self.basis, sample.x)
        common = (structure.covariance, sample.x, sample.y, trend, noise, self.known_noise is not None, self.variance)
        if sample.gradients is not None:
            return GradientLikelihood(*common, gradients=sample.gradients)
        return Likelihood(
            *common, Affine(np.eye(sample.x.shape[1]), -sample.x.mean(axis=0)) if structure.heteroscedastic else None
        )

    def tuned(self, structure: Structure, start: dict[str, Any], **limits: Any) -> Tuned:
        """The most probable hyperparameters of a structure. `limits` are passed to `tune`."""
        likelihood = self.likelihood(structure)
        if self.known_noise is not None and "nugget" not in start:
            start = start | {"nugget": np.zeros(1)}  # σ² = 1

        def tuner(each: Likelihood, values: dict[str, Any]) -> Tuned:
            return tune(each, values, self.fixed, **limits)

        with blas_for(len(self.sample)):
            tuned = tuner(likelihood, start)
            tuned = _discount_outliers(tuned, tuner) if structure.robust else tuned
        return replace(tuned, evidence=tuned.evidence - _COMPLEXITY_COST * structure.complexity)


def _discount_outliers(tuned: Tuned, tuner: Callable[[Likelihood, Values], Tuned]) -> Tuned:
    """Give each run that the others cannot explain a noise variance that does (as in relevance pursuit,
    Ament et al. 2024), and tune again. Each such run costs the evidence the log odds of naming it."""
    usual, rows = tuned.likelihood.noise, len(tuned.likelihood.x)
    for _ in range(5):
        likelihood, values = tuned.likelihood, tuned.values
        if (solved := likelihood.solve(values)) is None:
            break
        residuals, variances = solved.regression.leave_out(np.arange(rows))
        squares = (residuals**2 / solved.variance).mean(axis=1)
        unit = likelihood.diagonal(values) / likelihood.noise
        ordinary = np.maximum(variances - unit * (likelihood.noise - usual), unit * usual)
        scores = squares / ordinary
        limit = max(_OUTLYING**2 * np.median(scores) / _CHI_SQUARE_MEDIAN, np.quantile(scores, 1 - _MOST_OUTLIERS))
        noise = usual + np.where(scores > limit, squares / np.maximum(unit, 1e-300), 0.0)
        if np.allclose(noise, likelihood.noise, rtol=0.5):
            break
        tuned = tuner(replace(likelihood, noise=noise), values)
    count = int((tuned.likelihood.noise > usual).sum())
    cost = count * (np.log(rows / max(count, 1)) + 3.0)
    return replace(tuned, evidence=tuned.evidence - cost, freedom=tuned.freedom + count)
