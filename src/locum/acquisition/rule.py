"""The next points for a model: one routine behind `suggest` and `adapt`."""

import numpy as np

from locum.acquisition.availability import Ground, extend_hypercube
from locum.acquisition.expected_improvement import Seeker
from locum.acquisition.goal import Goal
from locum.acquisition.integrated_variance import refining_points
from locum.model import Model
from locum.numerics.arrays import Matrix
from locum.numerics.threads import one_core


def next_points(
    model: Model, ground: Ground, goal: Goal, count: int, rng: np.random.Generator, optima: int = 0
) -> Matrix:
    """`count` encoded points, or as many as are left. With an objective, the first `optima` of them are the
    model's optimum and its runners-up."""
    with one_core(), np.errstate(all="ignore"):  # the same points on any number of cores
        if goal.objective is None:
            if model.recipe.method.name == "sparse_pce":  # regression wants the inputs' own distribution
                return extend_hypercube(ground, count, rng)
            return refining_points(model, ground, count, goal.limits, rng)
        seeker = Seeker(model, goal, ground)
        for position in range(count):
            point = seeker.optimum(rng) if position < optima else seeker.most_promising(rng)
            if not len(point):
                break
            seeker = seeker.including(point)
        return seeker.ground.pending[len(ground.pending) :]
