"""The most probable hyperparameters of one covariance, by damped Newton steps on the average information."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from locum.numerics.arrays import Mask, Matrix, Vector
from locum.numerics.newton import DampedNewton, Step
from locum.techniques.gp.covariance import Values
from locum.techniques.gp.likelihood import Likelihood, Solved

_JR_POWER = 0.2
_JR_STRENGTH = 0.1  # of the published rate, which holds back fine detail; empirical


@dataclass(frozen=True, eq=False)
class Tuned:
    """The most probable hyperparameters. `evidence` is the log marginal likelihood, with the hyperparameters
    integrated out by Laplace's approximation."""

    likelihood: Likelihood
    values: Values
    evidence: float
    freedom: float  # how many hyperparameters the data decided
    noise_share: float  # the typical noise variance, in units of the outputs' variance
    converged: bool


class _Prior:
    """Normal priors, and for the inverse length scales β the jointly robust one, `T^0.2 · exp(−b·T)` with
    T ∝ Σβ (Gu 2019). It keeps them from all vanishing or all diverging, yet lets any one vanish."""

    def __init__(self, likelihood: Likelihood) -> None:
        blocks = likelihood.blocks.values()
        table = np.repeat([block[1:] for block in blocks], [block.size for block in blocks], axis=0)
        self.start, self.mean, spread, self.low, self.high, self.step = table.T
        self.precision = spread**-2.0
        self.scales = likelihood.places["scales"]
        rows, inputs = len(likelihood.x), len(set(likelihood.covariance.sources))
        self.rate = 2.0 * rows ** (-2 / inputs) * (_JR_POWER + inputs) * _JR_STRENGTH

    def value(self, theta: Vector) -> float:
        total = np.exp(theta[self.scales]).sum()
        normal = 0.5 * self.precision @ (theta - self.mean) ** 2
        return float(normal + self.rate * total - _JR_POWER * np.log(total))

    def derivatives(self, theta: Vector) -> tuple[Vector, Vector]:
        gradient, curvature = self.precision * (theta - self.mean), self.precision.copy()
        beta = np.exp(theta[self.scales])
        gradient[self.scales] += beta * (self.rate - _JR_POWER / beta.sum())
        curvature[self.scales] += beta * self.rate
        return gradient, curvature


class _Point(NamedTuple):
    """Hyperparameters with their negative log posterior, and what the solved system says of them."""

    theta: Vector
    value: float
    variance: Vector
    coefficients: Matrix


class _Descent:
    """Holds one factorised system at a time, since that may fill the memory."""

    def __init__(self, likelihood: Likelihood, free: Mask, prior: _Prior) -> None:
        self.likelihood, self.free, self.prior = likelihood, free, prior
        self.solved: Solved | None = None
        self.information = np.zeros((len(free), len(free)))
        self.newton = DampedNewton(1.0, restart=1.0, relax=0.4, tries=5)

    def values(self, theta: Vector) -> Values:
        return {name: theta[place] for name, place in self.likelihood.places.items()}

    def visit(self, theta: Vector) -> _Point | None:
        self.solved = None
        self.solved = solved = self.likelihood.solve(self.values(theta))
        if solved is None or not np.isfinite(solved.value):
            return None
        return _Point(theta, solved.value + self.prior.value(theta), solved.variance, solved.coefficients)

    def first(self, theta: Vector) -> _Point | None:
        """The starting point, with the nugget raised until the matrix has a Cholesky factor."""
        (nugget,) = self.likelihood.places["nugget"]
        while (point := self.visit(theta)) is None and theta[nugget] < 50:
            theta[nugget] = max(theta[nugget], np.log(self.likelihood.jitter)) + 2.0
        return point

    def step(self, point: _Point, least_gain: float) -> tuple[_Point, float] | None:
        """A better point than the one last visited, and the gain expected of it; None if there is none."""
        assert self.solved is not None
        prior, theta = self.prior, point.theta
        gradient, self.information = self.likelihood.derivatives(self.values(theta), self.solved)
        prior_gradient, curvature = prior.derivatives(theta)
        gradient += prior_gradient
        at_bound = ((theta <= prior.low) & (gradient > 0)) | ((theta >= prior.high) & (gradient < 0))

        def propose(damping: float) -> Step[_Point] | None:
            move = _newton_step(gradient, self.information, curvature, prior.step, damping, self.free & ~at_bound)
            if not (expected := -gradient @ move) > least_gain:
                return None
            reached = self.visit(np.clip(theta + move, prior.low, prior.high))
            return Step(reached, reached.value, expected) if reached else Step(point, np.inf)

        step = self.newton.step(point.value, propose)
        return step and (step.point, step.predicted)


