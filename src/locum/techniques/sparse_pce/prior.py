"""An empirical Bayes prior on each term's coefficient, learned from the estimates of all coefficients.

The log of a coefficient's typical square is linear in its term's covariates: its degree in each input, and the
sizes of the terms that it extends (heredity). About that size, the coefficient is a mixture of normal
distributions from nil to large. Slopes and shares maximise the likelihood of noisy estimates.
"""

from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntMatrix, Matrix, Vector
from locum.numerics.index_sets import keys, unit_keys

# All empirical. The components' variances relative to the typical square, and their shares at first.
_SPREADS = np.exp([-60.0, -4.2, -1.8, -0.6, 0.6, 1.8, 4.2])
_SHARES = np.array([0.15, 0.1, 0.15, 0.25, 0.2, 0.1, 0.05])
_HEAVY_TAIL = 1e-3  # the share of one more component, as wide as the estimate asks
_PENALTY = 0.15  # on the slopes' squares
_LONGEST_STEP = 4.0  # in any term's log size


def covariates(indices: IntMatrix, fitted: IntMatrix, coefficients: Vector, floor: float) -> Matrix:
    """(terms, covariates), given the `coefficients` of the terms `fitted`. Squares below `floor` are nil."""
    order = np.argsort(known := keys(fitted))
    known, sizes = known[order], np.log1p(coefficients[order] ** 2 / floor)
    term, j = np.nonzero(indices)
    own, unit, degree = keys(indices)[term], unit_keys(indices.shape[1])[j], indices[term, j]
    relatives = np.stack(
        [own - unit, own - unit * np.minimum(degree, 2), own - unit * degree, unit * degree]
        + [own + unit * step for step in (1, 2)]
    )
    places = np.minimum(np.searchsorted(known, relatives), len(known) - 1)
    found = np.where(known[places] == relatives, sizes[places], 0.0) - sizes.max()
    parent, grandparent, without, alone, child, grandchild = 0.3 * found
    inputs = np.bincount(term, minlength=len(indices))

    def mean(values: Vector) -> Vector:
        return np.bincount(term, values, len(indices)) / np.maximum(inputs, 1)

    def greatest(values: Vector) -> Vector:
        result = np.full(len(indices), -0.3 * sizes.max())
        np.maximum.at(result, term, values)
        return result

    shape = [np.ones(len(indices)), indices.sum(axis=1), inputs, inputs == 1]
    heredity = [greatest(parent), *map(mean, (parent, grandparent, without, np.maximum(parent, grandparent)))]
    others = [0.5 * mean(alone) * inputs * (inputs > 1), greatest(np.maximum(child, grandchild))]
    return np.column_stack([*shape, *heredity, *others, 0.45 * indices, 0.45 * (indices > 0)])


def first_guess(covariates: Matrix) -> Vector:
    """A ranking before any slope is known: by the parents' sizes, and against the degree."""
    return 2 * covariates[:, 5] - 0.5 * covariates[:, 1]


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """A coefficient's posterior mean is `kept` times its estimate; `lost` is the rest, computed apart for
    precision. `variance` is the variance among the components' means, in units of the estimate's variance."""

    kept: Vector
    lost: Vector
    variance: Vector


@dataclass(frozen=True, eq=False)
class Prior:
    """Its methods take each term's `covariates`, the `squares` of estimates of the coefficients, and those
    estimates' `variances`."""

    slopes: Vector
    shares: Vector

    @staticmethod
    def first(covariates: Matrix, squares: Vector, variances: Vector) -> Prior:
        """A start, by weighted least squares on the logs of the squares."""
        clear = squares > 9 * variances
        weighted = covariates.T * np.where(clear, 1.0, 0.2)
        sizes = np.log(np.where(clear, squares, variances * np.exp(-2.0)))
        return Prior(
            np.linalg.solve(weighted @ covariates + np.diag(_penalties(covariates)), weighted @ sizes), _SHARES
        )

    def improved(self, covariates: Matrix, squares: Vector, variances: Vector) -> Prior:
        """One step of Fisher scoring for the slopes, and one of expectation–maximisation for the shares."""
        chances, totals = (part[:-1] for part in self._components(covariates, squares, variances))
        kept = 1 - variances / totals
        gradient = 0.5 * (chances * kept * (squares / totals - 1)).sum(axis=0)
        curvature = 0.25 * ((chances * kept**2).sum(axis=0) + gradient**2) + 1e-3
        penalties = _penalties(covariates)
        information = (covariates.T * curvature) @ covariates + np.diag(penalties)
        step = np.linalg.solve(information, covariates.T @ gradient - penalties * self.slopes)
        longest = np.abs(covariates @ step)[curvature > 0.01].max(initial=_LONGEST_STEP)
        counts = chances.sum(axis=1) + 5 * _SHARES
        return Prior(self.slopes + step * _LONGEST_STEP / longest, counts / counts.sum())

    def shrinkage(self, covariates: Matrix, squares: Vector, variances: Vector) -> Shrinkage:
        chances, totals = self._components(covariates, squares, variances)
        each = variances / totals
        lost = (chances * each).sum(axis=0)
        variance = (chances * (each - lost) ** 2).sum(axis=0) * squares / variances
        return Shrinkage(np.maximum(1 - lost, 0.0), lost, variance)

    def _components(self, covariates: Matrix, squares: Vector, variances: Vector) -> tuple[Matrix, Matrix]:
        """Each component's probability, and the estimate's variance under it: (components, terms)."""
        typical = np.exp(np.minimum(covariates @ self.slopes, 3.0))
        totals = np.vstack([_SPREADS[:, None] * typical, squares + 1e4 * variances]) + variances
        chances = np.append(self.shares, _HEAVY_TAIL)[:, None] * np.exp(-0.5 * squares / totals) / np.sqrt(totals)
        return chances / chances.sum(axis=0), totals


def _penalties(covariates: Matrix) -> Vector:
    return np.append(1e-4, np.full(covariates.shape[1] - 1, _PENALTY))  # the intercept is all but free
