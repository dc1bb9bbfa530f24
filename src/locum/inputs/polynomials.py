"""The quadrature rule and the orthonormal polynomials of an input's distribution."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from locum.inputs.marginal import SCORES, Marginal
from locum.numerics.arrays import Vector
from locum.numerics.polynomials import Family, hermite, jacobi, laguerre, legendre, stieltjes

_FAR_SCORES = np.linspace(-30.0, 30.0, 3841)  # with an exponential tail, degree 60 needs scores up to 25


@dataclass(frozen=True, eq=False)
class Rule:
    """A quadrature rule for a distribution: the mean of f is `weights @ f(nodes)`."""

    nodes: Vector
    weights: Vector
    scores: Vector | None = None  # the nodes' standard normal scores, where the distribution is continuous


@lru_cache(maxsize=128)
def quadrature(marginal: Marginal) -> Rule:
    """The trapezoidal rule in normal scores, which converges geometrically for a smooth density."""
    if marginal.discrete:
        return Rule(*marginal.masses())
    scores = SCORES if marginal.family == "table" or marginal.bounded else _FAR_SCORES
    with np.errstate(all="ignore"):
        nodes = marginal.at_scores(scores)
        known = np.abs(nodes) < 1e100
    weights = np.exp(-(scores[known] ** 2) / 2)
    return Rule(nodes[known], weights / weights.sum(), scores[known])


@lru_cache(maxsize=512)
def family(marginal: Marginal, degree: int, log: bool = False) -> Family:
    """The polynomials in x, or in log x, that are orthonormal for `marginal`.

    The family ends below `degree` if the distribution has too few values or too few finite moments.
    """
    given = marginal.parameters
    loc, scale = given.get("loc", 0.0), given.get("scale", 1.0)
    gamma_shapes = {"gamma": given.get("a"), "erlang": given.get("a"), "expon": 1.0}
    if log and marginal.lognormal:
        standard, loc, scale = hermite(degree), np.log(scale), given["s"]
    elif log:
        return _computed(quadrature(marginal), degree, log)
    elif marginal.family == "uniform":
        low, high = marginal.support
        standard, loc, scale = legendre(degree), low / 2 + high / 2, high / 2 - low / 2
    elif marginal.family == "norm":
        standard = hermite(degree)
    elif marginal.family == "beta":
        standard = jacobi(degree, given["a"], given["b"])
    elif shape := gamma_shapes.get(marginal.family):
        standard = laguerre(degree, shape)
    else:
        return _computed(quadrature(marginal), degree, log)
    return Family(loc + scale * standard.a, np.append(1.0, scale * standard.b[1:]))


def _computed(rule: Rule, degree: int, log: bool) -> Family:
    """By the discretised Stieltjes procedure, for a distribution whose recurrence has no closed form."""
    usable = rule.nodes > 0 if log else np.ones(len(rule.nodes), bool)
    nodes = np.log(rule.nodes[usable]) if log else rule.nodes
    if rule.scores is not None:
        degree = min(degree, _degrees_with_variance(nodes, rule.scores[usable], degree))
    return stieltjes(degree, nodes[None], rule.weights[usable])[0]


def _degrees_with_variance(nodes: Vector, scores: Vector, most: int) -> int:
    """The highest power whose mean square the rule captures: its integrand must be negligible at both ends."""
    distance = np.log(np.abs(nodes - nodes[np.abs(scores).argmin()]) + 1e-300)
    integrands = 2 * np.arange(1, most + 1)[:, None] * distance - scores**2 / 2
    lost = integrands[:, [0, -1]].max(axis=1) > integrands.max(axis=1) - np.log(1e4)
    return max(int(lost.argmax()), 1) if lost.any() else most
