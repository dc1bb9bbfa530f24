"""Sobol indices by the pick-freeze method, which compares outputs at points that share some of their inputs.

A factor is an input or a group of inputs. `factors` is a mask of shape (factors, inputs).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from locum.numerics.arrays import Cube, Mask, Matrix, Vector
from locum.sampling.monte_carlo import MonteCarlo, pooled, shifted_sobol, usable_rows

type Function = Callable[[Matrix], Matrix]

_MOST_TRIES = 200


class Orders(NamedTuple):
    """An array for each kind of index: (outputs, factors), and (outputs, factors, factors) for pairs."""

    first: Matrix
    total: Matrix
    second: Cube


@dataclass(frozen=True, eq=False)
class Indices:
    """Each output's `variance`, the `shares` of it, and the half-widths of their 95% intervals."""

    variance: Vector
    shares: Orders
    errors: Orders


def sobol_indices(sampler: MonteCarlo, factors: Mask, count: int, constrained: bool = False) -> Indices:
    """Estimate the indices from replicates of `count` points. `constrained` says that the function is NaN on a part
    of the space, so that the inputs are not independent on the rest."""
    rng, replicates = np.random.default_rng([sampler.seed, 1]), []
    for unit in shifted_sobol(count, 2 * factors.shape[1], sampler.seed):
        a, b = map(sampler.space.from_unit, np.hsplit(unit, 2))
        if constrained:
            replicates.append(_constrained(sampler.function, a, b, factors, rng))
        else:
            replicates.append(_independent(sampler.function, a, b, factors))
    variances, partial_variances = zip(*replicates, strict=True)
    variance, shares, errors = np.mean(variances, axis=0), [], []
    divisor = np.where(variance > 0, variance, np.nan)
    for parts in zip(*partial_variances, strict=True):
        ratio = np.mean(parts, axis=0) / divisor
        # The delta method gives the error of a ratio.
        _, error = pooled([(part - ratio * whole) / divisor for part, whole in zip(parts, variances, strict=True)])
        shares.append(np.clip(ratio, 0, 1).T)
        errors.append(error.T)
    return Indices(variance, Orders(*shares), Orders(*errors))


def _independent(function: Function, a: Matrix, b: Matrix, factors: Mask) -> tuple[Vector, Orders]:
    """The variance and its parts, with the outputs' axis last, by Saltelli's (2002) design: two samples A and B, and
    each of them with one factor taken from the other.

    Every estimate is a product of differences, as in Jansen (1999), so small indices have small errors.
    """
    at_a, at_b = function(a), function(b)
    change_b = np.array([function(np.where(factor, a, b)) - at_b for factor in factors])
    change_a = np.array([function(np.where(factor, b, a)) - at_a for factor in factors])
    if not (kept := usable_rows((change_a + change_b).sum(axis=0))).all():
        at_a, at_b, change_a, change_b = at_a[kept], at_b[kept], change_a[:, kept], change_b[:, kept]
    products = (change_b.transpose(2, 0, 1) @ change_a.transpose(2, 1, 0)).transpose(1, 2, 0) / len(at_a)
    first = -0.5 * products.diagonal().T
    total = 0.25 * (change_a**2 + change_b**2).mean(axis=1)
    second = (products + products.transpose(1, 0, 2)) / 2 * ~np.eye(len(factors), dtype=bool)[..., None]
    return (np.concatenate([at_a, at_b]) - at_a[0]).var(axis=0), Orders(first, total, second)


def _constrained(
    function: Function, a: Matrix, b: Matrix, factors: Mask, rng: np.random.Generator
) -> tuple[Vector, Orders]:
    """The same on a part of the space, by acceptance and rejection (Kucherenko, Klymenko and Shah 2017).

    First order is the variance of the mean given a factor, and total is the mean variance given all the others.
    Pairs have no such meaning, and are NaN.
    """
    values = function(a)
    kept = usable_rows(values)
    points, values = a[kept], values[kept]
    shuffled = rng.permutation(b)  # a point is offered the same partners for every factor, so that noise cancels

    def at_partners(frozen: Mask) -> Matrix:
        """For each point, the outputs at another usable point that has the same `frozen` inputs."""
        found, waiting, offered = values.copy(), np.arange(len(values)), b[kept]
        for turn in range(min(_MOST_TRIES, len(b))):
            tried = function(np.where(frozen, points[waiting], offered))
            accepted = np.isfinite(tried).all(axis=1)
            found[waiting[accepted]] = tried[accepted]
            if not len(waiting := waiting[~accepted]):
                break
            offered = shuffled[(waiting + turn) % len(b)]
        return found

    shifted = values - values[0]  # so that a constant has no variance at all
    centred, unrelated = shifted - shifted.mean(axis=0), at_partners(np.zeros(factors.shape[1], bool))
    first = np.array([(centred * (at_partners(factor) - unrelated)).mean(axis=0) for factor in factors])
    total = np.array([0.5 * ((values - at_partners(~factor)) ** 2).mean(axis=0) for factor in factors])
    return (centred**2).mean(axis=0), Orders(first, total, np.full((len(factors), *first.shape), np.nan))
