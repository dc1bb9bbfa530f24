"""What the techniques that average several models share."""

import numpy as np

from locum.forms import Form
from locum.numerics.arrays import Matrix, Vector
from locum.training import Input, Job, Runs, Sample
from locum.training.distance import distance_variance

_PICKS = 6


def row_weights(sample: Sample) -> Vector:
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def pick_shares(misses: Matrix, most: int) -> Vector:
    """Shares for at most `most` candidates, each a row of held-out errors, by greedy selection with
    replacement (Caruana et al. 2004). The shares are coarse, so they cannot fit the errors' noise."""
    products = misses @ misses.T
    counts = np.zeros(len(misses))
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
