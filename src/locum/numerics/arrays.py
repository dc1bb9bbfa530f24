"""Names for arrays by their number of axes, which forms and the C export read; and a few helpers for their values."""

import numpy as np

type Vector = np.ndarray  # float64, one axis
type Matrix = np.ndarray  # float64, two axes
type Cube = np.ndarray  # float64, three axes
type IntVector = np.ndarray  # integers, one axis
type IntMatrix = np.ndarray  # integers, two axes
type Mask = np.ndarray  # booleans

AXES = {"Vector": 1, "Matrix": 2, "Cube": 3, "IntVector": 1, "IntMatrix": 2}


def span(values: Matrix) -> tuple[Vector, Vector]:
    """Each column's least and greatest value, NaN aside."""
    return _extreme(np.fmin, values), _extreme(np.fmax, values)


def _extreme(pick: np.ufunc, values: Matrix) -> Vector:
    if len(values) > 4096 and values.ndim == 2 and values.size and values.flags.c_contiguous:
        # NumPy is slow along narrow rows, so many are laid side by side.
        whole = len(values) // 128 * 128
        folded = pick.reduce(values[:whole].reshape(whole // 128, -1), axis=0)
        values = np.vstack([folded.reshape(128, -1), values[whole:]])
    return pick.reduce(values, axis=0)


def rounded(values: np.ndarray, relative: bool = False) -> np.ndarray:
    """Values of order 1 to nine decimals; or, if `relative`, any values to nine digits.

    A search magnifies the last bits of its data, which change with the user's units. This takes those bits away.
    """
    fractions, exponents = np.frexp(values) if relative else (values, 0)
    return np.ldexp(np.round(fractions * 2.0**30) + 0.0, exponents - 30)  # adding 0 turns −0 into 0


def varies(values: Matrix) -> Mask:
    """Which columns differ by more than rounding."""
    low, high = span(values)
    return high - low > 16 * np.finfo(float).eps * np.maximum(abs(low), abs(high))
