"""Outer cross-validation: the folds, and what is predicted for the rows that they hold out."""

from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntVector, Matrix
from locum.training import Fit


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a fold's model says of the rows that it has not seen; NaN for rows that no fold held out."""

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
        whole = np.full((3, *shape), np.nan)
        for rows, part in zip(folds, parts, strict=True):
            whole[:, rows] = part.predicted, part.variance, part.noise
        return HeldOut(*whole)
