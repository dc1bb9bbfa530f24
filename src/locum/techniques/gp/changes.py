"""The changes that a search tries. Each yields structures with the hyperparameters to start them from.

A generator resumes after its last trial has been tuned, so it can go on by the result. The starts and
thresholds are empirical.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from locum.techniques.gp.conditioning import condition
from locum.techniques.gp.gradients import SMOOTH_ENOUGH
from locum.techniques.gp.search import Search, Trial
from locum.techniques.gp.structure import Structure
from locum.techniques.gp.trends import polynomial_terms
from locum.training import Sample

_LADDER = ("matern12", "matern32", "matern52", "matern92", "squared_exponential")


def begin_with_layout(search: Search, first: Structure, layout: str) -> None:
    """Start a search at a layout that the user has named."""
    columns = len(first.covariance.sources)
    if layout == "periodic":
        structure = first.with_covariance(layout=layout, profile="squared_exponential")
        for periods in _likely_periods(search.problem.sample):
            search.attempt(structure, {"periods": np.log(periods), "scales": np.zeros(columns), "nugget": [-4.0]})
    elif layout in ("additive", "product"):
        search.begin(first.with_covariance(layout=layout), {"scales": np.zeros(columns)})
    else:
        radial = Search(search.problem, search.job)
        radial.begin(first, search.job.start)
        search.attempt(*next(two_scale(radial) if layout == "two_scale" else _rotations(radial, [min(columns, 4)])))


def _likely_periods(sample: Sample) -> Iterator[np.ndarray]:
    """For each column, periods longer than its range; then the periodogram's peak and its multiples."""
    from scipy.signal import lombscargle

    yield np.full(sample.x.shape[1], 4.0)
    rates = np.linspace(np.pi, np.pi * max(len(sample) / 4, 4), 2000)
    power = np.array([lombscargle(column, sample.y[:, 0], rates, normalize=True) for column in sample.x.T])
    plain = power.max(axis=1) > min(20 / len(sample), power.max() / 2)
    for multiple in (1, 2, 3):
        yield np.where(plain, multiple * 2 * np.pi / rates[power.argmax(axis=1)], 4.0)


def smoothness(search: Search) -> Iterator[Trial]:
    """The Gaussian limit, and then up or down the Matérn ladder for as long as that gains."""
    ladder = [p for p in _LADDER if search.problem.sample.gradients is None or p in SMOOTH_ENOUGH]
    structure, tuned = search.best
    if structure.covariance.profile == "matern52":
        yield (structure.with_covariance(profile=ladder[-1]), tuned.values | {"scales": tuned.values["scales"] + 0.5})
    for step in (-1, 1) if search.job.effort > 1 else ():
        while True:
            structure, tuned = search.best
            rung = ladder.index(structure.covariance.profile) + step
            if not 0 <= rung < len(ladder):
                break
            yield structure.with_covariance(profile=ladder[rung]), tuned.values
            if search.best[0] == structure:
                break


def trend(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if rows >= polynomial_terms(columns, 1) + 3:
        yield (replace(structure, trend="linear" if structure.trend == "constant" else "constant"), tuned.values)


def quadratic(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if structure.trend == "linear" and rows >= 3 * polynomial_terms(columns, 2):
        yield replace(structure, trend="quadratic"), tuned.values


def warp(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best
    if any(structure.covariance.numeric):
        yield structure.with_covariance(warp=not structure.covariance.warp, bends=0), tuned.values


def bend(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if any(structure.covariance.numeric) and rows >= 15 * columns:
        yield structure.with_covariance(warp=True, bends=4), tuned.values


def product(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best_of("radial")
    inputs = len(set(structure.covariance.sources))
    if inputs > 1:
        start = {
            "scales": np.zeros(len(structure.covariance.sources)),
            "shares": np.full(inputs, -1.0),
            "nugget": [-7.0],
        }
        yield structure.with_covariance(layout="product"), tuned.values | start
        if structure.covariance.profile not in ("squared_exponential", "matern92") and search.job.effort > 2:
            yield (structure.with_covariance(layout="product", profile="squared_exponential"), tuned.values | start)


def two_scale(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best_of("radial")
    scales = tuned.values["scales"]
    start = {"scales": scales - 0.3, "rough_scales": np.maximum(scales + 1, -1.0)}
    both = structure.with_covariance(layout="two_scale", profile="squared_exponential")
    yield both, tuned.values | start
    if len(scales) > 1 and structure.covariance.profile == "squared_exponential":
        yield both.with_covariance(rough="squared_exponential"), tuned.values | start


def rotate(search: Search) -> Iterator[Trial]:
    """Learned directions, more of them while that gains."""
    parent, tuned = search.best_of("radial")
    columns = len(parent.covariance.sources)
    if len(set(parent.covariance.sources)) < 2 or not np.isfinite(tuned.evidence):
        return
    earlier = tuned.evidence
    for structure, start in _rotations(search, [1, 2, 4] if columns > 4 and search.job.effort > 2 else [1, 2]):
        yield structure, start
        evidence = search.found[structure].evidence if structure in search.found else -np.inf
        if structure.covariance.rank > 1 and evidence < earlier:
            break
        earlier = max(earlier, evidence)


def _rotations(search: Search, ranks: list[int]) -> Iterator[Trial]:
    """Starts along the directions in which the best radial fit varies most: its active subspace."""
    parent, tuned = search.best_of("radial")
    slopes = condition(tuned.likelihood, tuned.values).form.jacobian(tuned.likelihood.x[:200])[1]
    slopes = slopes.reshape(-1, slopes.shape[2])
    axes = np.linalg.eigh(slopes.T @ slopes)[1].T[::-1]
    axes = axes * np.sign(axes.sum(axis=1, keepdims=True) + 1e-9)
    scales = np.exp(tuned.values["scales"])
    reach = np.maximum(scales, 0.1 * scales.max())
    for rank in ranks:
        directions = np.clip(0.7 * np.linalg.norm(scales) * axes[:rank] / reach, -4, 4)
        start = {"scales": tuned.values["scales"] - 1, "directions": directions.ravel()}
        yield parent.with_covariance(rank=rank, reach=tuple(reach.tolist())), tuned.values | start


def pursue(search: Search) -> Iterator[Trial]:
    """A product kernel with one learned direction as a further input."""
    parent, tuned = search.best_of("product")
    if parent.covariance.layout == "product" and not parent.covariance.rank:
        turned, found = search.best_of("radial", True)
        if turned.covariance.rank:
            rank = min(turned.covariance.rank, 2)
            start = {
                "directions": found.values["directions"][: rank * len(turned.covariance.reach)],
                "shares": np.append(tuned.values["shares"] - 1, np.zeros(rank)),
                "nugget": [max(tuned.values["nugget"][0], -12)],
            }
            yield parent.with_covariance(rank=rank, reach=turned.covariance.reach), tuned.values | start


def varying_noise(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if tuned.noise_share > 1e-4 and rows >= 10 * columns + 20:
        yield replace(structure, varying=True), tuned.values


def outliers(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best_of("radial")
    likelihood = tuned.likelihood
    if len(likelihood.x) >= 30 and not structure.robust and np.isfinite(tuned.evidence):
        # Blunders may be interpolated rather than taken for noise, but they cannot be predicted.
        predicted = condition(likelihood, tuned.values, np.arange(len(likelihood.x))).held_out
        if np.mean((predicted - likelihood.y) ** 2) > 1e-3:
            plain = structure.with_covariance(profile="matern52", warp=False, bends=0)
            yield replace(plain, robust=True), {"nugget": [-2.0]}
