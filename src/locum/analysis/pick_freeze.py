"""Sobol indices by sampling: the outputs at points that share some inputs and differ in the rest.

Each estimator returns one replicate's variances, (factors, outputs) for first order and total and
(factors, factors, outputs) for pairs, after the outputs' own variance.
"""

import numpy as np

from locum.analysis.population import Population, require_some
from locum.numerics.arrays import Cube, Mask, Matrix, Vector

Variances = tuple[Vector, Matrix, Matrix, Cube]

_TRIES = 200


def independent(population: Population, unit: Matrix, factors: Mask) -> Variances:
    """Saltelli's (2002) design of two samples, A and B, and each with one factor from the other.

    Every estimate is a product of differences, as in Jansen (1999), so small indices have small errors.
    """
    a, b = (population.at(half) for half in np.hsplit(unit, 2))
    at_a, at_b = population.evaluate(a)[0], population.evaluate(b)[0]
    into_b = np.array([population.evaluate(np.where(own, a, b))[0] - at_b for own in factors])
    into_a = np.array([population.evaluate(np.where(own, b, a))[0] - at_a for own in factors])
    # A sliver where the model has no value can escape the population's probes.
    if not (usable := np.isfinite(into_a + into_b).all(axis=(0, 2))).all():
        require_some(usable)
        at_a, at_b, into_a, into_b = at_a[usable], at_b[usable], into_a[:, usable], into_b[:, usable]
    crossed = (into_b.transpose(2, 0, 1) @ into_a.transpose(2, 1, 0)).transpose(1, 2, 0) / len(at_a)
    first = -0.5 * crossed.diagonal().T
    total = 0.25 * (into_a**2 + into_b**2).mean(axis=1)
    variance = (np.concatenate([at_a, at_b]) - at_a[0]).var(axis=0)
    return variance, first, total, (crossed + crossed.transpose(1, 0, 2)) / 2


def constrained(population: Population, unit: Matrix, factors: Mask, random: np.random.Generator) -> Variances:
    """On part of the inputs' space, where they are not independent (Kucherenko, Klymenko and Shah 2017).

    First order is the variance of the mean given a factor, and total is the mean variance given all others.
    Pairs have no such meaning, and are NaN.
    """
    points, spares = (population.at(half) for half in np.hsplit(unit, 2))
    values, counted = population.evaluate(points)
    require_some(counted)
    shuffled = random.permutation(spares)  # a point meets the same spares for every factor, so noise cancels
    own_points, own = points[counted], values[counted]

    def partners(kept: Mask) -> Matrix:
        """For each point, the outputs at another that counts and shares the `kept` inputs."""
        found, waiting, fresh = own.copy(), np.arange(len(own)), spares[counted]
        for turn in range(min(_TRIES, len(spares))):
            tried, accepted = population.evaluate(np.where(kept, own_points[waiting], fresh))
            found[waiting[accepted]] = tried[accepted]
            if not len(waiting := waiting[~accepted]):
                break
            fresh = shuffled[(waiting + turn) % len(spares)]
        return found

    centred, stranger = own - own[0] - (own - own[0]).mean(axis=0), partners(np.zeros(factors.shape[1], bool))
    first = np.array([(centred * (partners(factor) - stranger)).mean(axis=0) for factor in factors])
    total = np.array([0.5 * ((own - partners(~factor)) ** 2).mean(axis=0) for factor in factors])
    return (centred**2).mean(axis=0), first, total, np.full((len(factors), *first.shape), np.nan)
