"""Choosing the most probable hyperparameters, and each factor's kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from locum.forms import Form, chain
from locum.forms.elementwise import elementwise
from locum.numerics.arrays import IntVector, Matrix, rounded
from locum.numerics.grids import Grid, along_all
from locum.numerics.threads import serial_blas
from locum.techniques.gp.covariance import Covariance, Values
from locum.techniques.gp.tuning import tune
from locum.techniques.tensor_gp.likelihood import GridLikelihood
from locum.training import Job

PROFILES = ("matern52", "squared_exponential", "matern32", "matern12")
_NO_NUGGET = {"nugget": np.array([-39.0])}
_EXACT = 2e-9
_SEARCH_NODES = 3000  # times the effort; a larger grid is thinned for the search
_SEARCH_OUTPUTS = 8
_CLEAR = 0.1  # a smaller change in the held-out squared error leaves the choice to the evidence


@dataclass(frozen=True, eq=False)
class Process:
    """A Gaussian process on a grid, at given hyperparameters."""

    likelihood: GridLikelihood
    values: Values
    evidence: float

    @property
    def embedding(self) -> Form:
        """From the sample's columns to the mapped ones, factor by factor."""
        order = [j for factor in self.likelihood.grid.factors for j in factor.columns]
        sorting = elementwise(self.likelihood.x.shape[1], sources=order)
        return chain(sorting, self.likelihood.covariance.form(self.values))

    @property
    def kernels(self) -> list[Form]:
        """For each factor, from the embedding to the covariances with its levels."""
        spans, kernels = self.likelihood.spans, self.likelihood.kernels(self.values)
        own = [elementwise(spans[-1].stop, sources=span) for span in spans]
        return [chain(*pair) for pair in zip(own, kernels, strict=True)]

    @cached_property
    def level_error(self) -> float:
        """The mean squared error at inner levels that are left out, summed over the factors."""
        solved, total = self.likelihood.solve(self.values), 0.0
        for axis, nodes in enumerate(self.likelihood.nodes):
            inner = np.ones(len(nodes), bool)
            inner[nodes.argmin(axis=0)] = inner[nodes.argmax(axis=0)] = False
            if inner.any():
                total += solved.system.leave_level_out(solved.weights, axis)[inner].mean()
        return total

    def with_outputs(self, y: Matrix) -> Process:
        """The same hyperparameters for other outputs on the same grid."""
        return replace(self, likelihood=replace(self.likelihood, y=y))

    def greatest_residual(self) -> float:
        """How far the mean is from the run that it misses most."""
        solved = self.likelihood.solve(self.values)
        weights = along_all(solved.system.eigenvectors, solved.weights)
        return float(abs(weights).max() * self.likelihood.nugget(self.values))


def likelihood_of(grid: Grid, x: Matrix, y: Matrix, numeric: Sequence[bool], warp: bool) -> GridLikelihood:
    """The likelihood of a product kernel with one group for each factor. Factors of over 3 levels may be warped."""
    owners, order = zip(*[(k, j) for k, each in enumerate(grid.factors) for j in each.columns], strict=True)
    curved = tuple(bool(numeric[j]) and grid.shape[k] > 3 for k, j in zip(owners, order, strict=True))
    covariance = Covariance(owners, curved, layout="product", warp=warp)
    profiles = (PROFILES[0],) * len(grid.factors)
    return GridLikelihood(covariance, x, y, None, np.ones(len(x)), grid=grid, profiles=profiles)


