"""The structures that the search tries next. Each function yields them with hyperparameters to start from.

A generator resumes after its last trial has been tuned, so it can go on according to the result. The starting
values and thresholds are empirical.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from locum.forms.kernels import KERNELS
from locum.techniques.gp.conditioning import condition
from locum.techniques.gp.search import Search, Trial
from locum.techniques.gp.structure import Structure
from locum.techniques.gp.trends import polynomial_terms
from locum.training import Sample

_BY_SMOOTHNESS = ("matern12", "matern32", "matern52", "matern92", "squared_exponential")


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
    """The squared exponential, and then rougher or smoother Matérn kernels for as long as that gains."""
    profiles = [p for p in _BY_SMOOTHNESS if search.problem.sample.gradients is None or KERNELS[p].takes_gradients]
    structure, tuned = search.best
    if structure.covariance.profile == "matern52":
        yield (structure.with_covariance(profile=profiles[-1]), tuned.values | {"scales": tuned.values["scales"] + 0.5})
    for step in (-1, 1) if search.job.effort > 1 else ():
        while True:
            structure, tuned = search.best
            place = profiles.index(structure.covariance.profile) + step
            if not 0 <= place < len(profiles):
                break
            yield structure.with_covariance(profile=profiles[place]), tuned.values
            if search.best[0] == structure:
                break


def trend(search: Search) -> Iterator[Trial]:
    """A linear trend in place of a constant one, or a constant one in place of any other."""
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if rows >= polynomial_terms(columns, 1) + 3:
        yield (replace(structure, trend="linear" if structure.trend == "constant" else "constant"), tuned.values)


def quadratic(search: Search) -> Iterator[Trial]:
    """A quadratic trend in place of a linear one."""
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if structure.trend == "linear" and rows >= 3 * polynomial_terms(columns, 2):
        yield replace(structure, trend="quadratic"), tuned.values


def warp(search: Search) -> Iterator[Trial]:
    """Input warping (Snoek et al. 2014), switched on or off."""
    structure, tuned = search.best
    if any(structure.covariance.numeric):
        yield structure.with_covariance(warp=not structure.covariance.warp, sines=0), tuned.values


def sine_warp(search: Search) -> Iterator[Trial]:
    """A more flexible warp, with four terms of a sine series for each input."""
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if any(structure.covariance.numeric) and rows >= 15 * columns:
        yield structure.with_covariance(warp=True, sines=4), tuned.values


def product(search: Search) -> Iterator[Trial]:
    """The ANOVA kernel `Π (1 − w + w·k)`, which puts main effects before interactions."""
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
    """A smooth kernel plus a small one with shorter length scales."""
    structure, tuned = search.best_of("radial")
    scales = tuned.values["scales"]
    start = {"scales": scales - 0.3, "rough_scales": np.maximum(scales + 1, -1.0)}
    both = structure.with_covariance(layout="two_scale", profile="squared_exponential")
    yield both, tuned.values | start
    if len(scales) > 1 and structure.covariance.profile == "squared_exponential":
        yield both.with_covariance(rough="squared_exponential"), tuned.values | start


def rotate(search: Search) -> Iterator[Trial]:
    """A Mahalanobis distance, with more learned directions for as long as that gains."""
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
    slopes = condition(tuned.likelihood, tuned.values)[0].form.jacobian(tuned.likelihood.x[:200])[1]
    slopes = slopes.reshape(-1, slopes.shape[2])
    axes = np.linalg.eigh(slopes.T @ slopes)[1].T[::-1]
    axes = axes * np.sign(axes.sum(axis=1, keepdims=True) + 1e-9)
    scales = np.exp(tuned.values["scales"])
    direction_scales = np.maximum(scales, 0.1 * scales.max())
    for rank in ranks:
        directions = np.clip(0.7 * np.linalg.norm(scales) * axes[:rank] / direction_scales, -4, 4)
        start = {"scales": tuned.values["scales"] - 1, "directions": directions.ravel()}
        yield parent.with_covariance(rank=rank, direction_scales=tuple(direction_scales.tolist())), tuned.values | start


def projection_pursuit(search: Search) -> Iterator[Trial]:
    """A product kernel with the best learned directions as further inputs."""
    parent, tuned = search.best_of("product")
    if parent.covariance.layout == "product" and not parent.covariance.rank:
        rotated, found = search.best_of("radial", True)
        if rotated.covariance.rank:
            rank = min(rotated.covariance.rank, 2)
            start = {
                "directions": found.values["directions"][: rank * len(rotated.covariance.direction_scales)],
                "shares": np.append(tuned.values["shares"] - 1, np.zeros(rank)),
                "nugget": [max(tuned.values["nugget"][0], -12)],
            }
            yield (
                parent.with_covariance(rank=rank, direction_scales=rotated.covariance.direction_scales),
                tuned.values | start,
            )


def heteroscedastic_noise(search: Search) -> Iterator[Trial]:
    """A noise variance whose log is linear in the inputs."""
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if tuned.noise_share > 1e-4 and rows >= 10 * columns + 20:
        yield replace(structure, heteroscedastic=True), tuned.values


def robust_likelihood(search: Search) -> Iterator[Trial]:
    """A noise variance of their own for outliers, unless every run is well predicted already."""
    structure, tuned = search.best_of("radial")
    likelihood = tuned.likelihood
    if len(likelihood.x) >= 30 and not structure.robust and np.isfinite(tuned.evidence):
        # Outliers may be interpolated rather than taken for noise, but they cannot be predicted.
        predicted = condition(likelihood, tuned.values, np.arange(len(likelihood.x)))[0].held_out
        if np.mean((predicted - likelihood.y) ** 2) > 1e-3:
            plain = structure.with_covariance(profile="matern52", warp=False, sines=0)
            yield replace(plain, robust=True), {"nugget": [-2.0]}
