"""The classical response surface: a polynomial of at most second degree (Box and Wilson 1951)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from locum import limits
from locum.errors import LocumError
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.index_sets import IndexSet
from locum.numerics.penalised import Centred, elastic_net_path, ridge_path, stepwise
from locum.numerics.polynomials import Basis, legendre
from locum.numerics.selection import refitted
from locum.techniques.pce.bases import distinct_values
from locum.techniques.pce.regression import (
    Regression,
    best_fit,
    category_caps,
    one_level_each,
    ridge_priors,
    with_formula,
)
from locum.training import Fit, Job, Request, Sample, Technique

# The total degree, each input's highest degree, and the most inputs in a term.
_SHAPES = {"linear": (1, 1, 1), "interaction": (2, 1, 2), "pure_quadratic": (2, 2, 1), "quadratic": (2, 2, 2)}


@dataclass(frozen=True, kw_only=True)
class ResponseSurface(Technique):
    """A linear or quadratic model. Its formula is in `details`, and from `locum.formula`.

    Attributes:
        terms: "linear", "interaction" (with products of two inputs), "pure_quadratic" (with squares) or
            "quadratic" (with both).
        solver: "ridge", "least_squares", "stepwise" or "elastic_net".
        penalty: For the ridge and the elastic net, on standardised terms. By default it is cross-validated,
            and the ridge may then choose none.
        l1_ratio: The elastic net's share of lasso, against ridge.
    """

    terms: str = "quadratic"
    solver: str = "ridge"
    penalty: float | None = None
    l1_ratio: float = 0.9

    name = "response_surface"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE})
    tries_transforms = False

    def __post_init__(self) -> None:
        self.require_choice("terms", *_SHAPES)
        self.require_choice("solver", "ridge", "least_squares", "stepwise", "elastic_net")
        self.require_number("penalty", 0)
        self.require_number("l1_ratio", 0.01, 1)
        if self.penalty is not None and self.solver not in ("ridge", "elastic_net"):
            raise LocumError(f"ResponseSurface: {self.solver} takes no penalty; ridge and elastic_net do.")

    def least_rows(self, inputs: int) -> int:
        return 1

    def fit(self, sample: Sample, job: Job) -> Fit:
        highest = np.minimum(distinct_values(sample) - 1, _SHAPES[self.terms][1])
        highest[[column.level is not None for column in sample.columns]] = 1
        regression = Regression(sample, Basis.of([legendre(degree) for degree in highest]))
        return best_fit([regression], partial(self._fit, job=job))

    def _fit(self, regression: Regression, job: Job) -> tuple[Fit, float]:
        degree, _, interactions = _SHAPES[self.terms]
        indices = IndexSet(category_caps(regression), degree, 1.0, interactions).indices()
        indices, rows = one_level_each(indices, regression.sample), len(regression.runs)
        side = min(len(indices), rows) if self.solver == "ridge" else len(indices)
        what = f"A {self.terms} surface of {len(indices):,} terms on {rows:,} rows"
        limits.require_memory(40.0 * len(indices) * (rows + side), what, "Use fewer terms, or 'sparse_pce'.")
        terms, target = regression.terms(indices), regression.targets[:, 0]
        kept, coefficients, penalty = self._solve(terms, target, regression, job)
        residual = target - coefficients @ terms[kept]
        error = max(float(residual @ residual) / max(rows - len(kept), rows / 10), 1e-30)
        ridge = penalty if self.solver == "ridge" else penalty * rows
        fit = Fit(
            form=regression.expansion(indices[kept], coefficients[:, None]),
            variance=regression.variance(indices[kept], error, ridge_priors(indices[kept], ridge)),
            details={"surface": self.terms, "solver": self.solver, "terms": len(kept), "penalty": penalty},
        )
        return with_formula(fit, regression.sample, len(kept)), error

    def _solve(
        self, terms: Matrix, target: Vector, regression: Regression, job: Job
    ) -> tuple[IntVector, Vector, float]:
        """The terms used, their coefficients, and the penalty."""
        if self.solver == "least_squares":
            if len(terms) > len(target):
                raise LocumError(
                    f"A {self.terms} surface has {len(terms):,} terms, and there are {len(target):,} rows to "
                    'fit them. Add runs, use fewer terms, or use solver="ridge".'
                )
            return (*refitted(terms, target), 0.0)
        if self.solver == "stepwise":
            chosen = stepwise(terms, target)
            kept, coefficients = refitted(terms[chosen], target)
            return chosen[kept], coefficients, 0.0
        if self.solver == "ridge":
            coefficients, penalty = self._ridge(terms, target)
        else:
            coefficients, penalty = self._elastic_net(terms, target, regression, job)
        kept = np.union1d([0], np.flatnonzero(coefficients))
        return kept, coefficients[kept], penalty

    def _ridge(self, terms: Matrix, target: Vector) -> tuple[Vector, float]:
        """The coefficients and the penalty, which by default has the least leave-one-out error."""
        penalties = np.append(0.0, len(target) * np.logspace(-8, 2, 41))
        penalties = penalties if self.penalty is None else np.array([float(self.penalty)])
        coefficients, held_out = ridge_path(terms, target, penalties)
        best = int(np.nan_to_num((held_out**2).mean(axis=0), nan=np.inf).clip(1e-24).argmin())
        return coefficients[:, best], float(penalties[best])

    def _elastic_net(self, terms: Matrix, target: Vector, regression: Regression, job: Job) -> tuple[Vector, float]:
        """The same by k-fold cross-validation, from the least penalty that drops every term downwards."""
        penalty, sample = self.penalty, regression.sample
        if penalty is None:
            centred = Centred(terms, target)
            largest = np.abs(centred.terms @ centred.target).max() / (len(target) * self.l1_ratio)
            penalties, squares = largest * np.logspace(0, -5, 26), np.zeros(26)
            for rows in job.folds(len(sample), sample.groups) if len(sample) > 2 else []:
                held = np.isin(regression.runs, rows)
                path = elastic_net_path(terms[:, ~held], target[~held], penalties, self.l1_ratio)
                squares += ((terms[:, held].T @ path - target[held, None]) ** 2).sum(axis=0)
            penalty = penalties[squares.argmin()]
        return elastic_net_path(terms, target, np.array([penalty]), self.l1_ratio)[:, 0], float(penalty)
