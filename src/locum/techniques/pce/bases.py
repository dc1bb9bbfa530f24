"""The orthonormal polynomials for each column of a sample (Xiu and Karniadakis 2002)."""

import numpy as np

from locum.errors import LocumError
from locum.forms import Affine, Form, chain, stack
from locum.forms.elementwise import LOG, SQRT, SQUARE, elementwise
from locum.inputs import Marginal
from locum.inputs.polynomials import family, quadrature
from locum.numerics.arrays import IntVector, Matrix
from locum.numerics.polynomials import Basis, Family, legendre, stieltjes
from locum.techniques.pce.regression import Regression
from locum.training import Column, Sample

_TAIL_DEGREE = 16
_OSCILLATION = 5.0  # how much larger polynomials may be between an input's levels than on them


def regressions(sample: Sample, degree: int, follow_data: bool = False) -> list[Regression]:
    """The sample in its inputs' own polynomials and, if some have heavy tails, in those of their asinh too.

    Polynomials in a heavy-tailed input may not converge, or not exist. An input without a distribution is
    taken as uniform on its range, or with `follow_data` as spread like the data.
    """
    marginals = [_usable_marginal(column) for column in sample.columns]
    highest = np.minimum(degree, distinct_values(sample) - 1).tolist()
    if follow_data and sample.gradients is None:
        highest = [_stable_degree(sample, j, most) for j, most in enumerate(highest)]
    spread = _data_families(sample.x, max(highest)) if follow_data else None
    families = []
    for j, (column, marginal) in enumerate(zip(sample.columns, marginals, strict=True)):
        if marginal is not None:
            own = family(marginal, degree, column.log).scaled(column.centre, column.half_width)
        elif column.level is not None:
            own = stieltjes(1, sample.x[None, :, j], np.ones(len(sample)))[0]
        else:
            own = spread[j] if spread else legendre(highest[j])
        families.append(Family(own.a[: highest[j] + 1], own.b[: highest[j] + 1]))
    plain = Regression(sample, Basis.of(families))
    heavy = {j: m for j, m in enumerate(marginals) if m and _heavy_tailed(m, sample.columns[j].log)}
    return [plain, _warped(sample, families, heavy, highest)] if heavy else [plain]


def _usable_marginal(column: Column) -> Marginal | None:
    """The column's distribution, if it has one that polynomials can be made orthonormal for."""
    marginal = column.marginal
    if marginal is None or column.level is not None:
        return None
    if not marginal.finite_variance:
        raise LocumError(
            f"Input {column.input.name!r} has no finite variance as {marginal}, so it has no orthonormal "
            "polynomials. Truncate its distribution, or use a technique such as 'gp'."
        )
    low = marginal.support[0]
    return None if column.log and (low < 0 or (low == 0 and marginal.discrete)) else marginal


def distinct_values(sample: Sample) -> IntVector:
    """How many polynomials the data can tell apart in each column. A derivative counts as one more value."""
    counts = 1 + (np.diff(np.sort(sample.x[:20_000], axis=0), axis=0) > 1e-9).sum(axis=0)
    if len(sample) > 20_000 and counts.min() < 100:
        counts = 1 + (np.diff(np.sort(sample.x, axis=0), axis=0) > 1e-9).sum(axis=0)
    if sample.gradients is not None:
        counts = counts * (1 + np.isfinite(sample.gradients).any(axis=(0, 1)))
    return counts


def _stable_degree(sample: Sample, j: int, most: int) -> int:
    """For an input run at a few levels, the highest degree that cannot oscillate between them (Runge).

    Held-out rows share those levels, so no error estimate would show it.
    """
    marginal = sample.columns[j].marginal
    if most < 7 or (marginal and marginal.discrete):
        return most
    levels = np.unique(sample.x[:, j].round(3))
    if len(levels) > min(len(sample) // 2, 200):
        return most
    between = np.interp(np.linspace(0, len(levels) - 1, 8 * len(levels)), np.arange(len(levels)), levels)
    own = stieltjes(min(most, len(levels) - 1), levels[None], np.ones(len(levels)))[0]
    growth = np.cumsum((own.values(between) ** 2).mean(axis=1) - 1)
    return min(most, max(int((growth < _OSCILLATION**2).sum()) - 1, 6))


def _data_families(x: Matrix, degree: int) -> list[Family]:
    """Orthonormal for the data's spread, smoothed into its gaps and a little past its ends.

    Polynomials of the data alone are small on its points and may be enormous between them.
    """
    ordered = np.sort(x, axis=0)[np.linspace(0, len(x) - 1, min(len(x), 200)).round().astype(int)].T
    span = min(max(2, len(x) // 50), ordered.shape[1] - 1)
    reach = 2 / span * ordered.shape[1] / len(x)  # twice the usual gap at that end
    low = ordered[:, :1] - reach * (ordered[:, span, None] - ordered[:, :1])
    high = ordered[:, -1:] + reach * (ordered[:, -1:] - ordered[:, -1 - span, None])
    ordered = np.hstack([low, ordered, high])
    between = [ordered[:, :-1] + share * np.diff(ordered) for share in (1 / 3, 2 / 3)]
    even = np.tile(np.cos(np.linspace(0, np.pi, 48)), (x.shape[1], 1))
    nodes = np.hstack([even, ordered, *between])
    weights = np.ones(nodes.shape[1])
    weights[:48] = 0.02 * nodes.shape[1] / 48
    return stieltjes(degree, nodes, weights)


def _heavy_tailed(marginal: Marginal, log: bool) -> bool:
    """Whether moments run out, or grow faster than an exponential tail's, whose b[k] is linear in k."""
    if marginal.discrete or marginal.values is not None or np.isfinite(marginal.support).all():
        return marginal.family == "table" and family(marginal, _TAIL_DEGREE, log).degree < 6
    own = family(marginal, _TAIL_DEGREE, log)
    return own.degree < _TAIL_DEGREE or own.b[-1] > 2.5 * own.b[_TAIL_DEGREE // 2]


def _warped(sample: Sample, families: list[Family], heavy: dict[int, Marginal], highest: list[int]) -> Regression:
    """The regression in asinh of each `heavy` column, about its median. Forms write asinh as `log(t + √(t² + 1))`."""
    families, count = list(families), len(families)
    parts: list[Form] = [elementwise(count, sources=[j]) for j in range(count)]
    for j, marginal in heavy.items():
        column, rule = sample.columns[j], quadrature(marginal)
        nodes = np.append(marginal.at_scores([-1.0, 0.0, 1.0]), rule.nodes)
        z = ((np.log(nodes) if column.log else nodes) - column.centre) / column.half_width
        median, width = z[1], z[2] - z[0]
        families[j] = stieltjes(highest[j], np.arcsinh((z[None, 3:] - median) / width), rule.weights)[0]
        parts[j] = chain(
            elementwise(count, [0, SQUARE], sources=[j, j], shift=median, scale=1 / width, offset=[0, 1]),
            elementwise(2, [0, SQRT]),
            Affine(np.ones((1, 2)), np.zeros(1)),
            elementwise(1, LOG, knee=1e-12),
        )
    return Regression(sample, Basis.of(families), stack(parts))
