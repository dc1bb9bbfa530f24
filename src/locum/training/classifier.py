"""Binary classification by kernel logistic regression on Nyström features, tuned by approximate leave-one-out."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from locum.forms import Affine, Form, chain, stack
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.numerics.leave_out import leave_one_out
from locum.numerics.newton import DampedNewton, Step
from locum.training.features import input_relevance, nystrom

_CENTRES = 100
_WIDTHS = (2.0, 0.7, 0.25)  # of the kernel, over the points' spread
_PRIORS = (1.0, 30.0, 1e3, 3e4)  # variances of the log odds


@dataclass(frozen=True, eq=False)
class _Classifier:
    loss: float
    log_odds: Form


def log_odds(z: Matrix, marked: Mask, random: np.random.Generator) -> Form:
    """The log odds that a point in [−1, 1] is marked. A second fit scales each input by its relevance in the first."""
    rare = np.where(marked, 1 / marked.sum(), 1 / (~marked).sum())
    centres = z[random.choice(len(z), min(len(z), _CENTRES), replace=False, p=rare / rare.sum())]
    first = _tuned(z, marked, centres, np.ones(z.shape[1]))
    relevance = input_relevance(first.log_odds, z) + 1e-12
    second = _tuned(z, marked, centres, relevance / relevance.max())
    return min(first, second, key=lambda each: each.loss).log_odds


def logistic(features: Matrix, marked: Mask, prior: float, start: Vector | None = None) -> tuple[Vector, float]:
    """The most probable coefficients of a logistic regression, under a normal prior of variance `prior`; and its
    approximate leave-one-out log loss (Rahnama Rad and Maleki 2020)."""
    sign = np.where(marked, 1.0, -1.0)

    def shortened(origin: Vector, move: Vector, damping: float) -> Step[Vector]:
        trial = origin + move / damping
        return Step(trial, np.logaddexp(0, -sign * (features @ trial)).sum() + trial @ trial / (2 * prior))

    weights = np.zeros(features.shape[1]) if start is None else start
    cost = shortened(weights, 0 * weights, 1.0).cost
    newton = DampedNewton(1.0, least=1.0, relax=0.0, stiffen=2.0, tries=50)  # a full step, halved until it gains
    for _ in range(30):
        p = expit(features @ weights)
        curvature = p * (1 - p)
        rooted = features * np.sqrt(curvature)[:, None]
        factor = cho_factor(rooted.T @ rooted + np.eye(len(weights)) / prior)
        gradient = features.T @ (marked - p) - weights / prior
        move = cho_solve(factor, gradient)
        if move @ gradient < 1e-2 or (step := newton.step(cost, partial(shortened, weights, move))) is None:
            break
        weights, cost, _ = step
    variance = (features * cho_solve(factor, features.T).T).sum(axis=1)
    held_out = features @ weights - variance * leave_one_out(marked - p, curvature * variance, floor=1e-6)
    return weights, float(np.logaddexp(0, -sign * held_out).sum())


def _tuned(z: Matrix, marked: Mask, centres: Matrix, relevance: Vector) -> _Classifier:
    """The classifier with the best kernel width and prior, searched from the smoothest on."""
    d = z.shape[1]
    linear = Affine(np.eye(d + 1, d) * relevance / np.linalg.norm(relevance), np.eye(d + 1)[d])
    spread = np.linalg.norm(z.std(axis=0) * relevance)
    tried = []
    for width in _WIDTHS:
        kernels, whitener = nystrom(centres, relevance / (width * spread), least=1e-6)
        features, weights = np.hstack([linear(z), kernels(z) @ whitener]), None
        for prior in _PRIORS:
            weights, loss = logistic(features, marked, prior, weights)
            row = np.concatenate([weights[: d + 1], whitener @ weights[d + 1 :]])
            tried.append(_Classifier(loss, chain(stack([linear, kernels]), Affine(row[None], np.zeros(1)))))
            if prior > _PRIORS[0] and loss > tried[-2].loss:
                break
        best = min(tried, key=lambda each: each.loss)
        if ((best.log_odds(z)[:, 0] > 0) == marked).all():
            break  # once the classes are separated, leave-one-out would favour ever more winding boundaries
    return best
