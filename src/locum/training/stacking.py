"""Blending fits by their held-out errors: stacked regression (Breiman 1996). The constants are empirical."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from locum.data.runs import Runs
from locum.forms import Affine, Form, chain, stack, summed
from locum.forms.elementwise import SQUARE, elementwise
from locum.numerics.arrays import Matrix, Vector, varies
from locum.training.technique import Fit

_PER_HYPERPARAMETER = 4.0  # log error, for a hyperparameter per row
_PER_NAT = 0.3  # log error, for a nat of evidence per row
_LEAST_WEIGHT = 0.04
_MOST_MEMBERS = 4


def scaled_misses(predictions: Sequence[Matrix | None], runs: Runs) -> Matrix:
    """A row for each fit: its errors over the outputs' spread, weighted. Where a fit has not predicted a row,
    as at the ends of a grid, it is charged the worst of its rivals' errors there."""
    spread = np.where(varies(runs.y), runs.y.std(axis=0), 1.0)
    misses = np.clip((np.array(predictions) - runs.y) / spread, -1e6, 1e6)
    if runs.weights is not None:
        misses *= np.sqrt(runs.weights / runs.weights.mean())[:, None]
    if runs.noise_variance is not None:
        doubt = runs.noise_variance / spread**2 + np.nanmedian(misses**2) + 1e-300
        misses *= np.sqrt(1 / doubt / np.mean(1 / doubt))
    misses = misses.reshape(len(misses), -1)
    misses = np.where(np.isnan(misses), np.fmax.reduce(abs(misses)), misses)
    return misses[:, ~np.isnan(misses[0])]


def held_out_misses(fits: Sequence[Fit], runs: Runs) -> Matrix:
    """Without the first fit's outliers that no rival predicts either. They would drown all other errors."""
    predictions, rows = np.array([fit.held_out for fit in fits]), np.array(fits[0].outliers, int)
    sizes = np.linalg.norm(predictions[:, rows] - runs.y[rows], axis=2)
    predictions[:, rows[(sizes > 0.5 * sizes[0]).all(axis=0)]] = np.nan
    return scaled_misses(list(predictions), runs)


def optimism(fits: Sequence[Fit], rows: int) -> Vector:
    """The factor by which each fit's held-out errors flatter it: for hyperparameters that saw those rows, and
    for evidence that falls short of its rivals'."""
    evidence = np.array([np.nan if fit.evidence is None else fit.evidence for fit in fits])
    shortfall = np.nan_to_num(np.fmax.reduce(evidence) - evidence)
    freedom = np.array([fit.freedom for fit in fits])
    return np.exp(np.minimum(_PER_HYPERPARAMETER * freedom / rows, 3.0) + _PER_NAT * np.minimum(shortfall / rows, 3.0))


def stack_weights(misses: Matrix, flattery: Vector, most: int = _MOST_MEMBERS) -> Vector:
    """Weights, none negative and summing to one, that keep the blend's errors small with few members."""
    misses = np.where(abs(misses) < 1e-13, 1e-13, misses)
    leaders = np.argsort((misses**2).mean(axis=1) * flattery**2, kind="stable")[:8]
    hardness = (misses[leaders] ** 2).mean(axis=0)
    # A few rows that every fit misses would otherwise decide alone.
    tempered = misses * (hardness + 0.05 * hardness.mean()) ** -0.25 * flattery[:, None]
    weights = _on_simplex(tempered)
    kept = np.argsort(-weights, kind="stable")[:most]
    kept = kept[weights[kept] >= min(_LEAST_WEIGHT, weights.max())]
    weights[:] = 0.0
    weights[kept] = _on_simplex(tempered[kept])
    return weights


def _on_simplex(misses: Matrix) -> Vector:
    """Minimising wᵀGw over the simplex is non-negative least squares, up to the solution's scale."""
    from scipy.optimize import nnls

    sizes = np.linalg.norm(misses, axis=1)
    unit = misses / sizes[:, None]
    shrinkage = 0.05 + 2 / misses.shape[1]
    factor = np.linalg.cholesky(unit @ unit.T + shrinkage * np.eye(len(unit)))
    scale = sizes.min() / sizes
    weights = nnls(factor.T, np.linalg.solve(factor, scale), maxiter=50 * len(unit))[0] * scale
    return weights / weights.sum()


def blend(fits: Sequence[Fit], weights: Vector) -> Fit:
    """The weighted mean of fits. Its variance is that of its weightiest member that has one, plus the
    members' disagreement, which is greatest where they are least to be trusted."""
    order = [int(i) for i in np.argsort(-weights, kind="stable") if weights[i] > 0]
    members, shares = [fits[i] for i in order], weights[order]
    if len(members) == 1:
        return members[0]
    forms = [member.form for member in members]
    variances = [member.variance for member in members if member.variance][:1]
    noises = [member.noise for member in members if member.noise]
    noisy = shares[[member.noise is not None for member in members]]
    logs = [set(member.details.get("logs", ())) for member in members]
    alike = len({member.details.get("technique") for member in members}) == 1
    return replace(
        members[0],
        form=summed(forms, shares),
        variance=summed([*variances, _disagreement(forms, shares)]) if variances else None,
        noise=summed(noises, noisy / noisy.sum()) if noises else None,
        held_out=np.tensordot(shares, [member.held_out for member in members], 1),
        freedom=float(shares @ [member.freedom for member in members]),
        notices=next((member.notices for member in members if member.notices), ()),
        details=(members[0].details if alike else {})
        | {
            "logs": [name for name in members[0].details.get("logs", ()) if all(name in each for each in logs)],
            "members": [{"weight": float(s)} | m.details for s, m in zip(shares, members, strict=True)],
        },
    )


def stacked(fits: Sequence[Fit], runs: Runs) -> Fit:
    if len(fits) == 1:
        return fits[0]
    return blend(fits, stack_weights(held_out_misses(fits, runs), optimism(fits, len(runs))))


def _disagreement(forms: list[Form], shares: Vector) -> Form:
    each = np.eye(forms[0].n_out)
    deviations = np.kron(np.eye(len(forms)) - shares, each)
    return chain(
        stack(forms),
        Affine(deviations, np.zeros(len(deviations))),
        elementwise(len(deviations), SQUARE),
        Affine(np.kron(shares, each), np.zeros(len(each))),
    )
