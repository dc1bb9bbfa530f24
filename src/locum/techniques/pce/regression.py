"""A sample as a linear regression on products of polynomials. All the polynomial techniques build on this."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError
from locum.forms import Form, Posterior, Products, chain, scaled
from locum.forms.polynomial import Polynomial
from locum.numerics.arrays import Cube, IntMatrix, IntVector, Mask, Matrix, Vector
from locum.numerics.polynomials import Basis, product_slopes, products
from locum.training import Fit, Sample
from locum.training.formula import formula_of

_BLOCK_NUMBERS = 2**23
_LEVERAGE_POINTS = 4000  # more would only make the model file larger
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
                size = max(float(np.sqrt(np.mean(slopes[:, known] ** 2))), 1.0)  # steep slopes must not dominate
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
        """The weighted observations: (observations, outputs)."""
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
        """The weighted design matrix, transposed: (terms, observations)."""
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
        """The expansion as a form of the sample's columns; without coefficients, its terms."""
        return self.of_columns(Products.of(self.basis.a, self.basis.b, indices, coefficients))

    def of_columns(self, form: Form) -> Form:
        """A form of the polynomials' variables, as one of the sample's columns."""
        return chain(self.warp, form) if self.warp else form

    def variance(self, indices: IntMatrix, error: float, priors: Vector | None = None) -> Form:
        """The fit's variance, if observations have variance `error` and coefficients `priors` times that."""
        rows = np.linspace(0, len(self.sample) - 1, min(len(self.sample), _LEVERAGE_POINTS)).astype(int)
        noise = len(rows) / len(self.sample) / np.maximum(self.root_weights[rows] ** 2, 1e-12)
        trend = self.expansion(indices)
        if priors is not None:
            trend = scaled(trend, np.sqrt(priors))
        # With derivatives in the fit, the values alone may leave some terms undetermined.
        ridge = 1.0 if priors is not None or self._derivatives else 0.0
        return scaled(Posterior(self.sample.x[rows], noise, trend=trend, ridge=ridge), error)


def best_fit(candidates: list[Regression], solve: Callable[[Regression], tuple[Fit, float]]) -> Fit:
    """The fit with the least error, as `solve` estimates it. A candidate that `solve` refuses is passed over,
    as when heavy tails leave an input too few polynomials, unless it refuses all."""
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
    """The prior variances that a ridge stands for, over that of the noise. It leaves the constant free."""
    return np.where(indices.any(axis=1), 1 / ridge, 1e6) if ridge else None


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


def with_formula(fit: Fit, sample: Sample, terms: int) -> Fit:
    """The fit with its formula among its details, if that is short enough to read."""
    scaling = sample.scaling
    polynomial = Polynomial.of(chain(scaling.input_form, fit.form, scaling.output_form), 0)
    if polynomial is None or fit.form.n_out > 1 or terms > _READABLE_TERMS:
        return fit
    inputs = {column.source: column.input for column in sample.columns}
    return replace(fit, details=fit.details | {"formula": formula_of(polynomial, inputs)})
