"""Finding a Gaussian process's structure: a climb on the evidence, one change at a time.

Each change starts from the hyperparameters of the best so far, so it takes a few Newton steps. The order of
the changes, and the constants here, are empirical.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from locum.techniques.gp.conditioning import condition
from locum.techniques.gp.covariance import KNOB
from locum.techniques.gp.gradients import SMOOTH_ENOUGH
from locum.techniques.gp.structure import Problem, Structure
from locum.techniques.gp.trends import polynomial_terms
from locum.techniques.gp.tuning import Tuned
from locum.training import Job, Sample

Trial: TypeAlias = tuple[Structure, dict[str, Any]]
Change: TypeAlias = Callable[["Search"], Iterator[Trial]]

_LADDER = ("matern12", "matern32", "matern52", "matern92", "squared_exponential")
_MOST_HYPERPARAMETERS = 300


@dataclass(eq=False)
class Search:
    problem: Problem
    job: Job
    found: dict[Structure, Tuned] = field(default_factory=dict)

    @property
    def best(self) -> tuple[Structure, Tuned]:
        return max(self.found.items(), key=lambda item: item[1].evidence)

    @property
    def _most_hyperparameters(self) -> float:
        rows, columns = self.problem.sample.x.shape
        observations = rows * (1 if self.problem.sample.gradients is None else 1 + columns)
        return max(columns, min(0.7 * observations, _MOST_HYPERPARAMETERS))

    def attempt(self, structure: Structure, start: dict[str, Any]) -> None:
        rows = len(self.problem.sample)
        rival = self.best[1].evidence - 5 - KNOB["margin"] * rows if self.found else -np.inf
        tuned = self.problem.tuned(
            structure, start, rival=rival, tolerance=0.1 + rows / 1000, stop=self.job.out_of_time
        )
        if structure not in self.found or tuned.evidence > self.found[structure].evidence:
            self.found[structure] = tuned

    def begin(self, structure: Structure, start: dict[str, Any]) -> None:
        """Tune one structure, and again from short length scales if that took part of the output for noise."""
        self.attempt(structure, start)
        tuned = self.found[structure]
        if not self.job.out_of_time() and (self.job.effort > 3 or tuned.noise_share > 1e-3):
            columns = self.problem.sample.x.shape[1]
            short = len(self.problem.sample) ** (1 / columns) / np.sqrt(columns)
            self.attempt(structure, start | {"scales": np.full(columns, np.log(short)), "nugget": [-7.0]})

    def climb(self, changes: list[Change], passes: int) -> None:
        for _ in range(passes):
            before = self.best[1].evidence
            for change in changes:
                for structure, start in change(self):
                    if self.job.out_of_time():
                        return
                    size = sum(block.size for block in structure.covariance.blocks.values())
                    if structure not in self.found and size <= self._most_hyperparameters:
                        self.attempt(structure, start)
            if self.best[1].evidence < before + 2:
                return

    def best_of(self, layout: str, rotated: bool = False) -> tuple[Structure, Tuned]:
        kind = [
            item
            for item in self.found.items()
            if (item[0].covariance.layout, bool(item[0].covariance.rank)) == (layout, rotated)
        ]
        return max(kind, key=lambda item: item[1].evidence) if kind else self.best


def begin_with_layout(search: Search, first: Structure, layout: str) -> None:
    """Start a search at a layout that the user has named."""
    columns = len(first.covariance.sources)
    if layout == "periodic":
        structure = first.with_covariance(layout=layout, profile="squared_exponential")
        for periods in _likely_periods(search.problem.sample):
            search.attempt(
                structure, {"periods": np.log(periods), "scales": np.zeros(columns), "nugget": [-4.0]}
            )
    elif layout in ("additive", "product"):
        search.begin(first.with_covariance(layout=layout), {"scales": np.zeros(columns)})
    else:
        radial = Search(search.problem, search.job)
        radial.begin(first, search.job.start)
        search.attempt(
            *next(two_scale(radial) if layout == "two_scale" else _rotations(radial, [min(columns, 4)]))
        )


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
        yield (
            structure.with_covariance(profile=ladder[-1]),
            tuned.values | {"scales": tuned.values["scales"] + 0.5},
        )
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
        yield (
            replace(structure, trend="linear" if structure.trend == "constant" else "constant"),
            tuned.values,
        )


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
            yield (
                structure.with_covariance(layout="product", profile="squared_exponential"),
                tuned.values | start,
            )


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
    for structure, start in _rotations(
        search, [1, 2, 4] if columns > 4 and search.job.effort > 2 else [1, 2]
    ):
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
    reach = np.maximum(scales, KNOB["floor"] * scales.max())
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


def _noisy(tuned: Tuned) -> bool:
    return bool(tuned.noise_share > 1e-4)


def varying_noise(search: Search) -> Iterator[Trial]:
    structure, tuned = search.best
    rows, columns = search.problem.sample.x.shape
    if _noisy(tuned) and rows >= 10 * columns + 20:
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
