"""The compiled passes over all pairs of training points. Neither stores more than the one matrix."""

import numpy as np

from locum.forms.kernels import kernel_row, shape_slopes, through_product
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.jit import compiled


@compiled
def fill_covariance(
    points: Matrix,
    z: Matrix,
    bounds: IntVector,
    families: IntVector,
    profiles: Matrix,
    additive: int,
    k: Vector,
    parts: Matrix,
    slopes: Matrix,
    rows: IntVector,
    matrix: Matrix,
) -> None:
    """`rows` of the kernel matrix's lower triangle. `z` is `points` transposed."""
    for i in rows:
        count = min((i + 8) & ~7, z.shape[1])  # whole vectors, since a scalar tail would cost as much
        kernel_row(points, i, z, count, bounds, families, profiles, additive, k, parts, slopes)
        for other in range(i + 1):
            matrix[i, other] = k[other]


@compiled
def differentiate(
    points: Matrix,
    z: Matrix,
    bounds: IntVector,
    families: IntVector,
    profiles: Matrix,
    additive: int,
    k: Vector,
    parts: Matrix,
    slopes: Matrix,
    rows: IntVector,
    inverse: Matrix,
    explained: Matrix,
    alpha: Vector,
    moved: IntVector,
    groups: IntVector,
    rates: Matrix,
    shaped: bool,
    traces: Vector,
    variates: Matrix,
) -> None:
    """For each derivative K' of the kernel matrix, add ½ tr(W K') to `traces` and K' alpha to `variates`, over
    `rows` and off the diagonal. W is `inverse − explainedᵀ explained`.

    The derivatives are, in order: by row `moved[e]` of z, which is in group `groups[e]` and changes at `rates[e]`;
    by each group's share; and, if `shaped`, by the first group's shape.
    """
    w = np.empty(z.shape[1])
    change = np.empty(z.shape[1])
    for i in rows:
        kernel_row(points, i, z, min((i + 8) & ~7, z.shape[1]), bounds, families, profiles, additive, k, parts, slopes)
        for other in range(i):
            w[other] = inverse[i, other]
        for q in range(explained.shape[0]):
            own = explained[q, i]
            for other in range(i):
                w[other] -= own * explained[q, other]
        if shaped:
            shape_slopes(i, families[0], profiles[0, 1], parts, slopes, change)
        through_product(i, profiles, additive, k, parts, slopes)
        own = alpha[i]
        for e in range(traces.shape[0]):
            trace = 0.0
            variate = 0.0
            if e < moved.shape[0]:
                j = moved[e]
                g = groups[e]
                here = 2.0 * z[j, i]
                rate = rates[e, i]
                for other in range(i):
                    entry = slopes[g, other] * (here - 2.0 * z[j, other]) * (rate - rates[e, other])
                    trace += w[other] * entry
                    variate += alpha[other] * entry
                    variates[e, other] += own * entry
            else:
                source = change if shaped and e == traces.shape[0] - 1 else parts[e - moved.shape[0]]
                for other in range(i):
                    trace += w[other] * source[other]
                    variate += alpha[other] * source[other]
                    variates[e, other] += own * source[other]
            traces[e] += trace
            variates[e, i] += variate
