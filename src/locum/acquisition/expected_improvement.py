"""Points that should beat the best design so far."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import erfcx, ndtr

from locum.acquisition.goal import Goal
from locum.acquisition.optimizer import BATCH_SPACING, maximize
from locum.acquisition.optimum import HINTS, incumbents, predicted_optimum
from locum.acquisition.rule import AcquisitionRule, Request
from locum.model.posterior import ModelPosterior
from locum.numerics.arrays import Matrix, Vector

# These constants are empirical.
_STALLED = 2e-3  # of the inputs' ranges: a point so near a run has little to teach
_INFLATION = 4.0  # of the error bars, once the search has stalled
_LAST_SHARE = 0.15  # of a study's runs, in which each batch begins with the model's optimum


class ExpectedImprovement(AcquisitionRule):
    """The expected improvement times the probability of meeting the limits (Schonlau, Welch and Jones 1998).

    Pending points are taken to come out as predicted, which shrinks the error bars around them (the kriging believer
    of Ginsbourger, Le Riche and Carraro 2010). An overconfident model asks for nearly the same run again and again.
    Its error bars are then inflated, and the point is kept away from the runs (after Bull 2011).
    """

    needs_global_accuracy = False
    runs_per_input = 20
    batch_share = 0.15 / 8

    def check(self, goal: Goal) -> None:
        goal.only_objective()

    def propose(self, request: Request) -> Matrix:
        posterior, rest = ModelPosterior(request.model, request.goal.outputs), request
        all_runs = len(request.space.taken) + request.runs_left
        if request.runs_left - request.count < max(2, _LAST_SHARE * all_runs):
            rest = rest.with_pending(predicted_optimum(rest))
        while rest.count and len(point := _most_promising(rest, posterior)):
            rest = rest.with_pending(point)
        return rest.space.pending[len(request.space.pending) :]


def _most_promising(request: Request, posterior: ModelPosterior) -> Matrix:
    space, goal, objective = request.space, request.goal, request.goal.only_objective()
    best_points, best_values = incumbents(request)
    best = best_values.min(initial=np.inf)
    with_pending = posterior.process.given(space.pending) if len(space.pending) else None

    def log_acquisition(inflation: float, points: Matrix) -> Vector:
        shrinkage = np.sqrt(with_pending.variance(points) / posterior.process.variance(points)) if with_pending else 1.0
        outputs = posterior.marginals(points)
        outputs = {name: replace(each, std=each.std * shrinkage * inflation) for name, each in outputs.items()}
        logs = 3 * np.log(space.success_probability(points) + 1e-300)
        for limit in goal.limits:
            logs += outputs[limit.output].log_probability(limit.low, limit.high)
        if np.isfinite(best):  # until some run is feasible, only feasibility counts
            aim = outputs[objective.output]
            logs += np.log(aim.std) + log_improvement(objective.sign * aim.z_score(objective.sign * best))
        return logs

    point = maximize(partial(log_acquisition, 1.0), space, request.rng, best_points[:HINTS])
    if len(point) and space.distance_to_runs(point)[0] <= _STALLED:
        point = maximize(partial(log_acquisition, _INFLATION), space, request.rng, best_points[:HINTS], BATCH_SPACING)
    return point


def log_improvement(z: Vector) -> Vector:
    """log(φ(z) + zΦ(z)), which stays informative where the value itself underflows (Ament et al. 2023)."""
    near, far = np.maximum(z, -1.0), np.clip(-z, 1.0, 1e100)
    direct = np.log(np.exp(-(np.minimum(near, 40) ** 2) / 2) / np.sqrt(2 * np.pi) + near * ndtr(near))
    rest = np.where(far < 1e4, 1 - far * np.sqrt(np.pi / 2) * erfcx(far / np.sqrt(2)), far**-2.0)
    return np.where(z > -1, direct, np.log(rest / np.sqrt(2 * np.pi)) - far**2 / 2)
