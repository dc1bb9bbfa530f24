"""The choice of a Gaussian process's structure by greedy search on the evidence, as in Duvenaud et al. (2013).

Each proposal changes one thing, and starts from the best hyperparameters so far, so it needs few Newton steps.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from locum.techniques.gp.structure import Problem, Structure
from locum.techniques.gp.tuning import Tuned
from locum.training import Job

type Trial = tuple[Structure, dict[str, Any]]
type Proposal = Callable[["Search"], Iterator[Trial]]

_MOST_HYPERPARAMETERS = 300


@dataclass(eq=False)
class Search:
    """`found` holds each structure tried so far, at its best hyperparameters."""

    problem: Problem
    job: Job
    found: dict[Structure, Tuned] = field(default_factory=dict)

    @property
    def best(self) -> tuple[Structure, Tuned]:
        return max(self.found.items(), key=lambda item: item[1].evidence)

    @property
    def _most_hyperparameters(self) -> float:
        rows, columns = self.problem.sample.x.shape
        observations = rows * (1 if self.problem.sample.gradients is None else 1 + columns)
        return max(columns, min(0.7 * observations, _MOST_HYPERPARAMETERS))

    def attempt(self, structure: Structure, start: dict[str, Any]) -> None:
        """Tune a structure from `start`, and record it."""
        rows = len(self.problem.sample)
        # A structure that falls a little short may still earn a place in the blend.
        rival = self.best[1].evidence - 5 - 0.1 * rows if self.found else -np.inf
        tuned = self.problem.tuned(
            structure, start, rival=rival, tolerance=0.1 + rows / 1000, stop=self.job.out_of_time
        )
        if structure not in self.found or tuned.evidence > self.found[structure].evidence:
            self.found[structure] = tuned

    def begin(self, structure: Structure, start: dict[str, Any]) -> None:
        """Tune one structure, and again from short length scales if that took some signal for noise."""
        self.attempt(structure, start)
        tuned = self.found[structure]
        if not self.job.out_of_time() and (self.job.effort > 3 or tuned.noise_share > 1e-3):
            columns = self.problem.sample.x.shape[1]
            short = len(self.problem.sample) ** (1 / columns) / np.sqrt(columns)
            self.attempt(structure, start | {"scales": np.full(columns, np.log(short)), "nugget": [-7.0]})

    def climb(self, proposals: list[Proposal], passes: int) -> None:
        """Try each proposal in turn, and repeat while a pass gains two nats or more."""
        for _ in range(passes):
            before = self.best[1].evidence
            for propose in proposals:
                for structure, start in propose(self):
                    if self.job.out_of_time():
                        return
                    size = sum(block.size for block in structure.covariance.blocks.values())
                    if structure not in self.found and size <= self._most_hyperparameters:
                        self.attempt(structure, start)
            if self.best[1].evidence < before + 2:
                return

    def best_of(self, layout: str, rotated: bool = False) -> tuple[Structure, Tuned]:
        """The best structure of one kind or, if there is none, the best of all."""
        kind = [
            item
            for item in self.found.items()
            if (item[0].covariance.layout, bool(item[0].covariance.rank)) == (layout, rotated)
        ]
        return max(kind, key=lambda item: item[1].evidence) if kind else self.best
