"""The edges of a cloud of points: the faces of its box, and cuts that take away what it leaves empty.

An edge is `score(z) ≤ limit`, for a score that is linear in z and z²: a plane, an empty ball or an enclosing
ellipsoid. Random probe points fill the box, and a cut is kept only if it takes away so many of them that the runs
cannot have missed that part by chance. The constants are empirical, set on uniform, normal, log-normal and
correlated samples of 1 to 20 inputs.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from locum.data.runs import subsample
from locum.numerics.arrays import IntVector, Matrix, Vector

_TAIL = 10  # extreme points that say how much further a fresh one may fall
_STEPS = 7
_MISSED = 0.015  # the share of fresh points that may fall outside
_ROWS = 1500  # points, and as many probes, on which cuts are chosen
_PAIRS = 28
_TRIALS = 128
_CUTS = 16  # of each kind
_LOG_ODDS = (4.0, 9.0)  # log odds against a false cut: with the room for fresh points, or without


def tail_weight(z: Matrix) -> Vector:
    """For each column, from 0 if its values end abruptly, as uniform ones do, to 1 if they thin out."""
    abrupt = np.sqrt(12) * (1 - 1 / len(z))  # the range of uniform values, in standard deviations
    return np.clip((np.ptp(z, axis=0) / (z.std(axis=0) + 1e-300) - abrupt - 0.05) / 0.6, 0, 1)


def outer_limit(scores: Matrix, edges: int, tails: float) -> Vector:
    """Each column's greatest value, plus room for fresh points, which any of `edges` edges may turn away.

    Beyond the greatest of n values lies a share 1/(n + 1), taken to thin out exponentially: at the rate of
    the last steps if the values end abruptly, and of the extremes' mean excess (Hill 1975) if they thin out.
    `tails` is the columns' `tail_weight`.
    """
    n, count = len(scores), min(len(scores), _TAIL)
    top = np.sort(np.partition(scores, n - count, axis=0)[-count:], axis=0)
    steps = np.diff(top[-_STEPS - 1 :], axis=0)
    rate = (1 - tails) * steps.mean(axis=0) + tails * (top[1:] - top[0]).mean(axis=0)
    lengths = _STEPS * (max(edges / (_MISSED * (n + 1)), 1.5) ** (1 / _STEPS) - 1)
    # An extreme that was run twice, or reached in even steps, comes from a grid and not from a random draw.
    on_a_grid = (np.ptp(steps, axis=0) <= 1e-6 * steps[-1]) | (steps[-1] <= 1e-9 * rate)
    return top[-1] + np.where(on_a_grid, steps[-1] / 2, rate * lengths)


def find_cuts(z: Matrix, random: np.random.Generator) -> tuple[Matrix, Vector]:
    """For points in [−1, 1], the (matrix, offset) of each cut's signed distance from the columns z and z²."""
    columns, points = _without_grid_axes(z)
    if len(points) <= _TAIL or not len(columns):
        return np.zeros((0, 2 * z.shape[1])), np.zeros(0)
    few = points[subsample(len(points), _ROWS)]
    probes = np.column_stack([_probe(column, random) for column in few.T])
    edges = 2 * z.shape[1] + 2 * _CUTS  # a cut chosen for its depth lets more fresh points past
    limit = partial(outer_limit, edges=edges, tails=tail_weight(few).mean())
    outer, probes = _significant_cuts(_outer_candidates(few, probes), few, probes, limit)
    holes, _ = _significant_cuts(_hole_candidates(few, probes), few, probes, limit)
    chosen = np.vstack([outer, holes])
    limits = np.array([limit(_scores(cut[None], points))[0] for cut in chosen])
    linear, square = np.hsplit(chosen, 2)
    # The length of the score's gradient at the edge, which turns the score into a distance.
    slopes = (linear**2).sum(axis=1) + 4 * square.mean(axis=1) * limits
    slopes = np.sqrt(np.maximum(slopes, 1e-4))
    matrix = np.zeros((len(chosen), 2 * z.shape[1]))
    matrix[:, np.concatenate([columns, columns + z.shape[1]])] = chosen / slopes[:, None]
    return matrix, -limits / slopes


def _scores(cuts: Matrix, points: Matrix) -> Matrix:
    linear, square = np.hsplit(cuts, 2)
    return points @ linear.T + points**2 @ square.T if square.any() else points @ linear.T


