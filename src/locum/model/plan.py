"""From a recipe to the parts of a fit: which outputs go together, on which rows, and how they are trained."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from locum.data.cleaning import Cleaned, clean
from locum.data.groups import Kin, find_kin
from locum.data.queries import encoded
from locum.data.reading import checked_test_set, read_outputs
from locum.errors import LocumError, listing
from locum.model.recipe import Recipe
from locum.numerics.arrays import IntVector, varies
from locum.techniques import require_honoured
from locum.training import Job, Request, Runs, Technique, Trainer, train
from locum.training.pipeline import requests_of
from locum.validation.folds import outer_folds
from locum.wrappers.base_model import Base, train_corrected
from locum.wrappers.bounds import bounded
from locum.wrappers.outputs import relations, train_joint, train_linear
from locum.wrappers.smoothing import train_smoothed

_MODES = {"joint": train_joint, "linear": train_linear}


@dataclass(frozen=True, eq=False)
class Part:
    """Outputs that are fitted together. `trainer` is all that is done to their runs, so that validation
    repeats all of it; `folds` has the rows that each fold holds out, which may be whole levels."""

    outputs: list[int]
    cleaned: Cleaned
    trainer: Trainer
    job: Job
    folds: list[IntVector]
    base: Base | None
    notice: str
    by_level: bool


def plan(technique: Technique, runs: Runs, recipe: Recipe, job: Job) -> list[Part]:
    _check_requests(technique, runs, recipe, job)
    groups = _groups(runs, recipe)
    starts = recipe.states if len(recipe.states) == len(groups) else [{}] * len(groups)
    bases = [] if recipe.base is None else [recipe.base]
    if bases and recipe.smoothing is not None:
        bases.append(recipe.base.smooth(float(recipe.smoothing.max())))
    kinships: dict[bytes, Kin] = {}  # most outputs have the same rows
    return [
        _part(technique, runs, outputs, recipe, replace(job, start=start, test=test), bases, kinships)
        for outputs, start, test in zip(groups, starts, _tests(technique, runs, recipe, groups), strict=True)
    ]


def _tests(technique: Technique, runs: Runs, recipe: Recipe, groups: list[list[int]]) -> list[Runs | None]:
    """The technique's own test set, for each part."""
    if (given := technique.test_set()) is None:
        return [None] * len(groups)
    if recipe.base is not None or len(groups) < len(runs.outputs):
        raise LocumError("A test set ranks fits of one plain output, so it cannot go with base or output_mode.")
    x = encoded(given[0], runs.inputs, recipe.named_inputs)
    y = read_outputs(given[1], runs.outputs, recipe.named_outputs, len(x))
    test = checked_test_set(Runs(runs.inputs, runs.outputs, x, y), None)
    return [clean(test.only(outputs), exact=False).runs for outputs in groups]


def _check_requests(technique: Technique, runs: Runs, recipe: Recipe, job: Job) -> None:
    requests = requests_of(runs, job) + [Request.MONOTONE] * (recipe.monotone is not None)
    if Request.GAPS in requests and not technique.can(Request.GAPS):
        j = next(j for j, each in enumerate(runs.inputs) if each.gaps)
        rows = listing(np.flatnonzero(np.isnan(runs.x[:, j])))
        raise LocumError(
            f"Input {runs.inputs[j].name!r} has no value in row(s) {rows}. "
            "Fill or drop those rows, or use 'boosted_trees', which takes missing inputs."
        )
    require_honoured(technique, requests)
    if job.exact and runs.noise_variance is not None and runs.noise_variance.any():
        raise LocumError("exact=True passes through every run, so it cannot go with any noise_variance.")
    if recipe.base is not None and recipe.monotone is not None:
        raise LocumError("A base model plus a correction cannot be kept monotone. Leave out base or monotone.")
    if recipe.options.failed == "raise" and (failed := np.argwhere(~np.isfinite(runs.y))).size:
        names = listing(repr(runs.outputs[o]) for o in np.unique(failed[:, 1]))
        raise LocumError(
            f"Output {names} is NaN or infinite in row(s) {listing(np.unique(failed[:, 0]))}. "
            "Mend those runs, or pass failed='drop' or failed='predict'."
        )


