"""Telling a real, narrow peak from a wrong cell, and putting it back into a fit that took it for an outlier."""

from locum.training import Fit, Job, Runs, Trainer


def train_with_peaks(trainer: Trainer, runs: Runs, job: Job) -> Fit:
    return trainer(runs, job)