def tune(
    likelihood: Likelihood,
    start: dict[str, Any],
    fixed: Values,
    *,
    tolerance: float = 0.1,
    most_steps: int = 25,
    rival: float = -np.inf,
    stop: Callable[[], bool] = lambda: False,
) -> Tuned:
    """Descend from `start` until a step gains under `tolerance` nats, or plainly cannot reach the evidence
    `rival`. Blocks that `start` lacks begin at their defaults."""
    prior = _Prior(likelihood)
    theta, free = prior.start.copy(), np.ones(len(prior.start), bool)
    for name, place in likelihood.places.items():
        if name in fixed:
            theta[place], free[place] = fixed[name], False
        elif name in start and np.shape(start[name]) == place.shape:
            theta[place] = np.clip(start[name], prior.low[place], prior.high[place])
    descent = _Descent(likelihood, free, prior)
    if (point := descent.first(theta)) is None:
        return Tuned(likelihood, descent.values(theta), -np.inf, 0.0, 0.0, False)
    steps, slow, converged = 0, 0, not free.any()
    while steps < most_steps and not converged and not (steps and stop()):
        steps += 1
        if (taken := descent.step(point, 0.3 * tolerance)) is None:
            converged = True
            break
        gain, (point, expected) = point.value - taken[0].value, taken
        slow = slow + 1 if gain < tolerance else 0
        converged = slow >= 2 or (slow == 1 and expected < 2 * tolerance)
        if steps >= 3 and 8 * max(gain, 0.5 * expected) < rival + point.value + _trend_cost(point.coefficients):
            break
    occam, freedom = _occam(descent.information, prior, free)
    values = descent.values(point.theta)
    noise = float(np.median(likelihood.diagonal(values)) * point.variance.mean())
    evidence = -point.value - occam - _trend_cost(point.coefficients)
    return Tuned(likelihood, values, evidence, freedom, noise, bool(converged))


def _trend_cost(coefficients: Matrix) -> float:
    """The evidence that the trend's slopes cost under a normal prior. REML's flat prior would favour any term."""
    slopes = coefficients[:, 1:]
    return 0.5 * slopes.size * (np.log(2 * np.pi * max(np.mean(slopes**2), 1.0)) + 1) if slopes.size else 0.0


def _newton_step(
    gradient: Vector, information: Matrix, curvature: Vector, longest: Vector, damping: float, moving: Mask
) -> Vector:
    """The step in the `moving` entries. Where the data say little, the damping limits it to about `longest`."""
    own = np.maximum(information.diagonal(), 0.0)
    diagonal = curvature + damping * abs(gradient) / longest + max(damping - 1.0, 0.0) * 0.1 * own + 1e-6 * own
    move = np.zeros(len(gradient))
    system = (information + np.diag(diagonal))[moving][:, moving]
    move[moving] = np.linalg.solve(system, -gradient[moving])
    return move / max(1.0, (abs(move) / longest).max() / 1.5)


def _occam(information: Matrix, prior: _Prior, free: Mask) -> tuple[float, float]:
    """The Occam factor, which is the log of the prior's volume over the posterior's, and the number of
    well-determined directions (MacKay 1992)."""
    spread = prior.precision[free] ** -0.5
    scaled = np.nan_to_num(information[free][:, free] * np.outer(spread, spread))
    gains = np.maximum(np.linalg.eigvalsh(scaled), 0.0)
    return float(0.5 * np.log1p(gains).sum()), float((gains / (1 + gains)).sum())
