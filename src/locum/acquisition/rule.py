"""What the study loop and `suggest` need from an acquisition rule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from locum.acquisition.goal import Goal
from locum.acquisition.search_space import SearchSpace
from locum.errors import LocumError
from locum.model import Model
from locum.numerics.arrays import Matrix
from locum.numerics.threads import one_core


@dataclass(frozen=True, eq=False)
class Request:
    """Everything that a rule is told when points are wanted. Points are encoded, as `Model.encode` gives them.

    Attributes:
        model: A model of the runs so far.
        goal: The user's objectives and limits, by the names of the model's outputs.
        space: Where points may go, with the runs that are made or pending.
        count: How many points are wanted.
        rng: The source of all random choices.
        runs_left: How many runs the budget still allows, these included.
    """

    model: Model
    goal: Goal
    space: SearchSpace
    count: int
    rng: np.random.Generator
    runs_left: float = np.inf

    def with_pending(self, points: Matrix) -> Request:
        """The request for the rest of a batch, once these points are chosen."""
        return replace(self, space=self.space.with_pending(points), count=self.count - len(points))


class AcquisitionRule(ABC):
    """A way to choose runs. Only `propose` must be written; the defaults suit a study of the whole input space.

    A rule keeps no state between calls, so that a resumed study goes on as if it had never stopped.

    Attributes:
        needs_global_accuracy: Whether the study's result is the model. If not, the study has no default tolerance,
            starts from a smaller design, and fits quick models of only the outputs that the goal names.
        runs_per_input: The default budget is this times the number of inputs plus one.
        batch_share: The default batch, as a share of the runs so far.
    """

    needs_global_accuracy = True
    runs_per_input = 50
    batch_share = 0.15

    @abstractmethod
    def propose(self, request: Request) -> Matrix:
        """Up to `request.count` new points of `request.space`, best first. Giving none ends a study."""

    def is_finished(self, model: Model, goal: Goal, space: SearchSpace) -> bool:
        """Whether the study has its answer. The budget and the tolerance end a study too."""
        return False

    def check(self, goal: Goal) -> None:  # noqa: B027  (most rules take any goal)
        """Refuse a goal that this rule cannot pursue, before any run is made."""


def next_points(rule: AcquisitionRule, request: Request) -> Matrix:
    """The rule's points, rounded as the space requires. They are the same on any number of cores."""
    with one_core(), np.errstate(all="ignore"):
        points = np.asarray(rule.propose(request), float)
    inputs = len(request.model.inputs)
    if points.size and (points.ndim != 2 or points.shape[1] != inputs or not np.isfinite(points).all()):
        raise LocumError(f"{type(rule).__name__}.propose must return a row of {inputs} finite numbers for each point.")
    return request.space.region.rounded(points.reshape(-1, inputs)[: request.count])
