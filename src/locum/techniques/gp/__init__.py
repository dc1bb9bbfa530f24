"""Gaussian-process regression, or kriging."""

from dataclasses import dataclass, replace

import numpy as np

from locum.forms import Products
from locum.techniques.gp.conditioning import condition
from locum.techniques.gp.covariance import Covariance
from locum.techniques.gp.likelihood import Likelihood
from locum.techniques.gp.tuning import tune
from locum.training import Fit, Job, Request, Sample, Technique


@dataclass(frozen=True, kw_only=True)
class GP(Technique):
    """Gaussian-process regression."""

    kernel: str = "auto"

    name = "gp"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.EXACT, Request.JOINT})

    def fit(self, sample: Sample, job: Job) -> Fit:
        n, d = sample.x.shape
        covariance = Covariance(
            tuple(c.source for c in sample.columns),
            tuple(c.level is None for c in sample.columns),
            "matern52" if self.kernel == "auto" else self.kernel,
        )
        trend = Products.of(np.zeros((d, 1)), np.ones((d, 1)), np.zeros((1, d), int))
        known = sample.noise_variance is not None
        noise = sample.noise_variance.mean(axis=1) if sample.noise_variance is not None else np.ones(n)
        noise = noise if sample.weights is None else noise / sample.weights
        likelihood = Likelihood(covariance, sample.x, sample.y, trend, noise, known)
        tuned = tune(
            likelihood, job.start, {"nugget": np.array([-39.0])} if job.exact else {}, stop=job.out_of_time
        )
        fit = condition(likelihood, tuned.values, job.held_out)
        return replace(fit, evidence=tuned.evidence, state=tuned.values)
