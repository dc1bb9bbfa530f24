"""The model's own optimum within the limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize

from locum.acquisition.goal import Goal
from locum.acquisition.optimizer import BATCH_SPACING, maximize, ranking
from locum.acquisition.rule import AcquisitionRule, Request
from locum.numerics.arrays import Matrix, Vector

HINTS = 5  # how many of the best runs a search looks around

_STEP = 1e-4  # of central differences: large enough to hide a Gaussian process's rounding errors


class ModelOptimum(AcquisitionRule):
    """The best point by the predictions alone, and then distinct runners-up.

    If no point meets the limits, the points are those that come nearest.
    """

    needs_global_accuracy = False

    def check(self, goal: Goal) -> None:
        goal.only_objective()

    def propose(self, request: Request) -> Matrix:
        rest = request
        while rest.count and len(point := predicted_optimum(rest)):
            rest = rest.with_pending(point)
        return rest.space.pending[len(request.space.pending) :]


def incumbents(request: Request) -> tuple[Matrix, Vector]:
    """The runs and pending points that a new one must beat, best first, with their signed objectives.

    The objectives are the model's, which smooths noise. Whether a run met the limits is what it really gave. An
    infeasible point, or one outside the region, has an infinite objective.
    """
    model, region, objective = request.model, request.space.region, request.goal.only_objective()
    runs = model.runs
    points = request.space.pending if runs is None else np.vstack([runs.x, request.space.pending])
    y = model.form(points)
    values = objective.sign * y[:, model.outputs.index(objective.output)]
    if runs is not None:
        y[: len(runs)] = runs.y
    on_region = region.coordinates(region.unrounded(region.to_unit(points)))
    inside = abs(on_region - region.coordinates(points)).max(axis=1) <= BATCH_SPACING
    for each in region.dependents:
        inside &= abs(points[:, each.position] - points[:, each.position].clip(each.low, each.high)) <= each.slack
    values = np.where(inside & request.goal.feasible(y, model.outputs) & np.isfinite(values), values, np.inf)
    order = np.argsort(values, kind="stable")
    return points[order], values[order]


def predicted_optimum(request: Request) -> Matrix:
    """One row, from a global search and then a local one; or no row if the space has no new point."""
    problem, space = _Problem(request), request.space
    found = maximize(problem.score, space, request.rng, incumbents(request)[0][:HINTS])
    if not len(found):
        return found
    start = space.region.to_unit(found)[0]
    polished = problem.polished(start)
    # The polished point may be just beyond a limit, or on a run, so the way back to the start is searched too.
    way_back = space.region.from_unit(polished + np.append(0, np.geomspace(1e-9, 1, 60))[:, None] * (start - polished))
    candidates = np.vstack([way_back, found])
    return candidates[ranking(problem.score, space, candidates).argmax(), None]


@dataclass(frozen=True, eq=False)
class _Problem:
    """The objective and the constraints, each in units of its standard deviation over the region."""

    request: Request

    def score(self, points: Matrix) -> Vector:
        """Minus the objective; or for a point that breaks a limit, far less."""
        values = self._values(points)
        violation = np.maximum(values[:, 1 : 1 + len(self.request.goal.limits)], 0.0).sum(axis=1)
        return np.where(violation > 0, -1e6 * (1 + violation), -values[:, 0])

    def polished(self, start: Vector) -> Vector:
        """The local optimum over the continuous inputs in the unit cube, by sequential quadratic programming."""
        region = self.request.space.region
        moving = np.flatnonzero(region.continuous)
        if not len(moving) or not self.request.model.form.differentiable:
            return start
        steps = _STEP * np.eye(len(start))[moving]

        def unit(at: Vector) -> Vector:
            whole = start.copy()
            whole[moving] = at
            return whole

        def values(at: Vector) -> Vector:
            return self._values(region.unrounded(unit(at)[None]))[0]

        def slopes(at: Vector) -> Matrix:
            ends = np.clip(np.vstack([unit(at) + steps, unit(at) - steps]), 0, 1)
            upper, lower = np.split(self._values(region.unrounded(ends)), 2)
            return (upper - lower).T / np.subtract(*np.split(ends, 2)).sum(axis=1)

        constraints = {"type": "ineq", "fun": lambda at: -values(at)[1:] - 1e-11, "jac": lambda at: -slopes(at)[1:]}
        found = minimize(
            lambda at: values(at)[0],
            start[moving],
            jac=lambda at: slopes(at)[0].copy(),
            bounds=[(0, 1)] * len(moving),
            constraints=[constraints] if self.request.goal.limits or region.dependents else [],
            method="SLSQP",
            options={"ftol": 1e-12, "maxiter": 40},
        )
        return unit(np.clip(found.x, 0, 1)) if np.isfinite(found.x).all() else start

    def _values(self, points: Matrix) -> Matrix:
        """Columns: the objective to minimise, each limit's violation, and each dependent input's."""
        model, goal, (centres, spreads) = self.request.model, self.request.goal, self._scales
        y, objective = model.form(points), goal.only_objective()
        o = model.outputs.index(objective.output)
        violations = []
        for limit in goal.limits:
            k = model.outputs.index(limit.output)
            violations.append(limit.violation(y[:, k]) / spreads[k])
        for each in self.request.space.region.dependents:
            x, width = points[:, each.position], each.high - each.low
            violations.append(np.maximum(each.low - x, x - each.high) / (width if np.isfinite(width) else 1.0))
        scaled = objective.sign * (y[:, o] - centres[o]) / spreads[o]
        return np.column_stack([scaled, *(np.maximum(each, -1e6) for each in violations)])

    @cached_property
    def _scales(self) -> tuple[Vector, Vector]:
        y: Any = np.ma.masked_invalid(self.request.model.form(self.request.space.region.probes(128)))
        least = 1e-12 * abs(y).max(axis=0).filled(1.0) + 1e-150
        return y.mean(axis=0).filled(0.0), np.maximum(y.std(axis=0).filled(1.0), least)
