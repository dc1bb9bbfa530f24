"""The compiled passes over all pairs of training points. Neither stores more than the one matrix."""

import math

import numpy as np

from locum.forms.kernels import RATIONAL, kernel_row, through_product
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
    traces: Vector,
    pushes: Matrix,
) -> None:
    """For each change K' of the kernel matrix, add ½ tr(W K') to `traces` and K' alpha to `pushes`, over
    `rows` and off the diagonal. W is `inverse − explainedᵀ explained`.

    The changes are, in order: row `moved[e]` of z, which is in group `groups[e]`, moving at `rates[e]`; each
    group's share; and the first group's shape, if it is rational.
    """
    w = np.empty(z.shape[1])
    change = np.empty(z.shape[1])
    shaped = families[0] == RATIONAL
    for i in rows:
        kernel_row(points, i, z, min((i + 8) & ~7, z.shape[1]), bounds, families, profiles, additive, k, parts, slopes)
        for other in range(i):
            w[other] = inverse[i, other]
        for q in range(explained.shape[0]):
            own = explained[q, i]
            for other in range(i):
                w[other] -= own * explained[q, other]
        if shaped:
            for other in range(i):
                value = parts[0, other]
                change[other] = value * math.log(value) / profiles[0, 1] + value + 2.0 * slopes[0, other]
        through_product(i, profiles, additive, k, parts, slopes)
        own = alpha[i]
        for e in range(traces.shape[0]):
            trace = 0.0
            push = 0.0
            if e < moved.shape[0]:
                j = moved[e]
                g = groups[e]
                here = 2.0 * z[j, i]
                rate = rates[e, i]
                for other in range(i):
                    entry = slopes[g, other] * (here - 2.0 * z[j, other]) * (rate - rates[e, other])
                    trace += w[other] * entry
                    push += alpha[other] * entry
                    pushes[e, other] += own * entry
            else:
                source = change if shaped and e == traces.shape[0] - 1 else parts[e - moved.shape[0]]
                for other in range(i):
                    trace += w[other] * source[other]
                    push += alpha[other] * source[other]
                    pushes[e, other] += own * source[other]
            traces[e] += trace
            pushes[e, i] += push
