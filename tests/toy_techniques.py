"""Techniques so plain that the tests of what surrounds a technique can work out their answers."""

from dataclasses import dataclass, field

import numpy as np

import locum
from locum.forms import Affine
from locum.training import Fit, Request


@dataclass(frozen=True, kw_only=True)
class Plane(locum.Technique):
    """Weighted least squares. `calls` collects each fit's sample and job."""

    calls: list = field(default_factory=list)

    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.GRADIENTS, Request.MONOTONE})
    tries_transforms = False

    def fit(self, sample, job):
        self.calls.append((sample, job))
        roots = np.ones((len(sample), 1)) if sample.weights is None else np.sqrt(sample.weights)[:, None]
        basis = np.column_stack([sample.x, np.ones(len(sample))])
        solution = np.linalg.lstsq(basis * roots, sample.y * roots)[0]
        return Fit(form=Affine(solution[:-1].T, solution[-1]), state={"rows": len(sample)})


def uniform(rows, inputs, seed=0):
    return np.random.default_rng(seed).random((rows, inputs))


def slope(x):
    return 1 + x @ np.arange(1, x.shape[1] + 1)
