"""The predicted variance for a technique that has none of its own. It grows with the distance from the runs."""

import numpy as np

from locum.data.runs import Runs
from locum.forms import Form, Kernel, KernelSum, Posterior, Products, chain
from locum.forms.elementwise import FILL, elementwise
from locum.forms.kernels import MATERN
from locum.training.job import Job
from locum.training.scaling import Scaling, Transform

_POINTS = 256
_NUGGET = 0.01


def unit_box(runs: Runs) -> Form:
    """The user's inputs as columns in [−1, 1], with a missing value in the middle."""
    scaling = Scaling.of(runs, Transform())
    return chain(scaling.input_form, elementwise(len(scaling.columns), FILL))


def distance_variance(runs: Runs, job: Job) -> Form:
    """A rough Gaussian process's variance given the inputs alone: low near runs and unbounded far away."""
    box = unit_box(runs)
    count = box.n_out
    shrink = elementwise(count, scale=0.7 / np.sqrt(count))
    points = shrink(box(runs.x[job.subsample(len(runs), _POINTS)]))
    kernels = KernelSum(Kernel.radial(count, MATERN, 1.5), points.T)
    linear = Products.of(np.zeros((count, 2)), np.ones((count, 2)), np.eye(count + 1, count, -1, dtype=int))
    posterior = Posterior(points, np.full(len(points), _NUGGET), kernels, linear, prior=1.0, ridge=1.0)
    spread = runs.y.var(axis=0)
    return chain(box, shrink, posterior, elementwise(1, sources=[0] * len(spread), gain=spread))
