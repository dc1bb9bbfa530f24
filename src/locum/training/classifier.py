"""Telling two kinds of points apart: kernel logistic regression, tuned by approximate leave-one-out."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from locum.forms import Affine, Form, Kernel, KernelSum, chain, stack
from locum.forms.elementwise import elementwise
from locum.forms.kernels import GAUSSIAN
from locum.numerics.arrays import Mask, Matrix, Vector

_CENTRES = 100
_WIDTHS = (2.0, 0.7, 0.25)  # of the kernel, over the points' spread
_PRIORS = (1.0, 30.0, 1e3, 3e4)  # variances of the log odds


@dataclass(frozen=True, eq=False)
class _Trial:
    loss: float
    log_odds: Form


def log_odds(z: Matrix, marked: Mask, random: np.random.Generator) -> Form:
    """The log odds that a point in [−1, 1] is marked. A second round stretches the inputs that mattered."""
    rare = np.where(marked, 1 / marked.sum(), 1 / (~marked).sum())
    centres = z[random.choice(len(z), min(len(z), _CENTRES), replace=False, p=rare / rare.sum())]
    first = _best(z, marked, centres, np.ones(z.shape[1]))
    relevance = np.sqrt((first.log_odds.jacobian(z)[1][:, 0] ** 2).mean(axis=0)) + 1e-12
    second = _best(z, marked, centres, relevance / relevance.max())
    return min(first, second, key=lambda trial: trial.loss).log_odds


def logistic(features: Matrix, marked: Mask, prior: float, start: Vector | None = None) -> tuple[Vector, float]:
    """The most probable coefficients under a normal prior, by damped Newton steps; and the log loss of
    leaving each row out, to one more step (Rahnama Rad and Maleki 2020)."""
    sign = np.where(marked, 1.0, -1.0)
    weights = np.zeros(features.shape[1]) if start is None else start

    def cost(trial: Vector) -> float:
        return np.logaddexp(0, -sign * (features @ trial)).sum() + trial @ trial / (2 * prior)

    for _ in range(30):
        p = expit(features @ weights)
        curvature = p * (1 - p)
        rooted = features * np.sqrt(curvature)[:, None]
        factor = cho_factor(rooted.T @ rooted + np.eye(len(weights)) / prior)
        slope = features.T @ (marked - p) - weights / prior
        step = cho_solve(factor, slope)
        if step @ slope < 1e-2:
            break
        now = cost(weights)
        while cost(weights + step) > now and abs(step).max() > 1e-12:
            step /= 2
        weights = weights + step
    variance = (features * cho_solve(factor, features.T).T).sum(axis=1)
    unseen = features @ weights - (marked - p) * variance / np.maximum(1 - curvature * variance, 1e-6)
    return weights, float(np.logaddexp(0, -sign * unseen).sum())


def _best(z: Matrix, marked: Mask, centres: Matrix, stretch: Vector) -> _Trial:
    d = z.shape[1]
    linear = Affine(np.eye(d + 1, d) * stretch / np.linalg.norm(stretch), np.eye(d + 1)[d])
    spread = np.linalg.norm(z.std(axis=0) * stretch)
    trials = []
    for width in _WIDTHS:
        shrink = elementwise(d, scale=stretch / (width * spread))
        kernels = chain(shrink, KernelSum(Kernel.radial(d, GAUSSIAN), shrink(centres).T))
        values, vectors = np.linalg.eigh(kernels(centres))
        kept = values > 1e-6 * values[-1]
        whitener = vectors[:, kept] / np.sqrt(values[kept])  # Nyström's features
        features, weights = np.hstack([linear(z), kernels(z) @ whitener]), None
        for prior in _PRIORS:
            weights, loss = logistic(features, marked, prior, weights)
            row = np.concatenate([weights[: d + 1], whitener @ weights[d + 1 :]])
            trials.append(_Trial(loss, chain(stack([linear, kernels]), Affine(row[None], np.zeros(1)))))
            if prior > _PRIORS[0] and loss > trials[-2].loss:
                break
        best = min(trials, key=lambda trial: trial.loss)
        if ((best.log_odds(z)[:, 0] > 0) == marked).all():
            break  # once the kinds are parted, leave-one-out would favour ever more winding boundaries
    return best
