"""The cross-validation error of each degree of a least-squares expansion, in closed form."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from locum.numerics.arrays import IntVector, Mask, Matrix
from locum.numerics.least_squares import LeastSquares
from locum.techniques.pce.bases import distinct_values
from locum.techniques.pce.regression import Regression

_RARE = 0.2  # of the rows
_MOST_UNDEFINED = 0.25  # of the rows, whose errors may be left out of the mean
_MOST_REFITS = 20  # folds


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """For the fits of the first `size` terms of `factors`. Without `folds`, rows are held out singly."""

    regression: Regression
    factors: LeastSquares
    targets: Matrix
    folds: list[IntVector] | None
    _refits: dict[int, LeastSquares] = field(default_factory=dict)

    def error(self, residuals: Matrix, size: int) -> float:
        """The RMS held-out error; NaN where the terms are too many for it to be defined."""
        held_out = self.factors.held_out(residuals, size, self.folds)[: len(self.regression.runs)]
        undefined = np.isnan(held_out[:, 0])
        if undefined.any() and undefined.mean() <= _MOST_UNDEFINED and self._rare[undefined].all():
            return float(np.sqrt(np.mean(held_out[~undefined] ** 2)))
        for k, fold in enumerate(self.folds if self.folds and len(self.folds) <= _MOST_REFITS else ()):
            if undefined[fold].any() and 2 * size <= len(held_out) - len(fold):
                held_out[fold] = self._refitted(k, fold, size)
        return float(np.sqrt(np.mean(held_out**2)))

    def correction(self, size: int) -> float:
        """The factor that corrects that error's optimism at few rows a term (Chapelle, Vapnik and Bengio 2002).

        Their trace is the fit's variance where the runs are not, which would forbid any curvature on
        correlated inputs. So it is raised to the power `_unseen_share`.
        """
        rows, inverse = len(self.regression.runs), self.factors.inverse[:size, :size]
        trace = np.einsum("ij,ij->", inverse, inverse) if self._unseen_share else 0.0
        return float(np.sqrt((1 + trace) ** self._unseen_share * rows / max(rows - size, 1)))

    @cached_property
    def _unseen_share(self) -> float:
        """How far new points fall where no held-out row does: wholly between an input's few levels, and
        partly in a distribution's endless tails. The half is empirical."""
        sample = self.regression.sample
        levels = distinct_values(sample)
        if ((levels > 2) & (levels <= len(sample) / 2)).any():
            return 1.0
        marginals = [column.marginal for column in sample.columns]
        return 0.5 * any(each and not np.isfinite(each.support).all() for each in marginals)

    @cached_property
    def _rare(self) -> Mask:
        """The observations held out with a rare category, or a rare value of an otherwise fixed input.

        Such runs may alone decide the terms in that input. That must not count against every degree.
        """
        x = self.regression.sample.x
        unusual = x != np.median(x[:: 1 + len(x) // 1000], axis=0)
        rare = unusual[:, unusual.mean(axis=0) <= _RARE].any(axis=1)[self.regression.runs]
        for fold in self.folds or ():
            rare[fold] = rare[fold].any()
        return rare

    def _refitted(self, k: int, fold: IntVector, size: int) -> Matrix:
        """The residuals of a fold that takes a whole level of an input with it, by a fit without the terms that
        the other rows cannot tell apart."""
        terms = self.factors.terms
        if k not in self._refits:
            self._refits[k] = LeastSquares.of(np.delete(terms[: terms.shape[1] // 2], fold, axis=1))
        rest = self._refits[k]
        kept = rest.kept[rest.kept < size]
        coefficients = rest.solve(np.delete(self.targets, fold, axis=0), len(kept))
        return self.targets[fold] - terms[np.ix_(kept, fold)].T @ coefficients
