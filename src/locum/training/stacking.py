"""Blending fits by their held-out errors: stacked regression (Breiman 1996). The constants are empirical."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from locum.data.runs import Runs
from locum.forms import Affine, Form, chain, stack, summed
from locum.forms.elementwise import SQUARE, elementwise
from locum.numerics.arrays import Matrix, Vector, varies
from locum.training.scaling import Transform
from locum.training.technique import Fit

_PER_HYPERPARAMETER = 4.0  # added to the log error, for each hyperparameter per row
_PER_NAT = 0.3  # added to the log error, for each nat of evidence per row that a fit lacks
_LEAST_WEIGHT = 0.04
_MOST_MEMBERS = 4


def scaled_residuals(predictions: Sequence[Matrix | None], runs: Runs) -> Matrix:
    """A row for each fit: its weighted residuals over the outputs' spread. Where a fit has not predicted a row, as
    at the ends of a grid, it is charged the largest of the other fits' residuals there."""
    spread = np.where(varies(runs.y), runs.y.std(axis=0), 1.0)
    residuals = np.clip((np.array(predictions) - runs.y) / spread, -1e6, 1e6)
    if runs.weights is not None:
        residuals *= np.sqrt(runs.weights / runs.weights.mean())[:, None]
    if runs.noise_variance is not None:
        variance = runs.noise_variance / spread**2 + np.nanmedian(residuals**2) + 1e-300
        residuals *= np.sqrt(1 / variance / np.mean(1 / variance))
    residuals = residuals.reshape(len(residuals), -1)
    residuals = np.where(np.isnan(residuals), np.fmax.reduce(abs(residuals)), residuals)
    return residuals[:, ~np.isnan(residuals[0])]


def held_out_residuals(fits: Sequence[Fit], runs: Runs) -> Matrix:
    """`scaled_residuals` of the held-out predictions. The first fit's outliers are left out unless another fit
    predicts them, since they would drown all other errors."""
    predictions, rows = np.array([fit.held_out for fit in fits]), np.array(fits[0].outliers, int)
    sizes = np.linalg.norm(predictions[:, rows] - runs.y[rows], axis=2)
    predictions[:, rows[(sizes > 0.5 * sizes[0]).all(axis=0)]] = np.nan
    return scaled_residuals(list(predictions), runs)


def optimism(fits: Sequence[Fit], rows: int) -> Vector:
    """The factor by which each fit's held-out errors are too small. It grows with the hyperparameters that were
    tuned on those rows, and with the evidence that the fit lacks beside the best one."""
    evidence = np.array([np.nan if fit.evidence is None else fit.evidence for fit in fits])
    shortfall = np.nan_to_num(np.fmax.reduce(evidence) - evidence)
    freedom = np.array([fit.freedom for fit in fits])
    return np.exp(np.minimum(_PER_HYPERPARAMETER * freedom / rows, 3.0) + _PER_NAT * np.minimum(shortfall / rows, 3.0))


def stack_weights(residuals: Matrix, factors: Vector, most: int = _MOST_MEMBERS) -> Vector:
    """Weights, none negative and summing to one, that keep the blend's errors small with at `most` so many members.

    `factors` are the fits' optimism.
    """
    residuals = np.where(abs(residuals) < 1e-13, 1e-13, residuals)
    best = np.argsort((residuals**2).mean(axis=1) * factors**2, kind="stable")[:8]
    difficulty = (residuals[best] ** 2).mean(axis=0)
    # A few rows that every fit misses would otherwise decide alone.
    tempered = residuals * (difficulty + 0.05 * difficulty.mean()) ** -0.25 * factors[:, None]
    weights = _on_simplex(tempered)
    kept = np.argsort(-weights, kind="stable")[:most]
    kept = kept[weights[kept] >= min(_LEAST_WEIGHT, weights.max())]
    weights[:] = 0.0
    weights[kept] = _on_simplex(tempered[kept])
    return weights


def _on_simplex(residuals: Matrix) -> Vector:
    """Minimising wᵀGw over the simplex is non-negative least squares, up to the solution's scale."""
    from scipy.optimize import nnls

    sizes = np.linalg.norm(residuals, axis=1)
    unit = residuals / sizes[:, None]
    shrinkage = 0.05 + 2 / residuals.shape[1]
    factor = np.linalg.cholesky(unit @ unit.T + shrinkage * np.eye(len(unit)))
    scale = sizes.min() / sizes
    weights = nnls(factor.T, np.linalg.solve(factor, scale), maxiter=50 * len(unit))[0] * scale
    return weights / weights.sum()


def blend(fits: Sequence[Fit], weights: Vector) -> Fit:
    """The weighted mean of fits. Its variance is that of the heaviest member that has one, plus the members'
    disagreement, which is greatest where they are least to be trusted."""
    order = [int(i) for i in np.argsort(-weights, kind="stable") if weights[i] > 0]
    members, shares = [fits[i] for i in order], weights[order]
    if len(members) == 1:
        return members[0]
    forms = [member.form for member in members]
    variances = [member.variance for member in members if member.variance][:1]
    noises = [member.noise for member in members if member.noise]
    noisy = shares[[member.noise is not None for member in members]]
    one_technique = len({member.technique for member in members}) == 1
    return replace(
        members[0],
        form=summed(forms, shares),
        variance=summed([*variances, _disagreement(forms, shares)]) if variances else None,
        noise=summed(noises, noisy / noisy.sum()) if noises else None,
        held_out=np.tensordot(shares, [member.held_out for member in members], 1),
        freedom=float(shares @ [member.freedom for member in members]),
        transform=Transform.shared_by([member.transform for member in members]),
        notices=next((member.notices for member in members if member.notices), ()),
        details=(members[0].details if one_technique else {})
        | {"members": [{"weight": float(s)} | m.details for s, m in zip(shares, members, strict=True)]},
    )


def stacked(fits: Sequence[Fit], runs: Runs) -> Fit:
    """The blend of fits to these runs that does best on their held-out rows."""
    if len(fits) == 1:
        return fits[0]
    return blend(fits, stack_weights(held_out_residuals(fits, runs), optimism(fits, len(runs)))).described(runs)


def _disagreement(forms: list[Form], shares: Vector) -> Form:
    """The weighted variance of the forms' values about their weighted mean."""
    each = np.eye(forms[0].n_out)
    deviations = np.kron(np.eye(len(forms)) - shares, each)
    return chain(
        stack(forms),
        Affine(deviations, np.zeros(len(deviations))),
        elementwise(len(deviations), SQUARE),
        Affine(np.kron(shares, each), np.zeros(len(each))),
    )
