"""The columns that trees split on: the inputs, and directions that cut across them."""

import numpy as np

from locum.forms import Affine, Form, chain, stack
from locum.forms.elementwise import FILL, elementwise
from locum.numerics.arrays import IntVector, Matrix
from locum.training import Sample

_FAR = 1e6  # stands for a missing value: beyond any real one
_CLEAR_OF_ZERO = 2.0  # LightGBM gives zero a bin of its own, and treats it apart
_MOST_DIRECTIONS = 16


def split_columns(sample: Sample, monotone: IntVector, oblique: bool) -> tuple[Form, IntVector]:
    """The map to the columns that are split on, and the sign of each one's monotonicity constraint.

    An input with gaps appears twice, once with its missing values lowest and once highest, so that each split
    can send them either way. Oblique directions leave out such inputs, categories, and monotone inputs.
    """
    count = len(sample.columns)
    gaps = np.flatnonzero([column.input.gaps for column in sample.columns])
    sources = np.concatenate([np.arange(count), gaps])
    fill = np.where(np.arange(len(sources)) < count, -_FAR, _FAR)
    # An indicator fills that bin instead: a random threshold beside an empty one would be wasted.
    offset = np.array([_CLEAR_OF_ZERO if column.level is None else 1.0 for column in sample.columns])
    own = elementwise(count, FILL, sources=sources, knee=fill, offset=offset[sources])
    free = free_columns(sample, monotone)
    if not oblique or len(free) < 2:
        return own, monotone[sources]
    directions = _directions(sample.x[:, free])
    across = Affine(directions, _CLEAR_OF_ZERO * abs(directions).sum(axis=1))
    both = stack([own, chain(elementwise(count, sources=free), across)])
    return both, np.concatenate([monotone[sources], np.zeros(across.n_out, int)])


def free_columns(sample: Sample, monotone: IntVector) -> IntVector:
    """The columns that oblique directions may combine."""
    plain = [column.level is None and not column.input.gaps for column in sample.columns]
    return np.flatnonzero(plain & (monotone == 0))


def _directions(x: Matrix) -> Matrix:
    """The principal axes, and each input with what it shares with the others taken out (ZCA whitening)."""
    spread = x.std(axis=0)
    standard = (x - x.mean(axis=0)) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(x))
    real = variances > 1e-8  # along the rest, the runs differ by rounding alone
    variances, axes = variances[real], axes[:, real]
    axes = axes * np.sign(np.cos(np.arange(len(axes))) @ axes)  # LAPACK's signs hang on rounding
    whitened = axes / np.sqrt(variances + 1e-4) @ axes.T
    most_shared = np.argsort(whitened.diagonal().round(9), kind="stable")[-_MOST_DIRECTIONS:]
    return np.vstack([axes.T[-_MOST_DIRECTIONS:], whitened[most_shared]]) / spread
