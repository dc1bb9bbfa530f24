"""Quick tests of how the columns of a table depend on each other, from which their roles are judged.

Each test fits Gaussian processes with a few fixed kernels, to the values and to their ranks. The evidence for a
model is the logarithm of its restricted likelihood over that of pure noise (Rasmussen and Williams 2006, 5.4).
The thresholds are empirical; `benchmarks/files.py roles` measures how often they mislead.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

CLEAR_EVIDENCE = 4.5  # unrelated columns reach it in about one test of a thousand

_MOST_ROWS = 200
_MOST_ROWS_IF_WIDE = 100  # each of more than 15 columns is tested against the rest, which must stay quick
_FEWEST_ROWS = 12
_FEWEST_RANKED_ROWS = 9  # fewer often fall in the same order by chance
_CLOSE = 0.1  # of each column's range
_MOST_SOURCES = 100
_LENGTHS = (0.4, 1, 2, 4)  # in standard deviations
_NOISE_RATIOS = np.logspace(-8, 1, 28)  # of the noise's variance to the signal's
_RELATED = 0.7  # a fit that leaves more of the variance unexplained shows nothing
_NO_NOISE = 0.03


@dataclass(frozen=True)
class Relation:
    """How well some columns explain another. The defaults are those of unrelated columns."""

    unexplained: float = 1.0  # the share of its variance, by leave-one-out
    evidence: float = 0.0
    may_be_exact: bool = False  # a function without noise fits about as well as any


class Dependence:
    """Tests among the columns of a frame, on a sample of its complete rows. Constant columns explain nothing."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if len(frame) > (most := _MOST_ROWS if frame.shape[1] <= 15 else _MOST_ROWS_IF_WIDE):
            frame = frame.sample(most, random_state=0)
        coded = {name: _as_numbers(column) for name, column in frame.items()}
        # A column with many gaps is not judged, since the others would lose those rows too.
        coded = {name: values for name, values in coded.items() if 2 * np.isfinite(values).sum() >= values.size}
        complete = np.all([np.isfinite(values).all(axis=1) for values in coded.values()], axis=0)
        coded = {name: values[complete] for name, values in coded.items()}
        coded = {name: values[:, (values != values[:1]).any(axis=0)] for name, values in coded.items()}
        values = {name: _standardised(values) for name, values in coded.items() if values.size}
        self._scales = [values]
        if np.sum(complete) >= _FEWEST_RANKED_ROWS:
            self._scales.append({name: _standardised(_ranks(columns)) for name, columns in values.items()})

    def relations(self, targets: list[str], sources: list[str]) -> dict[str, Relation]:
        """How well the sources explain each target: not at all, unless the evidence is clear."""
        found = dict.fromkeys(targets, Relation())
        targets, sources = self._varying(targets), self._varying(sources)
        if not targets or not 0 < len(sources) < _MOST_SOURCES:
            return found
        rows = _spread_rows(np.hstack([self._scales[0][name] for name in [*sources, *targets]]))
        for columns in self._scales:
            x, y = np.hstack([columns[name] for name in sources]), np.hstack([columns[name][:, :1] for name in targets])
            for name, fit in zip(targets, _best_fits(x[rows], y[rows]), strict=True):
                if fit.evidence > CLEAR_EVIDENCE and fit.unexplained < min(found[name].unexplained, _RELATED):
                    found[name] = fit
        return found

    def unexplained(self, targets: list[str], sources: list[str]) -> float:
        """The smallest share of a target's variance that the sources leave unexplained."""
        return min(relation.unexplained for relation in self.relations(targets, sources).values())

    def effect(self, name: str, others: list[str], outputs: list[str]) -> float:
        """The evidence that a column tells something about an output beyond what the other columns do."""
        others, outputs = self._varying(others), self._varying(outputs)
        if not self._varying([name]) or not outputs:
            return 0.0
        gains, errors = [], []
        for columns in self._scales:
            y = np.hstack([columns[output] for output in outputs])
            x = [columns[other] for other in others]
            # With weight 0 the column is absent. A small weight suits a weak effect.
            without, *added = (_best_fits(np.hstack([*x, weight * columns[name]]), y) for weight in (0, 0.1, 0.3, 1))
            best = [max(fits, key=lambda fit: fit.evidence) for fits in zip(*added, strict=True)]
            gains.append([fit.evidence - other.evidence for fit, other in zip(best, without, strict=True)])
            errors.append([fit.unexplained for fit in best])
        # Each output counts on the scale that predicts it better. Several outputs give chance more tries.
        return float(np.choose(np.argmin(errors, axis=0), gains).max() - np.log(len(outputs)))

    def _varying(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self._scales[0]]


