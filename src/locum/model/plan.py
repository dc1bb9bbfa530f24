"""Planning a fit: which outputs go together, on which clean runs, with which wrappers and folds."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from locum.data.cleaning import Cleaned, clean
from locum.data.failure_markers import no_result
from locum.data.groups import Groups, find_groups
from locum.data.one_at_a_time import Baseline, find_baseline
from locum.domain.new_points import new_points
from locum.errors import LocumError, listing, named_rows
from locum.model.recipe import Recipe
from locum.numerics.arrays import Matrix
from locum.techniques import require_honoured
from locum.training import Job, Request, Runs, Technique, Trainer, train
from locum.training.pipeline import requests_of
from locum.validation.folds import Folds, outer_folds
from locum.wrappers.additive import train_additive
from locum.wrappers.base_model import Base, train_on_base
from locum.wrappers.bounds import train_bounded
from locum.wrappers.lone_runs import train_with_lone_runs
from locum.wrappers.several_outputs import related_outputs, train_joint, train_linear
from locum.wrappers.smoothing import train_smoothed


@dataclass(frozen=True, eq=False)
class Layout:
    """What the inputs of a set of runs show.

    Attributes:
        baseline: The point about which the runs vary one input at a time, if they do.
        groups: The related runs that were found, if the user gave no labels.
        new_points: Points over which to average the model's error, if it is validated.
    """

    baseline: Baseline | None
    groups: Groups | None
    new_points: Matrix | None

    @staticmethod
    def of(cleaned: Cleaned, validated: bool) -> Layout:
        runs = cleaned.runs
        baseline = find_baseline(runs)
        groups = None if baseline or runs.groups is not None else find_groups(runs)
        return Layout(
            baseline, groups, new_points(runs, len(cleaned.failed) > 0) if validated and len(runs) > 1 else None
        )


@dataclass(frozen=True, eq=False)
class Plan:
    """How some `outputs` are fitted together.

    Attributes:
        trainer: The technique with all its wrappers. Validation calls it too, and so repeats every choice.
        exact: Whether the result must pass through every run. Smoothing gives that up.
        base: The base model of these outputs, if there is one.
    """

    outputs: list[int]
    cleaned: Cleaned
    trainer: Trainer
    job: Job
    folds: Folds
    exact: bool
    base: Base | None
    layout: Layout


def make_plans(runs: Runs, recipe: Recipe, job: Job) -> list[Plan]:
    """A plan for each set of outputs. A request that cannot be honoured is refused here, before any fit."""
    technique = recipe.technique()
    _check_requests(technique, runs, recipe, job)
    sets = _output_sets(runs, recipe)
    starts = recipe.states if len(recipe.states) == len(sets) else [{}] * len(sets)
    test = _test_set(technique, runs, recipe, sets)
    base_models = [] if recipe.base is None else [recipe.base]
    if base_models and recipe.smoothing is not None:
        base_models.append(recipe.base.smooth(float(recipe.smoothing.max())))
    layouts: dict[bytes, Layout] = {}  # by the rows in use, which most outputs share
    plans = []
    for outputs, start in zip(sets, starts, strict=True):
        cleaned = _cleaned(technique, runs.only(outputs), job)
        if (rows := cleaned.rows.tobytes()) not in layouts:
            layouts[rows] = Layout.of(cleaned, recipe.options.cv is not None)
        baseline, groups = layouts[rows].baseline, layouts[rows].groups
        own_test = None if test is None else clean(test.only(outputs), exact=False).runs
        own_job = _job_for(outputs, cleaned.runs, runs.outputs, recipe, replace(job, start=start, test=own_test))
        folds = outer_folds(technique, cleaned.runs, groups, recipe.options.cv, own_job)
        if groups and groups.for_tuning:
            cleaned = replace(cleaned, runs=replace(cleaned.runs, groups=groups.labels))
        bases = [Base.of(model, runs, recipe.columns(runs), outputs) for model in base_models]
        trainer = _wrapped(technique, recipe, outputs, bases, baseline if runs.gradients is None else None)
        exact = job.exact and recipe.smoothing_of(outputs) is None
        plans.append(Plan(outputs, cleaned, trainer, own_job, folds, exact, next(iter(bases), None), layouts[rows]))
    return plans


def _wrapped(
    technique: Technique, recipe: Recipe, outputs: list[int], bases: list[Base], baseline: Baseline | None
) -> Trainer:
    """The technique inside its wrappers, the innermost first. `bases` has the base model and then, if the model is
    smoothed, the smoothed base model."""
    several = train_joint if recipe.options.output_mode == "joint" else train_linear
    trainer: Trainer = partial(train_with_lone_runs, partial(train if len(outputs) == 1 else several, technique))
    if baseline:
        trainer = partial(train_additive, trainer, baseline)
    refit = partial(train_on_base, trainer, bases[-1]) if bases else trainer
    if bases:
        trainer = partial(train_on_base, trainer, bases[0])
    if (levels := recipe.smoothing_of(outputs)) is not None:
        trainer = partial(train_smoothed, trainer, refit, levels)
    return trainer if recipe.bounds is None else partial(train_bounded, trainer, recipe.bounds.only(outputs))


def _check_requests(technique: Technique, runs: Runs, recipe: Recipe, job: Job) -> None:
    requests = requests_of(runs, job) + [Request.MONOTONE] * (recipe.monotone is not None)
    if Request.GAPS in requests and not technique.can(Request.GAPS):
        j = next(j for j, each in enumerate(runs.inputs) if each.gaps)
        raise LocumError(
            f"Input {runs.inputs[j].name!r} has no value in {named_rows(np.flatnonzero(np.isnan(runs.x[:, j])))}. "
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
            f"Output {names} is {no_result(recipe.failure_markers)} in {named_rows(np.unique(failed[:, 0]))}. "
            "Mend those runs, or pass failed='drop' or failed='predict'."
        )


def _output_sets(runs: Runs, recipe: Recipe) -> list[list[int]]:
    """The outputs that are fitted together."""
    count, mode = len(runs.outputs), recipe.options.output_mode
    monotone = np.zeros(count, bool) if recipe.monotone is None else np.asarray(recipe.monotone.any(axis=1))
    keys: list[object] = list(range(count))
    if mode == "joint":  # outputs that failed in other runs, or are to be monotone, are fitted apart
        finished = np.isfinite(runs.y)
        keys = [o if monotone[o] else finished[:, o].tobytes() for o in range(count)]
    elif mode == "linear":
        related = related_outputs(runs)
        if (both := np.flatnonzero(related & monotone)).size:
            raise LocumError(
                f"Output {runs.outputs[both[0]]!r} cannot keep its linear relation and be monotone. "
                "Leave out output_mode='linear' or monotone."
            )
        keys = [None if related[o] else o for o in range(count)]
    sets: dict[object, list[int]] = {}
    for o, key in enumerate(keys):
        sets.setdefault(key, []).append(o)
    return list(sets.values())


def _test_set(technique: Technique, runs: Runs, recipe: Recipe, sets: list[list[int]]) -> Runs | None:
    """The runs on which the technique is to rank its fits, if the user gave it any."""
    if (given := technique.test_set()) is None:
        return None
    if recipe.base is not None or len(sets) < len(runs.outputs):
        raise LocumError("A test set ranks fits of one plain output, so it cannot go with base or output_mode.")
    return recipe.columns(runs).test_set(*given, None, recipe.options.failed_value, recipe.failure_markers)


def _cleaned(technique: Technique, runs: Runs, job: Job) -> Cleaned:
    cleaned = clean(runs, job.exact)
    if len(cleaned.runs) < min(2, technique.least_rows(0)):
        raise LocumError(
            f"There is one distinct run of {listing(map(repr, runs.outputs))}, and {technique.name} "
            "needs two or more. Rows are runs: check that x is not transposed, and that its inputs vary."
        )
    return cleaned


def _job_for(outputs: list[int], runs: Runs, all_outputs: tuple[str, ...], recipe: Recipe, job: Job) -> Job:
    """The job with the logs and the monotonicity that the user asked for in these outputs."""
    transform = recipe.options.transform_for(runs, all_outputs)
    if recipe.base is not None and transform and transform.outputs:
        raise LocumError("A correction to a base model changes sign, so it has no log. Change transform.")
    signs = () if recipe.monotone is None else recipe.monotone[outputs[0]].tolist()
    return replace(job, transform=transform, monotone=tuple(signs) if any(signs) else ())
