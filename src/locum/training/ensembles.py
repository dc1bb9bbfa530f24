"""For the techniques that average several models: weights of rows and of members, and sharing out the time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from locum.forms import Form
from locum.inputs import Input
from locum.numerics.arrays import Matrix, Vector
from locum.training import Job, Runs, Sample, run_tasks
from locum.training.distance import distance_variance
from locum.training.tasks import capacity

_PICKS = 6


def row_weights(sample: Sample) -> Vector:
    """The sample's weights, or ones."""
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def row_precision(sample: Sample) -> Vector:
    """Weights of mean 1 that also allow for known noise. The typical noise stands in for the model's own error."""
    if sample.noise_variance is None:
        return row_weights(sample)
    noise = sample.noise_variance[:, 0]
    weights = row_weights(sample) / (noise + np.median(noise) + 1e-3 * noise.mean() + 1e-30)
    return weights / weights.mean()


def pick_shares(residuals: Matrix, most: int) -> Vector:
    """Shares for at most `most` candidates, each a row of held-out errors, by ensemble selection with
    replacement (Caruana et al. 2004). The shares are coarse, so they cannot fit the errors' noise."""
    products = residuals @ residuals.T
    counts = np.zeros(len(residuals))
    for _ in range(_PICKS):
        losses = 2 * products @ counts + products.diagonal()
        if np.count_nonzero(counts) == most:
            losses[counts == 0] = np.inf
        counts[np.argmin(losses)] += 1
    return counts / _PICKS


def distance_shape(sample: Sample, job: Job) -> Form:
    """A variance on the sample's columns that is small among the runs, and 1 or more far from them."""
    inputs = tuple(Input(column.name, -1.0, 1.0, gaps=column.input.gaps) for column in sample.columns)
    unit = np.resize([[1.0], [-1.0]], (len(sample), 1))  # only its variance counts
    return distance_variance(Runs(inputs, ("y",), sample.x, unit), job)


def run_timed[Result](tasks: Sequence[Callable[[Job], Result]], job: Job) -> list[Result]:
    """Each task's result. A task's job has its share of the time that is left when it starts."""
    inner = replace(job, executor=job.executor if len(tasks) == 1 else None, start={})
    turns = [-(-(len(tasks) - k) // capacity(job.executor)) for k in range(len(tasks))]
    return run_tasks([partial(_timed, *each, inner) for each in zip(tasks, turns, strict=True)], job.executor)


def _timed[Result](task: Callable[[Job], Result], turns: int, job: Job) -> Result:
    return task(job.within(1 / turns))
