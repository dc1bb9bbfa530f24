"""A mixture of two regressions, fitted by expectation maximisation, which tells two smooth regimes apart.

Each regime is a Bayesian regression on smooth features. A row is assigned by how well each predicts it when it
is left out, with Student's t for the errors, and by the regimes of its neighbours. A regression that holds
one regime alone is precise, so it gains the rest of that regime and repels the other, whatever their shapes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from locum.forms import Affine, Form, chain, stack
from locum.forms.elementwise import constant
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.numerics.distances import nearest, squared_distances
from locum.numerics.lapack import inverse_cholesky
from locum.numerics.leave_out import leave_one_out
from locum.training.features import nystrom

# Empirical.
_FEATURES, _FEATURES_PER_INPUT = 50, 12
_NEIGHBOURS = 6
_FREEDOM = 3.0  # of Student's t
_FIRST_RIDGE = 1e-4
_LEAST_NOISE = 1e-8


@dataclass(frozen=True, eq=False)
class _Regression:
    """`whitener` is the inverse Cholesky factor of the coefficients' precision over `noise`."""

    coefficients: Vector
    whitener: Matrix
    noise: float
    next_ridge: float

    @staticmethod
    def of(features: Matrix, y: Vector, weights: Vector, ridge: float) -> _Regression:
        rooted = features * np.sqrt(weights)[:, None]
        precision = rooted.T @ rooted + ridge * np.eye(features.shape[1])
        whitener = inverse_cholesky(precision)
        assert whitener is not None  # the least ridge is far above rounding
        coefficients = whitener.T @ (whitener @ (features.T @ (weights * y)))
        determined = len(whitener) - ridge * (whitener**2).sum()
        squares = weights @ (y - features @ coefficients) ** 2
        noise = squares / max(weights.sum() - determined, 0.5) + _LEAST_NOISE
        wanted = noise * (determined + 1) / (coefficients @ coefficients + 0.1)  # MacKay's update
        return _Regression(coefficients, whitener, noise, float(np.clip(wanted, 1e-9, 10.0)))

    def log_density(self, features: Matrix, y: Vector, weights: Vector | float = 0.0) -> tuple[Vector, Vector]:
        """Each row's log density, up to a constant, without the `weights` it had in the fit; and the factor
        by which Student's t discounts it."""
        own_variance = ((features @ self.whitener.T) ** 2).sum(axis=1)  # of the fitted value, over the noise
        in_sample = np.array([own_variance, y - features @ self.coefficients])
        held_out_variance, residuals = leave_one_out(in_sample, weights * own_variance, floor=1e-9)
        variance = self.noise * (1 + held_out_variance)
        scores = residuals**2 / variance
        density = -0.5 * np.log(variance) - (_FREEDOM + 1) / 2 * np.log1p(scores / _FREEDOM)
        return density, np.minimum((_FREEDOM + 1) / (_FREEDOM + scores), 1.0)


@dataclass(frozen=True, eq=False)
class _State:
    """`odds` are each row's log odds of being in the second regime."""

    odds: Vector
    robust_weights: Matrix
    ridges: tuple[float, ...]
    regressions: tuple[_Regression, ...] = ()
    score: float = -np.inf


@dataclass(frozen=True, eq=False)
class Regimes:
    """`second` marks the rows of one regime."""

    second: Mask
    features: Form
    regressions: tuple[_Regression, ...]

    def odds(self, z: Matrix, y: Vector, precision: Vector) -> Vector:
        """The log odds that new rows are of the second regime, from their outputs alone."""
        odds, roots = np.empty(len(y)), np.sqrt(precision)
        for start in range(0, len(y), 4096):
            rows = slice(start, start + 4096)
            features = self.features(z[rows]) * roots[rows, None]
            first, second = (each.log_density(features, y[rows] * roots[rows])[0] for each in self.regressions)
            odds[rows] = second - first
        return odds