def _groups(runs: Runs, recipe: Recipe) -> list[list[int]]:
    """The outputs of each part."""
    count, mode = len(runs.outputs), recipe.options.output_mode
    monotone = np.zeros(count, bool) if recipe.monotone is None else np.asarray(recipe.monotone.any(axis=1))
    keys: list[object] = list(range(count))
    if mode == "joint":  # outputs that failed in other runs, or are to be monotone, are fitted apart
        finished = np.isfinite(runs.y)
        keys = [o if monotone[o] else finished[:, o].tobytes() for o in range(count)]
    elif mode == "linear":
        related = _related(runs)
        if (both := np.flatnonzero(related & monotone)).size:
            raise LocumError(
                f"Output {runs.outputs[both[0]]!r} cannot keep its linear relation and be monotone. "
                "Leave out output_mode='linear' or monotone."
            )
        keys = ["related" if related[o] else o for o in range(count)]
    groups: dict[object, list[int]] = {}
    for o, key in enumerate(keys):
        groups.setdefault(key, []).append(o)
    return list(groups.values())


def _related(runs: Runs) -> np.ndarray:
    y = runs.y[np.isfinite(runs.y).all(axis=1) & (True if runs.weights is None else runs.weights > 0)]
    related = varies(y) if len(y) else np.zeros(len(runs.outputs), bool)
    if related.any():
        related[related.copy()] = relations(y[:, related]).diagonal() > 1e-10
    return related


def _part(
    technique: Technique,
    runs: Runs,
    outputs: list[int],
    recipe: Recipe,
    job: Job,
    bases: list[Any],
    kinships: dict[bytes, Kin],
) -> Part:
    """`bases` has the base model, if there is one, and then the same smoothed."""
    cleaned = clean(runs.only(outputs), job.exact)
    if len(cleaned.runs) < min(2, technique.least_rows(0)):
        raise LocumError(
            f"There is one distinct run of {listing(map(repr, cleaned.runs.outputs))}, and {technique.name} "
            "needs two or more. Rows are runs: check that x is not transposed, and that its inputs vary."
        )
    transform = recipe.options.transform_for(cleaned.runs, runs.outputs)
    if bases and transform and transform.outputs:
        raise LocumError("A correction to a base model changes sign, so it has no log. Change transform.")
    signs = () if recipe.monotone is None else recipe.monotone[outputs[0]].tolist()
    job = replace(job, transform=transform, monotone=tuple(signs) if any(signs) else ())
    ours = [Base.of(each, runs, (recipe.named_inputs, recipe.named_outputs), outputs) for each in bases]
    if (rows := cleaned.rows.tobytes()) not in kinships:
        kinships[rows] = find_kin(cleaned.runs) if runs.groups is None else Kin()
    folds, notice, by_level = outer_folds(technique, cleaned.runs, kinships[rows], recipe.options.cv, job)
    if kinships[rows].labels is not None:
        cleaned = replace(cleaned, runs=replace(cleaned.runs, groups=kinships[rows].labels))
    trainer = _trainer(technique, recipe, outputs, ours)
    return Part(outputs, cleaned, trainer, job, folds, next(iter(ours), None), notice, by_level)


def _trainer(technique: Technique, recipe: Recipe, outputs: list[int], bases: list[Base]) -> Trainer:
    """From the inside out: the technique, the output mode, the base model, smoothing and bounds."""
    trainer: Trainer = partial(_MODES[recipe.options.output_mode] if len(outputs) > 1 else train, technique)
    refit = partial(train_corrected, trainer, bases[-1]) if bases else trainer
    if bases:
        trainer = partial(train_corrected, trainer, bases[0])
    if recipe.smoothing is not None and (levels := recipe.smoothing[outputs].min(axis=0)).any():
        trainer = partial(train_smoothed, trainer, refit, levels)
    return trainer if recipe.bounds is None else partial(bounded, trainer, recipe.bounds.only(outputs))
