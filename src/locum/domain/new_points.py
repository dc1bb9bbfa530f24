"""Points like those that a model will be asked about, for averaging its error over.

An input with a declared distribution follows it. Any other follows its values in the runs, and goes beyond them
as far as a further draw would.
"""

import numpy as np
from scipy.special import ndtri

from locum.data.runs import subsample
from locum.domain.domain import Domain
from locum.inputs import Input
from locum.numerics.arrays import Matrix, Vector, varies
from locum.training import Runs

_POINTS = 1024
_LEAST_POINTS = 32
_ROWS, _ROWS_FOR_DOMAIN = 20_000, 400
_MOSTLY = 0.9  # points outside are then only the tails of the inputs, where errors count too
_CLEAR_EVIDENCE = 1.5  # the gain in log likelihood for which an input is taken to have tails


def new_points(runs: Runs, some_failed: bool = False) -> Matrix | None:
    """Encoded points, the same in every fit; or None if the runs fill no region, as when they lie along a few lines.

    The inputs are drawn independently, as a Latin hypercube. If many of the points then fall outside the runs'
    domain, only those inside are kept; unless the user declared every input, and no run failed.
    """
    random, shares = np.random.default_rng(0), (np.arange(_POINTS) + 0.5) / _POINTS
    columns = zip(runs.inputs, runs.x[subsample(len(runs), _ROWS)].T, strict=True)
    points = np.column_stack([random.permutation(_quantiles(each, values, shares)) for each, values in columns])
    domain = Domain.of(runs.take(subsample(len(runs), _ROWS_FOR_DOMAIN)))
    points = domain.completed(points)
    inside = domain.form(points)[:, 0] > 0
    declared = all(each.marginal for each in runs.inputs) and not (some_failed or domain.ties or domain.baseline)
    if declared or inside.mean() > _MOSTLY:
        return points
    return points[inside] if inside.sum() >= _LEAST_POINTS and domain.baseline is None else None


def _quantiles(each: Input, values: Vector, shares: Vector) -> Vector:
    if each.marginal:
        return each.marginal.ppf(shares)
    levels = np.unique(values)
    counts = not (levels % 1).any() and np.ptp(levels) < len(levels)
    if each.categories or each.gaps or counts or len(levels) <= 2 or not varies(values):
        return np.sort(values)[(shares * len(values)).astype(int)]
    if 2 * len(levels) <= len(values) and _is_laid_out(levels):
        return np.interp(shares, np.linspace(0, 1, len(levels)), levels)
    return _with_tails(levels, shares)


def _is_laid_out(levels: Vector) -> bool:
    """Whether levels were chosen to span a range, as their few digits or even steps show, rather than drawn."""
    steps = np.diff(levels)
    return bool(np.ptp(steps) < 1e-3 * steps.max()) or all(float(f"{level:.3g}") == level for level in levels[[0, -1]])


def _with_tails(levels: Vector, shares: Vector) -> Vector:
    """The quantiles of distinct values, continued beyond them by the likeliest of a uniform, a normal and a
    log-normal distribution."""
    n = len(levels)
    ranks, step = np.arange(1, n + 1) / (n + 1), np.ptp(levels) / (n - 1)
    quantiles = np.interp(shares, [0, *ranks, 1], [levels[0] - step, *levels, levels[-1] + step])
    best = _CLEAR_EVIDENCE - n * np.log(np.ptp(levels) + 2 * step)
    for logged in (False, True)[: 1 + (levels[0] > 0)]:
        z = np.log(levels) if logged else levels
        likelihood = -n * np.log(z.std() * np.sqrt(2 * np.pi * np.e)) - logged * z.sum()
        if likelihood > best:
            beyond = ndtri(shares) - ndtri(np.clip(shares, ranks[0], ranks[-1]))
            tailed = np.interp(shares, ranks, z) + z.std() * beyond
            best, quantiles = likelihood, np.exp(tailed) if logged else tailed
    if levels[0] > 0:  # a positive input stays so
        quantiles = np.maximum(quantiles, levels[0] * np.minimum(shares / ranks[0], 1.0))
    return quantiles