def find_regimes(z: Matrix, y: Vector, precision: Vector, least: int, random: np.random.Generator) -> Regimes | None:
    """The likeliest two regimes of at least `least` rows, for points `z` with a total variance near 1."""
    form = _smooth_features(z)
    features, weighted = form(z) * np.sqrt(precision)[:, None], y * np.sqrt(precision)
    neighbours = nearest(z, z, min(_NEIGHBOURS, len(z) - 1) + 1)[1][:, 1:]

    def improved(state: _State, steps: int) -> _State:
        for _ in range(steps):
            earlier, state = state, _step(state, features, weighted, neighbours)
            if abs(state.score - earlier.score) < 0.1:
                break
        return state

    def best(states: list[_State], count: int) -> list[_State]:
        sizeable = [each for each in states if least <= (each.odds > 0).sum() <= len(y) - least]
        return sorted(sizeable, key=lambda each: -each.score)[:count]

    robust_weights, ridges = np.ones((2, len(y))), (_FIRST_RIDGE, _FIRST_RIDGE)
    starts = [_State(np.where(guess, 9.0, -9.0), robust_weights, ridges) for guess in _initial_labels(z, y, random)]
    leaders = best([improved(start, 8) for start in starts], 3)
    winners = best([improved(leader, 30) for leader in leaders], 1)
    return Regimes(winners[0].odds > 0, form, winners[0].regressions) if winners else None


def _step(state: _State, features: Matrix, y: Vector, neighbours: Matrix) -> _State:
    """One step of expectation maximisation."""
    shares = expit([-state.odds, state.odds])
    # A precise regression is spoilt by a trace of the other regime, so doubtful rows count for little.
    weights = shares**2 * state.robust_weights
    regressions = tuple(_Regression.of(features, y, *each) for each in zip(weights, state.ridges, strict=True))
    results = [each.log_density(features, y, own) for each, own in zip(regressions, weights, strict=True)]
    densities, robust_weights = np.swapaxes(results, 0, 1)
    joint = densities + np.log((shares[:, neighbours].sum(axis=2) + 0.3) / (neighbours.shape[1] + 0.6))
    ridges = tuple(each.next_ridge for each in regressions)
    return _State(joint[1] - joint[0], robust_weights, ridges, regressions, float(np.logaddexp(*joint).sum()))


def _smooth_features(z: Matrix) -> Form:
    """A constant and the leading eigenfunctions of a wide Gaussian kernel, each times its prior spread."""
    kernels, whitener = nystrom(z[:: -(-len(z) // 200)], 0.6, least=1e-12)
    whitener = whitener[:, -max(_FEATURES, _FEATURES_PER_INPUT * z.shape[1]) :]
    leading = Affine(whitener.T, np.zeros(whitener.shape[1]))
    return stack([constant(z.shape[1], 3.0), chain(kernels, leading)])


def _initial_labels(z: Matrix, y: Vector, random: np.random.Generator) -> list[Mask]:
    """Rows that may be of one regime: by their output, their residual from a plane, or a side of the data."""
    plane = np.column_stack([z, np.ones(len(z))])
    slopes = np.linalg.lstsq(plane, y)[0]
    residuals = y - plane @ slopes
    guesses = [y > _best_cut(y), residuals > _best_cut(residuals), y > np.median(y)]
    widest = np.argsort(-z.std(axis=0), kind="stable")[:2]
    for along in (z @ slopes[:-1], *z.T[widest]):
        guesses += [along > np.quantile(along, 0.7), along < np.quantile(along, 0.3)]
    both = np.column_stack([z, y])
    seeds = random.choice(len(y), min(8, len(y)), replace=False)
    guesses += [distances < np.quantile(distances, 0.25) for distances in squared_distances(both[seeds], both)]
    return list({guess.tobytes(): guess for guess in guesses if guess.any()}.values())


def _best_cut(values: Vector) -> float:
    """The cut that leaves the least variance within its two sides."""
    ordered, below = np.sort(values), np.arange(1, len(values))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    return float(ordered[np.argmax(sums**2 / (below * below[::-1]))])
