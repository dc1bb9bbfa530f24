"""A factor on the error bars that is larger where neighbouring held-out rows were missed by more, as at a step."""

from dataclasses import dataclass

import numpy as np

from locum.forms import Form, Kernel, KernelSum, Multiply, chain, scaled
from locum.forms.elementwise import IDENTITY, RECIPROCAL, elementwise
from locum.forms.kernels import GAUSSIAN
from locum.numerics.arrays import IntVector, Matrix, Vector, varies
from locum.numerics.distances import squared_distances
from locum.training import Runs, Scaling, Transform
from locum.training.distance import unit_box
from locum.training.features import input_relevance
from locum.validation.student import CLEAR_GAIN, log_likelihood

_LEAST_ROWS = 12
_MOST_ROWS = 1000
_NEIGHBOURS = (4, 12, 36)  # with fewer, two noisy runs that mispredict each other would pass for a feature
_PRIOR = 0.7  # the overall mean counts as this many neighbours


@dataclass(frozen=True, eq=False)
class LocalScale:
    """A kernel regression (Nadaraya 1964; Watson 1964) of the squared standardised residuals `ratios` of the
    observations `rows`, shrunk towards their overall mean of 1."""

    features: Form
    kernels: KernelSum
    ratios: Vector
    rows: IntVector

    @staticmethod
    def of(form: Form, observed: Runs, ratios: Matrix, rows: IntVector) -> LocalScale | None:
        """The regression with the likeliest bandwidth, or None if none is clearly better than a constant."""
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
        if len(rows) < _LEAST_ROWS or not varies(observed.x).any():
            return None
        pooled = (ratios[rows] / ratios[rows].mean(axis=0)).mean(axis=1)
        box = scaled(unit_box(observed), _column_weights(form, observed))
        points = box(observed.x[rows])
        gaps = np.sort(squared_distances(points[:100], points), axis=1)
        best, choice = log_likelihood(pooled[:, None], np.ones((len(rows), 1))) + CLEAR_GAIN, None
        for count in (count for count in _NEIGHBOURS if 3 * count <= len(rows)):
            stretch = np.sqrt(2 / (np.median(gaps[:, count]) + 1e-9))
            weights = np.vstack([pooled, np.ones(len(rows))])
            kernels = KernelSum(Kernel.radial(box.n_out, GAUSSIAN), stretch * points.T, weights)
            local = LocalScale(scaled(box, stretch), kernels, pooled, rows)
            factors = local._without_own(kernels(stretch * points), slice(None))
            if (likelihood := log_likelihood(pooled[:, None], factors)) > best:
                best, choice = likelihood, local
        return choice

    def form(self) -> Form:
        """The factor, as a function of the user's inputs."""
        ratio = elementwise(2, [IDENTITY, RECIPROCAL], shift=-_PRIOR)
        return chain(self.features, self.kernels, ratio, Multiply(1))

    def left_out(self, x: Matrix) -> Matrix:
        """The factor at each observation, without its own residual."""
        return self._without_own(self.kernels(self.features(x)), self.rows)

    def _without_own(self, sums: Matrix, own: IntVector | slice) -> Matrix:
        sums[own] = np.maximum(sums[own] - np.column_stack([self.ratios, np.ones(len(self.ratios))]), 0.0)
        return (sums[:, :1] + _PRIOR) / (sums[:, 1:] + _PRIOR)


def _column_weights(form: Form, observed: Runs) -> Vector | float:
    """How much each column counts in a distance: more where the fit changes faster along it."""
    if not form.differentiable:
        return 1.0
    relevance = input_relevance(form, observed.x[:: -(-len(observed) // 50)], observed.y.std(axis=0) + 1e-150)
    changes = np.nan_to_num(relevance * np.ptp(observed.x, axis=0))
    columns = Scaling.of(observed, Transform()).columns
    changes = np.array([changes[c.source] if c.level is None else changes.max() / 2 for c in columns]) + 1e-150
    return np.sqrt(changes / changes.max())
