"""How a fit is to be done, as opposed to what it is fitted to."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from locum.data.runs import Runs, subsample
from locum.numerics.arrays import IntVector
from locum.training.folds import random_folds
from locum.training.scaling import Sample, Transform
from locum.training.tasks import interrupted_since

DEFAULT_EFFORT = 3


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a technique is told besides its sample. `dataclasses.replace` makes the job for a part of the work.

    Attributes:
        transform: The logs to take, or None to leave them to the technique's default.
        try_transforms: Try logs even if the technique does not by default.
        monotone: +1, −1 or 0 for each of the user's inputs; or empty.
        start: The `state` of an earlier fit to other rows. It is a hint, and may no longer match the columns.
        held_out: Asks for each row as predicted without it. A technique that has no shortcut may ignore this.
        test: The technique's own `test_set`, for the outputs being fitted.
        deadline, began: Times, as `time.time` gives them.
    """

    seed: int = 0
    effort: int = DEFAULT_EFFORT
    exact: bool = False
    transform: Transform | None = None
    try_transforms: bool = False
    monotone: tuple[int, ...] = ()
    start: dict[str, Any] = field(default_factory=dict)
    held_out: bool = False
    test: Runs | None = None
    executor: Any = None
    deadline: float = np.inf
    began: float = field(default_factory=time.time)

    def random(self, *stream: int) -> np.random.Generator:
        """A generator that depends on the seed and `stream` alone."""
        return np.random.default_rng([self.seed, *stream])

    def folds(self, rows: int, groups: IntVector | None, count: int = 5) -> list[IntVector]:
        """The held-out rows of each inner fold: the same for every candidate on the same rows."""
        return random_folds(rows, groups, count, self.random(1))

    def trends(self, sample: Sample) -> IntVector:
        """For each of the sample's columns, +1 or −1 if its output must rise or fall with it, else 0."""
        flip = -1 if sample.scaling.sign[0] < 0 else 1  # a negative output falls as the log of its size rises
        return np.array([flip * self.monotone[c.source] if self.monotone else 0 for c in sample.columns])

    def out_of_time(self) -> bool:
        """Whether to stop searching and return the best so far: at `time_limit`, or after Ctrl-C."""
        return time.time() > self.deadline or interrupted_since(self.began)

    def within(self, share: float) -> Job:
        """This job with `share` of the time that is left."""
        now = time.time()
        return replace(self, deadline=now + (self.deadline - now) * share)

    def subsample(self, rows: int, most: int) -> IntVector:
        """At most `most` rows at random, in their order."""
        return subsample(rows, most, self.seed)
