"""One Gaussian process among the many that a sample could have, and its tuning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from locum.forms import Affine, Form
from locum.numerics.arrays import Vector
from locum.techniques.gp.covariance import Covariance, Values
from locum.techniques.gp.gradients import GradientLikelihood
from locum.techniques.gp.likelihood import Likelihood
from locum.techniques.gp.trends import DEGREES, independent, polynomial
from locum.techniques.gp.tuning import Tuned, tune
from locum.training import Sample

_FEATURE_COST = 1.0  # nats: the prior odds against each, so that a tie goes to the plainer process
_TWINS = 1e-6  # of an input's half-range
_OUTLYING = 3.0  # robust standard deviations
_MOST_OUTLIERS = 0.2


@dataclass(frozen=True)
class Structure:
    """`trend` is "none", a key of `DEGREES`, or "given". Noise may be `varying`, and `robust` to outliers."""

    covariance: Covariance
    trend: str = "constant"
    varying: bool = False
    robust: bool = False

    @property
    def name(self) -> str:
        extras = ["varying noise"] * self.varying + ["outliers"] * self.robust
        return ", ".join([self.covariance.name, f"{self.trend} trend".replace("none", "no"), *extras])

    @property
    def features(self) -> int:
        """How many ways it departs from the plainest process."""
        covariance = self.covariance
        maps = covariance.warp + bool(covariance.bends) + bool(covariance.rank) + (covariance.layout != "radial")
        return maps + self.varying + self.robust

    def with_covariance(self, **changes: Any) -> Structure:
        return replace(self, covariance=replace(self.covariance, **changes))


@dataclass(frozen=True, eq=False)
class Problem:
    """A sample, and what the user has settled: hyperparameters, σ², the noise variance, the trend's basis."""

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

    def thinned(self) -> Problem:
        """Without rows that all but repeat another. Rounding hides how they differ, so they would pass for
        proof that the process varies very little."""
        both = np.column_stack([self.sample.x, self.sample.y * _TWINS / 1e-3])
        order = np.argsort(self.sample.x @ np.sqrt(np.arange(2, self.sample.x.shape[1] + 2) + 0.1), kind="stable")
        twins = abs(np.diff(both[order], axis=0)).max(axis=1) < _TWINS
        return self.take(np.sort(order[np.append(True, ~twins)]))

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
            *common, Affine(np.eye(sample.x.shape[1]), -sample.x.mean(axis=0)) if structure.varying else None
        )

    def tuned(self, structure: Structure, start: dict[str, Any], **how: Any) -> Tuned:
        likelihood = self.likelihood(structure)
        if self.known_noise is not None and "nugget" not in start:
            start = start | {"nugget": np.zeros(1)}  # σ² = 1

        def tuner(each: Likelihood, values: dict[str, Any]) -> Tuned:
            return tune(each, values, self.fixed, **how)

        tuned = tuner(likelihood, start)
        tuned = _discount_outliers(tuned, tuner) if structure.robust else tuned
        return replace(tuned, evidence=tuned.evidence - _FEATURE_COST * structure.features)


def _discount_outliers(tuned: Tuned, tuner: Callable[[Likelihood, Values], Tuned]) -> Tuned:
    """Give each run that the others cannot explain a noise variance that does (as in relevance pursuit,
    Ament et al. 2024), and tune again. Each such run costs the evidence the log odds of naming it."""
    usual, rows = tuned.likelihood.noise, len(tuned.likelihood.x)
    for _ in range(5):
        likelihood, values = tuned.likelihood, tuned.values
        if (solved := likelihood.solve(values)) is None:
            break
        misses, variances = solved.regression.leave_out(np.arange(rows))
        squares = (misses**2 / solved.variance).mean(axis=1)
        unit = likelihood.diagonal(values) / likelihood.noise
        ordinary = np.maximum(variances - unit * (likelihood.noise - usual), unit * usual)
        scores = squares / ordinary
        limit = max(_OUTLYING**2 * np.median(scores) / 0.455, np.quantile(scores, 1 - _MOST_OUTLIERS))
        noise = usual + np.where(scores > limit, squares / np.maximum(unit, 1e-300), 0.0)
        if np.allclose(noise, likelihood.noise, rtol=0.5):
            break
        tuned = tuner(replace(likelihood, noise=noise), values)
    count = int((tuned.likelihood.noise > usual).sum())
    cost = count * (np.log(rows / max(count, 1)) + 3.0)
    return replace(tuned, evidence=tuned.evidence - cost, freedom=tuned.freedom + count)
