"""What the polynomial techniques share: a basis for a sample, its regression rows, and the forms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError
from locum.forms import Affine, Form, Posterior, Products, chain, scaled, stack
from locum.forms.elementwise import LOG, SQRT, SQUARE, elementwise
from locum.forms.polynomial import Polynomial
from locum.inputs import Marginal
from locum.inputs.polynomials import family, quadrature
from locum.numerics.arrays import Cube, IntMatrix, IntVector, Mask, Matrix, Vector
from locum.numerics.polynomials import Basis, Family, legendre, product_slopes, products, stieltjes
from locum.training import Column, Fit, Sample
from locum.training.formula import formula_of

_BLOCK_NUMBERS = 2**23
_LEVERAGE_POINTS = 4000  # more would only make the model file larger
_TAIL_DEGREE = 16
_SWING = 5.0  # how much larger polynomials may be between an input's levels than on them
_READABLE_TERMS = 100


@dataclass(frozen=True, eq=False)
class Regression:
    """A sample as weighted observations of polynomials: each run's value, and then its known derivatives.

    The polynomials are in the sample's columns, or in the `warp` of them.
    """

    sample: Sample
    basis: Basis
    warp: Form | None = None

    def take(self, rows: IntVector) -> Regression:
        return self if len(rows) == len(self.sample) else replace(self, sample=self.sample.take(rows))

    def reweighted(self, weights: Vector) -> Regression:
        return replace(self, sample=replace(self.sample, weights=weights / weights.mean()))

    @cached_property
    def z(self) -> Matrix:
        return self.warp(self.sample.x) if self.warp else self.sample.x

    @cached_property
    def table(self) -> Cube:
        size = 8.0 * self.basis.a.size * len(self.z)
        limits.require_memory(2 * size, f"A basis on {len(self.z):,} rows", "Lower the degree.")
        return self.basis.table(self.z)

    @cached_property
    def root_weights(self) -> Vector:
        return np.sqrt(np.ones(len(self.sample)) if self.sample.weights is None else self.sample.weights)

    @cached_property
    def _derivatives(self) -> list[tuple[int, Mask, Vector]]:
        """For each column with known derivatives: where they are known, and their rows' weights."""
        found = []
        for j, slopes in enumerate(() if self.sample.gradients is None else self.sample.gradients.T):
            if (known := np.isfinite(slopes).all(axis=0)).any():
                size = max(float(np.sqrt(np.mean(slopes[:, known] ** 2))), 1.0)  # steep slopes must not rule
                found.append((j, known, self.root_weights[known] / size))
        return found

    @cached_property
    def _slopes(self) -> Cube:
        slopes = self.basis.table(self.z, slopes=True)
        if self.warp:
            slopes *= self.warp.jacobian(self.sample.x)[1].diagonal(axis1=1, axis2=2).T[:, None]
        return slopes

    @cached_property
    def targets(self) -> Matrix:
        """(observations, outputs)."""
        parts = [self.sample.y * self.root_weights[:, None]]
        if (gradients := self.sample.gradients) is not None:
            parts += [gradients[known, :, j] * weights[:, None] for j, known, weights in self._derivatives]
        return np.concatenate(parts)

    @cached_property
    def runs(self) -> IntVector:
        """The run that each observation belongs to."""
        derivatives = [np.flatnonzero(known) for _, known, _ in self._derivatives]
        return np.concatenate([np.arange(len(self.sample)), *derivatives])

    def terms(self, indices: IntMatrix) -> Matrix:
        """(terms, observations)."""
        values = products(self.table, indices)
        if self.sample.weights is not None:
            values *= self.root_weights
        slopes = [
            product_slopes(self.table, self._slopes, indices, j)[:, known] * weights
            for j, known, weights in self._derivatives
        ]
        return np.hstack([values, *slopes]) if slopes else values

    def blocks(self, indices: IntMatrix) -> Iterator[tuple[Matrix, Matrix]]:
        """The terms and targets, a bounded number of observations at a time."""
        count = 1 + len(self.runs) * max(len(indices), self.basis.a.size) // _BLOCK_NUMBERS
        for rows in np.array_split(np.arange(len(self.sample)), min(count, len(self.sample))):
            part = self.take(rows)
            yield part.terms(indices), part.targets

    def expansion(self, indices: IntMatrix, coefficients: Matrix | None = None) -> Form:
        return self.of_columns(Products.of(self.basis.a, self.basis.b, indices, coefficients))

    def of_columns(self, form: Form) -> Form:
        """A form of the polynomials' variables, as one of the sample's columns."""
        return chain(self.warp, form) if self.warp else form

    def leverage(self, indices: IntMatrix, error: float, priors: Vector | None = None) -> Form:
        """The fit's variance, if observations have variance `error` and coefficients `priors` times that."""
        rows = np.linspace(0, len(self.sample) - 1, min(len(self.sample), _LEVERAGE_POINTS)).astype(int)
        noise = len(rows) / len(self.sample) / np.maximum(self.root_weights[rows] ** 2, 1e-12)
        trend = self.expansion(indices)
        if priors is not None:
            trend = scaled(trend, np.sqrt(priors))
        # With derivatives in the fit, the values alone may leave some terms undetermined.
        ridge = 1.0 if priors is not None or self._derivatives else 0.0
        return scaled(Posterior(self.sample.x[rows], noise, trend=trend, ridge=ridge), error)


