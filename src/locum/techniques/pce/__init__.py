"""Polynomial chaos by least squares on a whole index set, its degree chosen by cross-validation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError, find_name, listing
from locum.numerics.arrays import IntMatrix, IntVector, Matrix
from locum.numerics.index_sets import IndexSet, distinct, norms
from locum.numerics.least_squares import LeastSquares
from locum.techniques.pce.bases import regressions
from locum.techniques.pce.degree_selection import CrossValidation
from locum.techniques.pce.regression import (
    Regression,
    best_fit,
    category_caps,
    degrees_of,
    one_level_each,
    ridge_priors,
    with_formula,
)
from locum.training import Fit, Job, Request, Sample, Technique

_DEFAULT_HIGHEST_DEGREE = 30
_DEFAULT_MOST_TERMS = (300, 600, 1200, 2500, 5000)  # by effort
_TERMS_PER_ROW = 2  # beyond this, a fit without a ridge is refused
_ROWS_PER_TERM = 2  # below this, least squares amplifies what the basis misses


@dataclass(frozen=True, eq=False)
class _Candidate:
    """The fit of the first `size` terms of a factorisation."""

    degree: int
    indices: IntMatrix
    coefficients: Matrix
    condition: float
    correction: float
    training_error: float
    cv_error: float


@dataclass(frozen=True, kw_only=True)
class PCE(Technique):
    """A polynomial chaos expansion with all terms up to a degree.

    Attributes:
        degree: One degree, or several to choose from. By default, all that the rows can support.
        q: The hyperbolic norm, above 0 and at most 1; 1 gives the total degree.
        interactions: The most inputs in one term.
        input_degrees: The highest degree of each input, in a list or by name.
        indices: In place of all those, a table of multi-indices (terms, inputs), or a list to choose from.
        ridge: The penalty on the sum of squares of the orthonormal coefficients, the constant aside.
        selection: How a degree is chosen: "loo", or a number of folds.
    """

    degree: int | Sequence[int] | None = None
    q: float = 1.0
    interactions: int | None = None
    input_degrees: Sequence[int] | Mapping[str, int] | None = None
    indices: Any = None
    ridge: float = 0.0
    selection: str | int = "loo"

    name = "pce"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.GRADIENTS, Request.JOINT})
    tries_transforms = False

    def __post_init__(self) -> None:
        if self.degree is not None:
            degrees_of(self.degree, "PCE")
        self.require_number("q", 0.05, 1)
        self.require_number("interactions", 1, whole=True)
        self.require_number("ridge", 0)
        if self.selection != "loo" and not (isinstance(self.selection, int) and self.selection > 1):
            self._refuse("selection", '"loo" or a number of folds from 2 up')
        caps = self.input_degrees
        if caps is not None and not _whole_table([list(caps.values()) if isinstance(caps, Mapping) else caps]):
            self._refuse("input_degrees", "whole numbers from 0 up, in a list or by name")
        if self.indices is not None:
            if (self.degree, self.q, self.interactions) != (None, 1, None) or caps is not None:
                raise LocumError("PCE: indices takes the place of degree, q, interactions and input_degrees.")
            if not self._own_sets():
                self._refuse("indices", "a table of whole numbers, a row for each term, or a list of tables")

    def fit(self, sample: Sample, job: Job) -> Fit:
        if self.indices is not None:
            highest = max(int(table.max()) for table in self._own_sets())
        else:
            highest = _DEFAULT_HIGHEST_DEGREE if self.degree is None else degrees_of(self.degree, "PCE")[-1]
        return best_fit(regressions(sample, max(highest, 1)), partial(self._fit, job=job))

    def _fit(self, regression: Regression, job: Job) -> tuple[Fit, float]:
        sets = self._given(regression) if self.indices is not None else self._nested(regression, job)
        choosing = len(sets) > 1 or len(sets[0][1]) > 1
        candidates = [candidate for each in sets for candidate in self._candidates(regression, *each, choosing, job)]
        # The lowest degree wins among those that are exact to rounding.
        best = min(candidates, key=lambda candidate: max(np.nan_to_num(self._score(candidate), nan=np.inf), 1e-12))
        rows = len(regression.runs)
        table = [
            {
                "degree": candidate.degree,
                "terms": len(candidate.indices),
                "rows_per_term": rows / len(candidate.indices),
                "condition": candidate.condition,
                "training_error": candidate.training_error,
                "cv_error": candidate.cv_error,
                "corrected_error": candidate.cv_error * candidate.correction,
            }
            for candidate in candidates
        ]
        details = {key: table[candidates.index(best)][key] for key in ("degree", "terms", "rows_per_term", "condition")}
        error = max(best.training_error**2 * rows / max(rows - len(best.indices), 1), 1e-30)
        fit = Fit(
            form=regression.expansion(best.indices, best.coefficients),
            variance=regression.variance(
                best.indices, error, ridge_priors(best.indices, self._ridge(len(best.indices), rows))
            ),
            details=details | ({"degrees": table} if choosing else {}),
            notices=self._notices(regression, best, max(len(each[0]) for each in sets), choosing),
        )
        score = best.cv_error if choosing else best.training_error
        return with_formula(fit, regression.sample, len(best.indices)), score

    def _score(self, candidate: _Candidate) -> float:
        """The default degrees reach down to few rows a term, where a low error is often luck."""
        return candidate.cv_error * (candidate.correction if self.degree is None and self.indices is None else 1.0)

    def _ridge(self, terms: int, rows: int) -> float:
        """With more terms than rows, as a validation fold may leave, a slight one picks the least norm."""
        return self.ridge or (1e-8 * rows if terms > rows else 0.0)

    def _nested(self, regression: Regression, job: Job) -> list[tuple[IntMatrix, dict[int, int]]]:
        """The largest index set to try, with the number of its leading terms for each degree."""
        rows = len(regression.runs)
        allowed = IndexSet(self._highest(regression), 0, self.q or 1.0, self.interactions)
        if self.degree is None:
            room = min(0.8 * rows if rows > 5 else rows - 1, _DEFAULT_MOST_TERMS[job.effort - 1])
            degrees = _degrees_within(allowed, range(_DEFAULT_HIGHEST_DEGREE + 1), max(room, 1))
            degrees = degrees if len(degrees) > 1 else _degrees_within(allowed, range(2), np.inf)
            degrees = degrees[1:] if rows <= replace(allowed, degree=1).count() else degrees
        else:
            asked = degrees_of(self.degree, "PCE")
            degrees = _degrees_within(allowed, asked, limits.TERMS if self.ridge else rows) or [asked[0]]
        indices = one_level_each(replace(allowed, degree=degrees[-1]).indices(), regression.sample)
        sizes = np.searchsorted(norms(indices, allowed.q).round(9), np.add(degrees, 1e-8))
        return [(indices, dict(zip(degrees, sizes.tolist(), strict=True)))]

    def _highest(self, regression: Regression) -> IntVector:
        """Each column's highest degree."""
        sample, caps = regression.sample, self.input_degrees
        highest = category_caps(regression)
        if isinstance(caps, Mapping):
            names = [column.input.name for column in sample.columns]
            if len({column.source for column in sample.columns}) == sample.scaling.inputs:
                known = list(dict.fromkeys(names))  # otherwise the name may be that of a constant input
                caps = {known[find_name(name, known, "input")]: cap for name, cap in caps.items()}
            return np.minimum(highest, [caps.get(name, limits.DEGREE) for name in names])
        if caps is None:
            return highest
        _require_width(len(caps), sample, "input_degrees")
        return np.minimum(highest, [caps[column.source] for column in sample.columns])

    def _own_sets(self) -> list[IntMatrix]:
        """The tables in `indices`; none if that option is malformed."""
        if _whole_table(self.indices):
            return [np.array(self.indices)]
        several = isinstance(self.indices, list | tuple | np.ndarray) and all(map(_whole_table, self.indices))
        return [np.array(table) for table in self.indices] if several else []

    def _given(self, regression: Regression) -> list[tuple[IntMatrix, dict[int, int]]]:
        """The user's index sets, each with its total degree and size."""
        sample, sets = regression.sample, []
        if categorical := dict.fromkeys(each.input.name for each in sample.columns if each.level is not None):
            raise LocumError(f"PCE: indices cannot describe categories, as in {listing(categorical)}.")
        for table in self._own_sets():
            _require_width(table.shape[1], sample, "indices")
            indices = distinct(table[:, [column.source for column in sample.columns]])
            if (excess := indices.max(axis=0) > regression.basis.degrees).any():
                j = int(excess.argmax())
                raise LocumError(
                    f"PCE: indices asks for degree {indices[:, j].max()} of {sample.columns[j].name!r}, "
                    f"whose values support degree {regression.basis.degrees[j]} at most."
                )
            sets.append((indices, {int(indices.sum(axis=1).max()): len(indices)}))
        return [each for each in sets if self.ridge or len(each[0]) <= len(regression.runs)] or sets[:1]

    def _candidates(
        self, regression: Regression, indices: IntMatrix, sizes: dict[int, int], validate: bool, job: Job
    ) -> Iterator[_Candidate]:
        """The fits of the leading `sizes` terms of one index set, from one factorisation."""
        targets, rows = regression.targets, len(regression.runs)
        if len(indices) > _TERMS_PER_ROW * rows and not self.ridge:
            raise LocumError(
                f"Degree {max(sizes)} has {len(indices):,} terms, and there are {rows:,} rows to fit them. "
                "Add runs, lower the degree, set a ridge, or use 'sparse_pce'."
            )
        what = f"An expansion of {len(indices):,} terms on {rows:,} rows"
        limits.require_memory(32.0 * len(indices) * (rows + len(indices)), what, "Lower the degree.")
        terms = regression.terms(indices)
        if ridge := self._ridge(len(indices), rows):  # as one more observation of each coefficient
            terms = np.hstack([terms, np.diag(np.sqrt(ridge) * indices.any(axis=1))])
            targets = np.vstack([targets, np.zeros((len(indices), targets.shape[1]))])
        factors = LeastSquares.of(terms)
        validation = CrossValidation(regression, factors, targets, self._folds(regression, job))
        for degree, leading in sizes.items():
            size = int(np.searchsorted(factors.kept, leading))
            coefficients = factors.solve(targets, size)
            residuals = targets - factors.terms[:size].T @ coefficients
            training = float(np.sqrt(np.mean(residuals[:rows] ** 2)))
            held_out, correction = (
                (validation.error(residuals, size), validation.correction(size)) if validate else (np.nan, 1.0)
            )
            used = indices[factors.kept[:size]]
            yield _Candidate(degree, used, coefficients, factors.condition(size), correction, training, held_out)

    def _folds(self, regression: Regression, job: Job) -> list[IntVector] | None:
        """The observations that are held out together; None for one at a time."""
        sample = regression.sample
        if self.selection == "loo" and sample.groups is None and len(regression.runs) == len(sample):
            return None
        count = len(sample) if self.selection == "loo" else int(self.selection)
        fold = np.empty(len(sample), int)
        for k, rows in enumerate(job.folds(len(sample), sample.groups, count)):
            fold[rows] = k
        owner = fold[regression.runs]
        return np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner))[:-1])

    def _notices(self, regression: Regression, best: _Candidate, built: int, chosen: bool) -> tuple[str, ...]:
        if chosen or (self.degree is None and self.indices is None):
            return ()
        notices, terms = [], len(best.indices)
        if len(regression.runs) < _ROWS_PER_TERM * terms and not self.ridge:
            notices.append(
                f"Degree {best.degree} has {terms} terms for {len(regression.runs)} rows. Below two rows a "
                "term the fit is unreliable: add runs, lower the degree, or use 'sparse_pce'."
            )
        if terms < built and not any(column.level is not None for column in regression.sample.columns):
            notices.append(
                f"The runs cannot tell {built - terms} of the {built} terms from earlier ones, so those "
                "were left out. Some inputs may be collinear."
            )
        return tuple(notices)


def _degrees_within(allowed: IndexSet, degrees: Sequence[int], room: float) -> list[int]:
    """Those of the rising `degrees` that add terms and have at most `room` of them."""
    found, last = [], 0
    for degree in degrees:
        count = replace(allowed, degree=degree).count(room)
        if count > room:
            break
        if count > last:
            found.append(degree)
        last = count
    return found


def _whole_table(value: Any) -> bool:
    try:
        table = np.array(value)
    except ValueError:  # ragged
        return False
    whole = table.ndim == 2 and table.size > 0 and table.dtype.kind in "iu"
    return bool(whole and table.min() >= 0 and table.max() <= limits.DEGREE)


def _require_width(width: int, sample: Sample, option: str) -> None:
    if width != sample.scaling.inputs:
        raise LocumError(f"PCE: {option} is for {width} inputs, and there are {sample.scaling.inputs}.")
