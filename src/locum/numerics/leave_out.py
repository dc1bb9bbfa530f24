"""Cross-validation in closed form, for any fit that is linear in its observations.

If the matrix P takes the observations to the residuals r, then a fit without the set S of observations misses
them by `P_SS⁻¹ r_S`. For a regression, P is the identity less the hat matrix (Allen's PRESS, 1974). For kriging,
it is the precision matrix with the trend projected out, and r holds the kernels' weights (Dubrule 1983).
"""

from collections.abc import Sequence

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.lapack import inverse_cholesky

_UNDETERMINED = 1e-9  # a leverage this close to 1 means that no refit could predict the observation


def leave_one_out(residuals: np.ndarray, leverage: np.ndarray, floor: float | None = None) -> np.ndarray:
    """A regression's leave-one-out residuals, from its own residuals and the hat matrix's diagonal.

    An observation that alone decides its fit gives NaN. With a `floor` under 1 − leverage, it gives a large
    number instead, unless the fit is exact.
    """
    if floor is None:
        return residuals / np.where(leverage < 1 - _UNDETERMINED, 1 - leverage, np.nan)
    return residuals / np.maximum(1 - leverage, floor)


def leave_folds_out(residuals: Matrix, q: Matrix, folds: Sequence[IntVector]) -> Matrix:
    """The residuals of each fold in a regression without it, where the hat matrix is `q @ q.T`.

    They are NaN where the other observations do not determine the fit.
    """
    result = np.full(residuals.shape, np.nan)
    for fold in folds:
        own, right = q[fold], residuals[fold]
        tall = len(fold) > q.shape[1]  # then Woodbury's identity gives the smaller system
        overlap = own.T @ own if tall else own @ own.T
        inverse = inverse_cholesky(np.eye(len(overlap)) - overlap)
        if inverse is None or np.abs(inverse).max() ** 2 > 1 / _UNDETERMINED:
            continue
        solved = inverse.T @ (inverse @ (own.T @ right if tall else right))
        result[fold] = right + own @ solved if tall else solved
    return result


def leave_groups_out(weights: Matrix, inverse: Matrix, trend: Matrix, groups: IntVector) -> tuple[Matrix, Vector]:
    """Kriging's residuals without each observation's group, and its variances without each single observation.

    P is `inverse − trendᵀ trend`, of which the lower triangle is read. `weights` has a column for each output.
    """
    precision = np.maximum(inverse.diagonal() - np.einsum("qn,qn->n", trend, trend), 1e-300)
    residuals = weights / precision[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        lower = np.tril(inverse[np.ix_(rows, rows)] - trend[:, rows].T @ trend[:, rows])
        residuals[rows] = np.linalg.pinv(lower + np.tril(lower, -1).T, 1e-15, hermitian=True) @ weights[rows]
    return residuals, 1 / precision
