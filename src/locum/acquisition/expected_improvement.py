"""Points that should beat the best design: constrained expected improvement, and the model's optimum."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import erfcx, ndtr

from locum.acquisition.availability import Ground
from locum.acquisition.coverage import MOST_POINTS, Coverage
from locum.acquisition.goal import Belief, Goal
from locum.acquisition.optimizer import highest
from locum.model import Model
from locum.numerics.arrays import Matrix, Vector
from locum.training import Job

_SPREAD = 0.05  # of the region's diagonal: the least distance between the points of a batch
_STALLED = 2e-3  # of the inputs' ranges: a point so near a run has little to teach
_DOUBT = 4.0
_HINTS = 5
_STEP = 1e-4  # of central differences: large enough to hide a Gaussian process's rounding


@dataclass(frozen=True, eq=False)
class Seeker:
    """A model, with what is wanted of it and where new points may go."""

    model: Model
    goal: Goal
    ground: Ground

    def including(self, point: Matrix) -> Seeker:
        return replace(self, ground=self.ground.including(point))

    @cached_property
    def finished(self) -> Matrix:
        """The runs that the model has learned from."""
        runs = self.model.runs
        return self.ground.made[:0] if runs is None else runs.x[np.isfinite(runs.y).any(axis=1)]

    @cached_property
    def _rivals(self) -> tuple[Matrix, Vector]:
        """The runs and the pending points that a new one must beat, best first, with their costs. Costs are
        the model's, which is not fooled by noise; whether a run met the limits is what it showed."""
        region, runs, outputs = self.ground.region, self.model.runs, self.model.outputs
        points = np.vstack([self.ground.made[:0] if runs is None else runs.x, self.ground.pending])
        y = self.model.form(points)
        predicted = self.goal.sign * y[:, outputs.index(self.goal.objective)]
        if runs is not None:
            y[: len(runs)] = runs.y
        costs = np.where(np.isfinite(self.goal.costs(y, outputs) + predicted), predicted, np.inf)
        snapped = region.coordinates(region.at(region.unit(points)))
        costs[abs(snapped - region.coordinates(points)).max(axis=1) > _SPREAD] = np.inf  # outside the region
        order = np.argsort(costs, kind="stable")
        return points[order], costs[order]

    @cached_property
    def _spreads(self) -> Vector:
        region = self.ground.region
        values = np.ma.masked_invalid(self.model.form(region.at(region.sample(128, np.random.default_rng(0)))))
        return np.maximum(values.std(axis=0).filled(1.0), 1e-12 * abs(values).max(axis=0).filled(1.0) + 1e-150)

    def _hints(self) -> Matrix:
        return self.ground.region.unit(self._rivals[0][:_HINTS])

    def _barriers(self, points: Matrix) -> Vector:
        """0 for a good point, more for one near the batch or likely to fail, and infinite if barred."""
        success, pending = self.ground.success(points), self.ground.pending
        barriers = np.where(success > self.ground.least_success, 0.0, 3 - success)
        if len(pending):
            gaps = self.ground.region.gaps(points, self._pending_tree) / len(self.ground.region.free) ** 0.5
            barriers += np.where(gaps < _SPREAD, 2 - gaps / _SPREAD, 0.0)
        return np.where((success > 0) & (self.ground.gaps(points) > self.ground.apart), barriers, np.inf)

    @cached_property
    def _pending_tree(self) -> KDTree:
        return self.ground.region.tree(self.ground.pending)

    def most_promising(self, rng: np.random.Generator) -> Matrix:
        """The greatest expected improvement times chance of meeting the limits (Schonlau et al. 1998).
        Pending points are taken to come out as predicted, which shrinks the error bars around them.

        A model that is too sure of itself asks for the same run again and again, and so never learns better.
        Its error bars are then widened, and the point kept away from the runs (after Bull 2011).
        """
        goal, region, best = self.goal, self.ground.region, self._rivals[1].min(initial=np.inf)
        before = after = None
        if len(self.ground.pending):
            known = self.finished[Job().subsample(len(self.finished), MOST_POINTS)]
            before = Coverage.of(self.model, [self.model.outputs.index(o) for o in goal.outputs], region, known, rng)
            after = before.including(self.ground.pending)

        def score(doubt: float, unit: Matrix) -> Vector:
            points = region.at(unit)
            left = np.sqrt(after.variance(points) / before.variance(points)) if before and after else 1.0
            beliefs = Belief.of(self.model, points, goal.outputs)
            beliefs = {name: replace(each, std=each.std * left * doubt) for name, each in beliefs.items()}
            logs = 3 * np.log(self.ground.success(points) + 1e-300)
            for limit in goal.limits:
                logs += beliefs[limit.output].log_chance(limit)
            if np.isfinite(best):
                aim = beliefs[goal.objective]
                lead = goal.sign * (aim.level(goal.sign * best) - aim.mean) / aim.std
                logs += np.log(aim.std) + log_improvement(lead)
            near = self.ground.gaps(points) < (_SPREAD if doubt > 1 else 0.0)
            return _ranked(logs, self._barriers(points) + 0.5 * near)

        for doubt in (1.0, _DOUBT):
            unit, value = highest(partial(score, doubt), region, self._hints(), rng)
            point = region.at(unit[None])
            if self.ground.gaps(point)[0] > _STALLED:
                break
        return point[: int(np.isfinite(value))]

    def optimum(self, rng: np.random.Generator) -> Matrix:
        """The best point by the predictions alone; or if none meets the limits, the nearest."""
        region = self.ground.region

        def score(unit: Matrix) -> Vector:
            points = region.at(unit)
            cost, excesses = self._standing(points)
            excess = np.maximum(excesses, 0.0).sum(axis=1)
            return _ranked(np.where(excess > 0, -1e6 * (1 + excess), -cost), self._barriers(points))

        unit, value = highest(score, region, self._hints(), rng)
        polished = self._polished(unit)
        # A polished point may be a hair beyond a limit, or on a run, so look on the way back too.
        way = polished + np.append(0, np.geomspace(1e-9, 1, 60))[:, None] * (unit - polished)
        return region.at(way[score(way).argmax(), None])[: int(np.isfinite(value))]

    def _standing(self, points: Matrix) -> tuple[Vector, Matrix]:
        """The cost and the excess over each limit, in units of the outputs' spreads."""
        y, spreads, place = self.model.form(points), self._spreads, self.model.outputs.index
        o = place(self.goal.objective)
        excesses = np.empty((len(points), len(self.goal.limits)))
        for k, limit in enumerate(self.goal.limits):
            excesses[:, k] = limit.excess(y[:, place(limit.output)]) / spreads[place(limit.output)]
        return self.goal.sign * (y[:, o] - self._centre) / spreads[o], np.maximum(excesses, -1e6)

    @cached_property
    def _centre(self) -> float:
        region = self.ground.region
        middle = self.model.form(region.at(np.full((1, len(region.free)), 0.5)))
        return float(np.nan_to_num(middle[0, self.model.outputs.index(self.goal.objective)]))

    def _polished(self, unit: Vector) -> Vector:
        """The local optimum over the continuous inputs, by sequential quadratic programming."""
        region = self.ground.region
        moving = np.flatnonzero(region.continuous)
        if not len(moving) or not self.model.form.differentiable:
            return unit
        steps = _STEP * np.eye(len(unit))[moving]

        def placed(values: Vector) -> Vector:
            whole = unit.copy()
            whole[moving] = values
            return whole

        def values(at: Vector) -> Vector:
            return np.column_stack(self._standing(region.at(placed(at)[None])))[0]

        def slopes(at: Vector) -> Matrix:
            ends = np.clip(np.vstack([placed(at) + steps, placed(at) - steps]), 0, 1)
            upper, lower = np.split(np.column_stack(self._standing(region.at(ends))), 2)
            return (upper - lower).T / np.subtract(*np.split(ends, 2)).sum(axis=1)

        within = {"type": "ineq", "fun": lambda at: -values(at)[1:] - 1e-11, "jac": lambda at: -slopes(at)[1:]}
        found = minimize(
            lambda at: values(at)[0],
            unit[moving],
            jac=lambda at: slopes(at)[0].copy(),
            bounds=[(0, 1)] * len(moving),
            constraints=[within] if self.goal.limits else [],
            method="SLSQP",
            options={"ftol": 1e-12, "maxiter": 40},
        )
        return placed(np.clip(found.x, 0, 1)) if np.isfinite(found.x).all() else unit


def log_improvement(lead: Vector) -> Vector:
    """log(φ(z) + zΦ(z)), which stays informative where the value itself underflows (Ament et al. 2023)."""
    near, far = np.maximum(lead, -1.0), np.clip(-lead, 1.0, 1e100)
    direct = np.log(np.exp(-(np.minimum(near, 40) ** 2) / 2) / np.sqrt(2 * np.pi) + near * ndtr(near))
    rest = np.where(far < 1e4, 1 - far * np.sqrt(np.pi / 2) * erfcx(far / np.sqrt(2)), far**-2.0)
    return np.where(lead > -1, direct, np.log(rest / np.sqrt(2 * np.pi)) - far**2 / 2)


def _ranked(scores: Vector, barriers: Vector) -> Vector:
    """Any point without a barrier goes before all with one."""
    return np.where(barriers > 0, -1e290 * barriers, np.nan_to_num(np.maximum(scores, -1e280), nan=-1e285))