def regressions(sample: Sample, degree: int, follow_data: bool = False) -> list[Regression]:
    """The sample in its inputs' own polynomials and, if some have heavy tails, in those of their asinh too.

    Polynomials in a heavy-tailed input may not converge, or not exist. An input without a distribution is
    taken as uniform on its range, or with `follow_data` as spread like the data.
    """
    marginals = [_usable_marginal(column) for column in sample.columns]
    highest = np.minimum(degree, distinct_values(sample) - 1).tolist()
    if follow_data and sample.gradients is None:
        highest = [_steady_degree(sample, j, most) for j, most in enumerate(highest)]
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


def _steady_degree(sample: Sample, j: int, most: int) -> int:
    """For an input run at a few levels, the highest degree that cannot swing wildly between them (Runge).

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
    swings = np.cumsum((own.values(between) ** 2).mean(axis=1) - 1)
    return min(most, max(int((swings < _SWING**2).sum()) - 1, 6))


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


def best_fit(candidates: list[Regression], solve: Callable[[Regression], tuple[Fit, float]]) -> Fit:
    """The fit with the least error, as `solve` estimates it, among those that can be made."""
    results, refusal = [], None
    for regression in candidates:
        try:
            results.append(solve(_with_noise_weights(regression, solve)))
        except LocumError as error:
            refusal = refusal or error
    if refusal and not results:
        raise refusal
    return min(results, key=lambda result: np.nan_to_num(result[1], nan=np.inf))[0]


def _with_noise_weights(regression: Regression, solve: Callable[[Regression], tuple[Fit, float]]) -> Regression:
    """Rows weighted by 1 / (known noise + the model's own error), the latter from a first fit."""
    sample = regression.sample
    if sample.noise_variance is None or not sample.noise_variance.any():
        return regression
    noise, given = sample.noise_variance.mean(axis=1), regression.root_weights**2
    first, _ = solve(regression.reweighted(given / (noise + np.median(noise) + 1e-6 * noise.mean())))
    squares = ((first.form(sample.x) - sample.y) ** 2).mean(axis=1)
    levels = (squares.mean() * np.logspace(-10, 0, 21) + 1e-12 * noise.mean())[:, None]
    own = levels[(np.log(noise + levels) + squares / (noise + levels)).sum(axis=1).argmin()]
    return regression.reweighted(given / (noise + own))


def ridge_priors(indices: IntMatrix, ridge: float) -> Vector | None:
    """The priors that a ridge stands for. It leaves the constant free."""
    return np.where(indices.any(axis=1), 1 / ridge, 1e6) if ridge else None


def inputs_of(indices: IntMatrix, sample: Sample) -> list[str]:
    """The names of the inputs that some term involves."""
    return list(dict.fromkeys(sample.columns[j].input.name for j in np.flatnonzero(indices.any(axis=0))))


def degrees_of(value: object, owner: str) -> tuple[int, ...]:
    """A technique's `degree` option, which is one whole number or several, as rising numbers."""
    values: list[Any] = list(value) if isinstance(value, range | list | tuple | np.ndarray) else [value]
    whole = all(isinstance(each, int | np.integer) and not isinstance(each, bool) for each in values)
    if not (values and whole and min(values) >= 0 and max(values) <= limits.DEGREE):
        raise LocumError(
            f"{owner}: degree must be a whole number from 0 to {limits.DEGREE}, or several such as "
            f"range(1, 8), not {value!r}."
        )
    return tuple(sorted({int(each) for each in values}))


def category_caps(regression: Regression) -> IntVector:
    """Each column's highest degree. A category's first indicator gets none, since the others imply it."""
    sources = np.array([column.source for column in regression.sample.columns])
    first_of_several = np.append(sources[1:] == sources[:-1], False) & np.append(True, np.diff(sources) > 0)
    return np.where(first_of_several, 0, regression.basis.degrees)


def one_level_each(indices: IntMatrix, sample: Sample) -> IntMatrix:
    """Without the terms that multiply two indicators of one category, which add nothing."""
    starts = np.unique([column.source for column in sample.columns], return_index=True)[1]
    if len(starts) == indices.shape[1]:
        return indices
    return indices[np.add.reduceat(indices > 0, starts, axis=1, dtype=int).max(axis=1) <= 1]


def with_formula(fit: Fit, sample: Sample) -> Fit:
    """The fit with its formula among its details, if that is short enough to read."""
    scaling = sample.scaling
    polynomial = Polynomial.of(chain(scaling.input_form, fit.form, scaling.output_form), 0)
    if polynomial is None or fit.form.n_out > 1 or fit.details["terms"] > _READABLE_TERMS:
        return fit
    inputs = {column.source: column.input for column in sample.columns}
    return replace(fit, details=fit.details | {"formula": formula_of(polynomial, inputs)})
