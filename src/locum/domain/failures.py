"""Where the simulator fails, learned from the runs whose outputs are not finite."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from locum.data.repeats import same_rows
from locum.forms import Affine, Form, Record, chain, multiplied, register, stack, summed
from locum.forms.elementwise import EXP, IDENTITY, IS_ZERO, RECIPROCAL, SQUARE, TANH, constant, elementwise
from locum.forms.record import within
from locum.numerics.arrays import IntVector, Mask, Matrix, varies
from locum.numerics.distances import nearest
from locum.training import Job, Runs, run_tasks
from locum.training.distance import unit_box

_ROWS = 4000  # of each kind, on which the odds are learned
_PATTERNS = 4  # outputs that fail in more ways than this are taken to fail together
_BUMPS = 1000


@register("failures")
@dataclass(frozen=True, eq=False, repr=False)
class Failures(Record):
    """`chances[0]` is the probability that a run fails in any output, and `chances[which[o]]` that it
    fails in output o."""

    chances: tuple[Form, ...]
    which: IntVector

    def check(self) -> None:
        self.require(len({(form.n_in, form.n_out) for form in self.chances}) == 1, "its sizes differ")
        self.require(self.form.n_out == 1 and within(self.which, len(self.chances)), "an output has no chance")

    @property
    def form(self) -> Form:
        """The probability that a run fails."""
        return self.chances[0]

    @cached_property
    def _mask(self) -> Form:
        gate = elementwise(len(self.chances), IS_ZERO, sources=self.which)
        one_or_nan = multiplied(gate, chain(gate, elementwise(gate.n_out, RECIPROCAL)))
        return chain(stack(self.chances), one_or_nan)

    def masked(self, form: Form) -> Form:
        """A form of the model's outputs, made NaN where failure is more likely than not."""
        return multiplied(form, self._mask)


def learn_failures(runs: Runs, job: Job, validated: bool) -> tuple[Failures, dict[str, Any]]:
    """The failures' model, and a description of it for `details`."""
    from locum.domain.failure_rule import failure_rule

    runs, failed = _outcomes(runs)
    anywhere = np.asarray(failed.any(axis=1))
    patterns = {anywhere.tobytes(): anywhere} | {column.tobytes(): column for column in failed.T}
    if len(patterns) > _PATTERNS + 2:
        failed = anywhere[:, None] & failed.any(axis=0)
        patterns = {anywhere.tobytes(): anywhere} | {column.tobytes(): column for column in failed.T}
    mixed = anywhere.any() and not anywhere.all()
    folds = job.folds(len(runs), runs.groups) if validated and mixed else []
    executor, job = job.executor, replace(job, executor=None)
    tasks: list[Callable[[], Any]] = [partial(_probability, runs, marked, job) for marked in patterns.values()]
    tasks += [partial(_held_out_hits, runs, anywhere, rows, job) for rows in folds]
    results = run_tasks(tasks, executor)
    details: dict[str, Any] = {"failed_runs": int(anywhere.sum())}
    if mixed:
        rows = job.subsample(len(runs), _ROWS)
        details["rule"], details["rule_accuracy"] = failure_rule(runs.take(rows), anywhere[rows])
    if (right := np.concatenate([[], *results[len(patterns) :]])).size:
        details["accuracy"] = float(right.mean())
    which = [list(patterns).index(column.tobytes()) for column in failed.T]
    return Failures(tuple(results[: len(patterns)]), np.array(which)), details


def _held_out_hits(runs: Runs, failed: Mask, rows: IntVector, job: Job) -> Mask:
    """Which held-out rows' outcomes are predicted rightly; none are judged once time is up."""
    if job.out_of_time():
        return np.zeros(0, bool)
    chance = _probability(runs.without(rows), np.delete(failed, rows), job)
    return (chance(runs.x[rows])[:, 0] > 0.5) == failed[rows]


def _outcomes(runs: Runs) -> tuple[Runs, Mask]:
    """The distinct points, and which outputs failed at each. One that finished in a rerun did not."""
    if runs.weights is not None:
        runs = runs.take((runs.weights != 0) | ~np.isfinite(runs.y).all(axis=1))
    points = same_rows(runs.x)
    finished = np.zeros((points.max() + 1, len(runs.outputs)), bool)
    np.logical_or.at(finished, points, np.isfinite(runs.y))
    distinct = runs.take(np.unique(points, return_index=True)[1])
    return replace(distinct, y=np.zeros(finished.shape)), ~finished


def _probability(runs: Runs, failed: Mask, job: Job) -> Form:
    """The probability of failure, by kernel logistic regression on a few thousand runs of each kind."""
    from locum.training.classifier import log_odds

    if failed.all() or not failed.any() or not varies(runs.x).any():
        return constant(len(runs.inputs), failed.mean())
    box = unit_box(runs)
    z = box(runs.x)
    kinds = [np.flatnonzero(failed), np.flatnonzero(~failed)]
    kept = [rows[job.subsample(len(rows), _ROWS)] for rows in kinds]
    rows = np.concatenate(kept)
    sampling_bias = np.log(len(kinds[0]) / len(kept[0]) * len(kept[1]) / len(kinds[1]))
    odds = chain(log_odds(z[rows], failed[rows], job.random(3)), elementwise(1, offset=sampling_bias))
    return chain(box, _agreeing_with_runs(odds, z, failed), elementwise(1, TANH, scale=0.5, gain=0.5, offset=0.5))


def _agreeing_with_runs(odds: Form, z: Matrix, failed: Mask) -> Form:
    """The log odds, with a narrow bump at each run that they get wrong: a run's own outcome is known."""
    sign = np.where(failed, 1.0, -1.0)
    margin = sign * odds(z)[:, 0]
    wrong = np.argsort(margin)[: min((margin < 0.1).sum(), _BUMPS)]
    if not len(wrong):
        return odds
    gaps = np.empty(len(wrong))
    for kind in (True, False):
        gaps[failed[wrong] == kind] = nearest(z[wrong][failed[wrong] == kind], z[failed != kind])[0][:, 0]
    rates = 10 / np.clip(gaps, 1e-5, 0.5) ** 2  # a bump is gone at the nearest run of the other kind
    centres, d = z[wrong], z.shape[1]
    powers = elementwise(d, np.repeat([IDENTITY, SQUARE], d), sources=np.tile(np.arange(d), 2))
    squares = np.hstack([2 * centres, -np.ones(centres.shape)]) * rates[:, None]
    exponents = Affine(squares, -rates * (centres**2).sum(axis=1))
    heights = Affine((sign * (3 - margin))[None, wrong], np.zeros(1))
    return summed([odds, chain(powers, exponents, elementwise(len(wrong), EXP), heights)])
