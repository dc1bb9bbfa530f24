"""A model's values and derivatives as arrays of one shape, whatever shape its outputs were fitted in."""

from typing import Any

import numpy as np

from locum.model import Model
from locum.numerics.arrays import Cube, Matrix


def values(model: Model, x: Any, imaginary: Matrix | None = None) -> np.ndarray:
    """(points, outputs). With the points' `imaginary` parts, it is f(x) + i f'(x) imaginary.

    That is what complex-step differentiation (Squire and Trapp, 1998) reads from a function. Dropping the
    imaginary parts would give it derivatives of zero.
    """
    y = np.reshape(model.predict(x), (-1, len(model.outputs)))
    if imaginary is None or not imaginary.any():
        return y
    return y + 1j * np.einsum("poi,pi->po", jacobian(model, x), imaginary)


def jacobian(model: Model, x: Any, *, of_std: bool = False) -> Cube:
    """(points, outputs, inputs). A category does not move, so the derivative by it is 0 here and not NaN."""
    gradient = model.std_gradient(x) if of_std else model.gradient(x)
    slopes = np.reshape(gradient, (-1, len(model.outputs), len(model.inputs)))
    return np.where([bool(each.categories) for each in model.inputs], 0.0, slopes)
