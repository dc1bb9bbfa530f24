"""The functional tensor train (Gorodetsky, Karaman and Marzouk 2019): a low-rank format for polynomial chaos."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from locum import limits
from locum.forms import scaled
from locum.forms.train import Train
from locum.numerics.arrays import IntVector
from locum.numerics.threads import serial_blas
from locum.techniques.function_train import alternating
from locum.techniques.function_train.alternating import Cores, Observations
from locum.techniques.pce.bases import regressions
from locum.techniques.pce.regression import Regression, best_fit
from locum.techniques.sparse_pce import SparsePCE
from locum.training import Fit, Job, Request, Sample, Technique

# By effort, from 1 to 5.
_STEPS = (2, 5, 8, 16, 30)
_SWEEPS = (6, 10, 16, 40, 100)
_SEARCH_ROWS = (1500, 2500, 4000, 15_000, 50_000)

_HIGHEST_DEGREE, _HIGHEST_RANK = 16, 12
_EXACT, _NEARLY_EXACT = 1e-20, 0.05  # mean square errors
_OVERFITTED = 3.0  # held-out over training error
_JOINT_STEP_WORK = 2e9  # multiplications in a step, for each unit of effort
_FAR_FROM_ZERO = 30  # standard deviations


@dataclass(frozen=True, eq=False)
class _Candidate:
    cores: Cores
    training_error: float
    held_out_error: float


@dataclass(frozen=True, kw_only=True)
class FunctionTrain(Technique):
    """A product of small matrices, each a polynomial in one input. Its size grows linearly with the inputs.

    Attributes:
        rank: The matrices' size, as far as the degrees allow. By default each bond's rank adapts.
        degree: Each input's degree. By default it adapts, input by input.
    """

    rank: int | None = None
    degree: int | None = None

    name = "function_train"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE})
    tries_transforms = False  # a product has rank 1 already, and the log of a low rank has a high one

    def __post_init__(self) -> None:
        self.require_number("rank", 1, 100, whole=True)
        self.require_number("degree", 1, limits.DEGREE, whole=True)

    def least_rows(self, inputs: int) -> int:
        return 3

    def fit(self, sample: Sample, job: Job) -> Fit:
        candidates = regressions(sample, self.degree or _HIGHEST_DEGREE, follow_data=True)
        with serial_blas():  # its many small products gain nothing from threads
            return best_fit(candidates, partial(self._fit, job=job))

    def _fit(self, regression: Regression, job: Job) -> tuple[Fit, float]:
        search = _Search.of(self, regression, job)
        best = search.run()
        cores, _ = search.refined(best.cores, search.everything)
        return search.fit(cores), best.held_out_error


@dataclass(frozen=True, eq=False)
class _Search:
    """Grows a train's ranks and degrees while its error on held-out rows falls."""

    options: FunctionTrain
    regression: Regression
    job: Job
    shift: float
    everything: Observations
    training_rows: IntVector
    held_rows: IntVector

    @staticmethod
    def of(options: FunctionTrain, regression: Regression, job: Job) -> _Search:
        sample, weights = regression.sample, regression.root_weights
        # Subtracting the mean adds one to a product's rank, so the output gets its own zero back.
        shift = float(sample.scaling.mean[0] / sample.scaling.spread[0])
        shift = 0.0 if abs(shift) > _FAR_FROM_ZERO or sample.scaling.sign[0] else shift
        everything = Observations(regression.table, (sample.y[:, 0] + shift) * weights, weights)
        held = job.folds(len(sample), sample.groups, 7)[0]
        others = np.delete(np.arange(len(sample)), held)
        training = others[job.subsample(len(others), _SEARCH_ROWS[job.effort - 1])]
        return _Search(options, regression, job, shift, everything, training, held)

    @cached_property
    def training(self) -> Observations:
        return self.everything.take(self.training_rows)

    def fit(self, cores: Cores) -> Fit:
        train = Train.of(self.regression.basis.a, self.regression.basis.b, cores)
        details = {
            "ranks": train.ranks[1:-1].tolist(),
            "degrees": (train.sizes - 1).tolist(),
            "parameters": len(train.entries),
        }
        return Fit(form=scaled(self.regression.of_columns(train), 1.0, -self.shift), details=details)

    def run(self) -> _Candidate:
        random = self.job.random(4)
        current = best = self._best(self._starts(random))
        idle = 0
        for _ in range(_STEPS[self.job.effort - 1]):
            if idle == 3 or best.held_out_error < _EXACT or self.job.out_of_time():
                break
            if not (moves := list(self._moves(current, idle, random))):
                break
            current = self._best(iter(moves))
            idle = 0 if current.held_out_error < 0.8 * best.held_out_error else idle + 1
            best = min(best, current, key=lambda each: each.held_out_error)
        return best

    def refined(self, cores: Cores, data: Observations) -> tuple[Cores, float]:
        """Optimised and trimmed, with the training error."""
        rows, side, effort = len(data.target), max(core.size for core in cores), self.job.effort
        limits.require_memory(16.0 * side * (side + rows), "A core of that size", "Lower rank or degree.")
        free = (self.options.rank is None, self.options.degree is None)
        cores, error = alternating.optimised(cores, data, _SWEEPS[effort - 1])
        cores = alternating.trimmed(cores, error, rows, *free)
        entries = sum(core.size for core in cores)
        if _EXACT < error < _NEARLY_EXACT and entries < rows and entries**2 * rows < _JOINT_STEP_WORK * effort:
            closer, reached = alternating.levenberg_marquardt(cores, data, data.error(cores), _SWEEPS[effort - 1])
            if reached < 0.1 * error:  # a smaller gain is only the penalty's absence
                return alternating.trimmed(closer, reached, rows, *free), reached
        return cores, error

    def _best(self, starts: Iterator[Cores]) -> _Candidate:
        held, found = self.everything.take(self.held_rows), []
        for start in starts:
            cores, error = self.refined(start, self.training)
            found.append(_Candidate(cores, error, held.error(cores)))
            if found[-1].held_out_error < _EXACT or self.job.out_of_time():
                break
        return min(found, key=lambda each: each.held_out_error)

    def _starts(self, random: np.random.Generator) -> Iterator[Cores]:
        """Two starts: a sparse expansion, which finds interactions that the sweeps would miss, and a product."""
        options, highest = self.options, self.regression.basis.degrees
        job = replace(self.job.within(0.3), effort=min(self.job.effort, 2))
        found = SparsePCE().search(self.regression.take(self.training_rows), "auto", job)
        coefficients = found.coefficients + self.shift * ~found.indices.any(axis=1)
        least = max(0.3 * np.sqrt(found.error), 1e-11)
        sparse = alternating.from_terms(found.indices, coefficients, least, options.rank or _HIGHEST_RANK)
        product = [np.ones((1, 1, 1))] * (len(highest) - 1) + [np.full((1, 1, 1), self.shift or 1.0)]
        for cores, degree in ((sparse, 1), (product, 3)):
            cores = alternating.with_degrees(cores, np.minimum(highest, options.degree or degree))
            for _ in range((options.rank or 0) - min((core.shape[2] for core in cores[:-1]), default=1)):
                cores = alternating.with_more_rank(cores, options.rank or 1, least, random)
            yield cores

    def _moves(self, current: _Candidate, idle: int, random: np.random.Generator) -> Iterator[Cores]:
        """The trains to try next: this one, made smaller if it overfits; then higher ranks, and higher degrees.
        `idle` counts the steps since the last clear gain."""
        options, size = self.options, 0.3 * np.sqrt(min(current.training_error, 1.0))
        # A degree trimmed while the error was large may have been real, so each input gets the lowest back.
        usual = 2 if np.median([len(core) - 1 for core in current.cores]) >= 2 else 1
        cores = alternating.with_degrees(current.cores, np.minimum(usual, self.regression.basis.degrees))
        overfitted = current.held_out_error > _OVERFITTED * current.training_error
        if overfitted and options.degree is None:
            if idle and max(map(len, cores)) > 4:  # a degree at a time gained nothing
                yield [core[:3] for core in cores]
            cores = [core[: max(max(map(len, cores)) - 1, 3)] for core in cores]
        if overfitted or not idle:
            yield cores
        if overfitted and options.rank is None and (rank := max(core.shape[2] for core in cores)) > 2:
            yield alternating.with_less_rank(cores, rank - 1)
        if overfitted and 3 * sum(core.size for core in cores) > len(self.training_rows):
            return
        if options.rank is None and len(cores) > 1:
            wider = alternating.with_more_rank(cores, _HIGHEST_RANK, size, random)
            cores = wider if idle else cores  # neither may gain without the other
            yield wider
        if options.degree is None:
            degrees = np.array([len(core) + 1 for core in cores])
            yield alternating.with_degrees(cores, np.minimum(degrees, self.regression.basis.degrees))
