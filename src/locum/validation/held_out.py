"""What the folds' models predict for the rows that they have not seen."""

from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntVector, Mask, Matrix
from locum.training import Fit


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The prediction, its variance and the noise's variance, for each row and output."""

    predicted: Matrix
    variance: Matrix
    noise: Matrix

    @staticmethod
    def of(fit: Fit, x: Matrix) -> HeldOut:
        predicted = fit.form(x)
        variance, noise = (form(x) if form else np.zeros(predicted.shape) for form in (fit.variance, fit.noise))
        return HeldOut(predicted, variance, noise)

    @staticmethod
    def joined(folds: list[IntVector], parts: list[HeldOut], shape: tuple[int, ...]) -> HeldOut:
        """All the folds' predictions as one table, with NaN for rows that no fold held out."""
        whole = np.full((3, *shape), np.nan)
        for rows, part in zip(folds, parts, strict=True):
            whole[:, rows] = part.predicted, part.variance, part.noise
        return HeldOut(*whole)

    def take(self, rows: IntVector | Mask) -> HeldOut:
        return HeldOut(self.predicted[rows], self.variance[rows], self.noise[rows])
