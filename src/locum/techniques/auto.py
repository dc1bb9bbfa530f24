"""Choosing a technique."""

from dataclasses import dataclass

from locum.techniques.gp import GP
from locum.training import Fit, Job, Runs, Strategy, train


@dataclass(frozen=True, kw_only=True)
class Auto(Strategy):
    """Picks and tunes a technique for each output."""

    name = "auto"
    honours = GP.honours

    def combine(self, runs: Runs, job: Job) -> Fit:
        return train(GP(), runs, job)