@serial_blas()  # so that the choices do not depend on the number of cores
def search(whole: GridLikelihood, profiles: Sequence[str], job: Job) -> Process:
    """The best process. Each profile is tried for all factors and then, from effort 3, for one factor at a time."""
    reduced = replace(whole, x=rounded(whole.x), y=_principal(rounded(whole.y)))
    rows = _thinned(whole.grid, _SEARCH_NODES * job.effort)
    few = reduced if rows is None else _taken(reduced, rows)
    factors = len(whole.grid.factors)
    best = _tuned(few, (profiles[0],) * factors, job.start, job)
    for profile in profiles[1:]:
        if profile != "matern12" or best.likelihood.profiles[0] == "matern32":
            best = _better(best, (profile,) * factors, job)
    for k in range(factors if job.effort >= 3 and factors > 1 else 0):
        chosen = best.likelihood.profiles
        for profile in profiles:
            if profile != chosen[k] and (profile != "matern12" or best.likelihood.profiles[k] == "matern32"):
                best = _better(best, (*chosen[:k], profile, *chosen[k + 1 :]), job)
    if rows is not None:  # a nat is nothing among this many rows
        steps = {"most_steps": 2 * job.effort, "tolerance": 1e-3 * len(whole.y)}
        best = _tuned(reduced, best.likelihood.profiles, best.values, job, **steps)
    best = replace(best, likelihood=replace(whole, profiles=best.likelihood.profiles))
    return _interpolating(best) if job.exact else best


def _tuned(
    likelihood: GridLikelihood, profiles: tuple[str, ...], start: dict[str, Any], job: Job, **limits: Any
) -> Process:
    likelihood = replace(likelihood, profiles=profiles)
    limits = {"tolerance": max(0.1, 5e-4 * likelihood.y.size)} | limits
    tuned = tune(likelihood, start, _NO_NUGGET if job.exact else {}, stop=job.out_of_time, **limits)
    process = Process(likelihood, tuned.values, tuned.evidence)
    return _interpolating(process) if job.exact else process


def _better(best: Process, profiles: tuple[str, ...], job: Job) -> Process:
    """`best`, or the process with these profiles if that predicts left-out levels better."""
    if job.out_of_time():
        return best
    start = dict(best.values)
    pairs = zip(profiles, best.likelihood.profiles, best.likelihood.spans, strict=True)
    for new, old, span in pairs:  # a squared exponential needs far shorter scales to be as flexible
        change = (new == "squared_exponential") - (old == "squared_exponential")
        start["scales"] = start["scales"] + change * np.isin(np.arange(len(start["scales"])), span)
    rival = _tuned(best.likelihood, profiles, start, job)
    # The evidence mostly counts the finest wiggles at the nodes, and users predict between levels.
    if abs(rival.level_error - best.level_error) > _CLEAR * best.level_error:
        return rival if rival.level_error < best.level_error else best
    return rival if rival.evidence > best.evidence else best


def _interpolating(process: Process) -> Process:
    """Shorter length scales, until the nugget that rounding requires no longer smooths."""
    for _ in range(60):
        if process.greatest_residual() < _EXACT:
            break
        values = process.values | {"scales": process.values["scales"] + 0.2}
        lost = process.likelihood.solve(values).value - process.likelihood.solve(process.values).value
        process = Process(process.likelihood, values, process.evidence - lost)
    return process


def _principal(y: Matrix) -> Matrix:
    """The leading principal components, which stand for many outputs in the search."""
    if y.shape[1] == 1:
        return y
    left, sizes, _ = np.linalg.svd(y - y.mean(axis=0), full_matrices=False)
    kept = max(min(int((sizes > 1e-3 * sizes[0]).sum()), _SEARCH_OUTPUTS), 1)
    return left[:, :kept] * sizes[:kept] * np.sqrt(kept / y.shape[1])


def _thinned(grid: Grid, most: int) -> IntVector | None:
    """The rows at evenly spread levels of the longest factors, or None if the grid is small enough."""
    counts = np.array(grid.shape, float)
    while counts.prod() > most and counts.max() > 5:
        counts[counts.argmax()] = np.floor(0.9 * counts.max())
    kept = np.ones(len(grid.cells), bool)
    for factor, count in zip(grid.factors, counts, strict=True):
        kept &= np.isin(factor.levels, np.linspace(0, factor.size - 1, int(count)).round().astype(int))
    return None if kept.all() else np.flatnonzero(kept)


def _taken(likelihood: GridLikelihood, rows: IntVector) -> GridLikelihood:
    x, y, noise = likelihood.x[rows], likelihood.y[rows], likelihood.noise[rows]
    return replace(likelihood, x=x, y=y, noise=noise, grid=likelihood.grid.take(rows))