def _without_grid_axes(z: Matrix) -> tuple[IntVector, Matrix]:
    """The distinct points, less the columns whose every level was run with all the rest, as on a grid."""
    columns = list(range(z.shape[1]))
    if all(len(np.unique(column)) > len(column) / 2 for column in z[:: 1 + len(z) // 10_000].T):
        return np.array(columns, int), z
    weights = np.random.default_rng(0).integers(1, 2**62, z.shape[1], np.uint64)
    codes = [np.unique(column.round(9), return_inverse=True)[1].astype(np.uint64) for column in z.T]
    keys = sum(code * weight for code, weight in zip(codes, weights, strict=True))
    rows = np.unique(keys, return_index=True)[1]
    for j in range(z.shape[1]):
        others = keys - codes[j] * weights[j]
        kept = rows[np.unique(others[rows], return_index=True)[1]]
        if len(kept) * (int(codes[j].max()) + 1) == len(rows):
            keys, rows = others, kept
            columns.remove(j)
    return np.array(columns, int), z[rows][:, columns]


def _probe(column: Vector, random: np.random.Generator) -> Vector:
    """Values spread over the column's range; over its levels if it has few, whose gaps are meant."""
    levels = np.unique(column.round(9))
    return random.choice(levels, _ROWS) if len(levels) <= len(column) / 2 else random.uniform(-1, 1, _ROWS)


def _outer_candidates(points: Matrix, probes: Matrix) -> Matrix:
    """An ellipsoid, planes across pairs of inputs and, given enough points, planes that face probes."""
    n, d = points.shape
    mean, variance = points.mean(axis=0), points.var(axis=0) + 1e-6
    normals = [np.zeros((0, d))]
    if 1 < d <= 200:
        covariance = np.cov(points.T)
        related = abs(covariance) / np.sqrt(np.outer(variance, variance))
        angles = np.delete(np.arange(24), np.s_[::6]) * np.pi / 12
        for i, j in sorted(combinations(range(d), 2), key=lambda pair: -related[pair])[:_PAIRS]:
            normals.append(np.zeros((len(angles), d)))
            normals[-1][:, i], normals[-1][:, j] = np.cos(angles), np.sin(angles)
        if n >= 10 * d:
            targets = np.vstack([probes.mean(axis=0), probes[:_TRIALS]]) - mean
            normals.append(np.linalg.solve(covariance + np.diag(variance) * d / n, targets.T).T)
    planes = np.vstack(normals)
    ellipsoid = np.concatenate([-2 * mean / variance, 1 / variance])
    return np.vstack([ellipsoid, np.hstack([planes, 0 * planes])])


def _hole_candidates(points: Matrix, probes: Matrix) -> Matrix:
    """Balls about probes that lie far from any point."""
    squares = (probes**2).sum(axis=1) + ((points**2).sum(axis=1) - 2 * probes @ points.T).min(axis=1)
    centres = probes[np.sort(np.argsort(-squares)[: len(probes) // 3])[: 3 * _TRIALS]]
    return np.hstack([2 * centres, -np.ones(centres.shape)])


def _significant_cuts(
    candidates: Matrix, points: Matrix, probes: Matrix, limit: Callable[[Matrix], Vector]
) -> tuple[Matrix, Matrix]:
    """The significant cuts that take most probes, chosen greedily; and the probes that they leave."""
    if len(probes) < _TRIALS:
        return candidates[:0], probes
    scores, probed = _scores(candidates, points), _scores(candidates, probes)
    beyond = probed > limit(scores)
    shares = np.array([beyond.mean(axis=0), (probed > scores.max(axis=0)).mean(axis=0)])
    # The log of the odds against all points missing so large a share of the probes.
    log_odds = -min(len(points), len(probes) / 2) * np.log1p(-0.999 * shares) - np.log(len(candidates))
    significant = np.flatnonzero((log_odds.T > _LOG_ODDS).any(axis=1))
    beyond = beyond[:, significant]
    chosen: list[int] = []
    while len(chosen) < _CUTS and (gains := beyond.sum(axis=0)).max(initial=0) > 1:
        best = int(gains.argmax())
        chosen.append(significant[best])
        probes, beyond = probes[~beyond[:, best]], beyond[~beyond[:, best]]
    return candidates[chosen], probes