def _as_numbers(column: pd.Series) -> np.ndarray:
    """One column of floats, or the indicators of all categories but the first."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float)[:, None]
    codes, categories = pd.factorize(column)
    return (codes[:, None] == np.arange(1, max(len(categories), 2))).astype(float)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T])


def _standardised(values: np.ndarray) -> np.ndarray:
    scaled = values / np.abs(values).max(axis=0)  # so that the squares of huge values do not overflow
    return (scaled - scaled.mean(axis=0)) / scaled.std(axis=0)


def _spread_rows(values: np.ndarray) -> np.ndarray:
    """The rows that are not close to an earlier one or, if those are too few, that do not repeat one.

    Repeated runs, and those that an optimisation gathers at its optimum, would make independent inputs look related.
    """
    scaled = values / np.ptp(values, axis=0)
    kept = np.ones(len(values), dtype=bool)
    for row in range(len(values)):
        if kept[row]:
            kept[row + 1 :] &= np.abs(scaled[row + 1 :] - scaled[row]).max(axis=1) > _CLOSE
    return np.flatnonzero(kept) if kept.sum() >= _FEWEST_ROWS else np.unique(values, axis=0, return_index=True)[1]


def _kernels(x: np.ndarray) -> Iterator[np.ndarray]:
    """Squared exponentials, and a sum of parabolas, which finds a function of one column among many."""
    products = x @ x.T / x.shape[1]
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    for length in _LENGTHS:
        yield np.exp(-distances / (2 * length**2))
    yield products + x**2 @ x.T**2 / x.shape[1]


def _best_fits(x: np.ndarray, y: np.ndarray) -> list[Relation]:
    """For each column of `y`, the fit of the kernel and the noise with the most evidence."""
    contrasts = linalg.helmert(len(x))  # they remove the mean
    totals = np.maximum(((contrasts @ y) ** 2).sum(axis=0), 1e-12)
    evidence, errors = [], []
    for kernel in _kernels(x):
        signal, vectors = np.linalg.eigh(contrasts @ kernel @ contrasts.T)
        basis = contrasts.T @ vectors
        variances = np.maximum(signal, 0) / max(signal.mean(), 1e-12) + _NOISE_RATIOS[:, None]
        parts = basis.T @ y
        misfit = np.maximum((1 / variances) @ parts**2, 1e-12) / totals
        evidence.append(-(len(signal) * np.log(misfit) + np.log(variances).sum(axis=1, keepdims=True)) / 2)
        precisions = 1 / variances[evidence[-1].argmax(axis=0)].T
        residuals = basis @ (precisions * parts) / (basis**2 @ precisions)
        errors.append((residuals**2).sum(axis=0) / totals)
    by_kernel = np.max(evidence, axis=1)
    exact = np.max(evidence, axis=0)[_NOISE_RATIOS < _NO_NOISE].max(axis=0)
    return [
        Relation(errors[kernel][i], by_kernel[kernel, i], exact[i] > by_kernel[kernel, i] - 1)
        for i, kernel in enumerate(by_kernel.argmax(axis=0))
    ]
