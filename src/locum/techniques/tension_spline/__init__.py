"""Interpolation of one input by splines under tension, which keep the data's shape (Renka 1987)."""

from dataclasses import dataclass

import numpy as np

from locum.data.levels import level_folds
from locum.errors import LocumError, listing
from locum.forms.tension_curve import LEAST_TENSION, TensionCurve
from locum.numerics.arrays import IntVector, Vector
from locum.techniques.tension_spline.shape import MOST_TENSION, Shape, continuous_slopes
from locum.techniques.tensor.splines import Line, interpolant, interpolation_variance
from locum.training import Fit, Job, Request, Runs, Sample, Technique
from locum.training.scaling import require_distinct

_GROWTH = 1.25  # of a broken interval's tension in each round
_ROUNDS = 60


@dataclass(frozen=True, kw_only=True)
class TensionSpline(Technique):
    """A cubic spline whose tension rises, interval by interval, until it is monotone and convex where the data are.

    Attributes:
        continuity: 2 for a continuous second derivative, or 1 for a continuous slope and less tension.
        convex: Whether to keep the data's convexity as well as their monotonicity.
    """

    continuity: int = 2
    convex: bool = True

    name = "tension_spline"
    honours = frozenset({Request.EXACT, Request.MONOTONE})
    tries_transforms = False

    def __post_init__(self) -> None:
        self.require_choice("continuity", 1, 2)
        self.require_choice("convex", True, False)

    def folds(self, runs: Runs, count: int, job: Job) -> list[IntVector] | None:
        return level_folds(runs, count)

    def fit(self, sample: Sample, job: Job) -> Fit:
        from scipy.optimize import isotonic_regression

        if len(sample.columns) > 1:
            raise LocumError(
                f"tension_spline takes one numeric input, not {listing(c.name for c in sample.columns)}. "
                "Use 'tensor' for a grid, or 'gp'."
            )
        order = np.argsort(sample.x[:, 0])
        nodes, values = sample.x[order, 0], sample.y[order, 0]
        require_distinct(sample.x)
        if sign := job.trends(sample)[0]:
            values = isotonic_regression(values, increasing=sign > 0).x
        curve = self._curve(nodes, values)
        return Fit(
            form=curve,
            variance=interpolation_variance(1, values[:, None], [Line(0, 0, nodes, 4)], 0 * values + 1e-24),
            details={
                "intervals_under_tension": int(np.count_nonzero(curve.tensions)),
                "greatest_tension": float(curve.tensions.max()),
            },
        )

    def _curve(self, nodes: Vector, values: Vector) -> TensionCurve:
        shape, tensions = Shape.of(nodes, values, self.convex), np.zeros(len(nodes) - 1)
        slopes = given = shape.limited(interpolant(nodes, values)(nodes, 1))
        for _ in range(_ROUNDS if self.continuity == 2 else 0):
            slopes = continuous_slopes(nodes, shape, given, tensions)
            broken = shape.broken(slopes, tensions) & (tensions < MOST_TENSION)
            if not broken.any():
                break
            taut = np.where(shape.straight, MOST_TENSION, _GROWTH * tensions + LEAST_TENSION)
            tensions = np.where(broken, np.minimum(taut, MOST_TENSION), tensions)
        # Where no tension made a C2 curve keep the shape, the shape wins.
        broken = shape.broken(slopes, tensions)
        slopes = np.where(np.append(broken, False) | np.append(False, broken), shape.limited(slopes), slopes)
        return TensionCurve(nodes, values, slopes, shape.least_tensions(slopes, tensions))
