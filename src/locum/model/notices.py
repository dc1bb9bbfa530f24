"""What a fit tells the user: what was done to their data, and what the runs cannot show."""

import numpy as np

from locum.data.cleaning import cleaning_notices
from locum.data.collinearity import find_collinear_inputs
from locum.data.levels import two_level_inputs
from locum.data.monotonicity import monotone_notices
from locum.errors import listing
from locum.model.assessment import Assessment
from locum.model.plan import Plan
from locum.model.recipe import Recipe
from locum.training import Runs
from locum.wrappers.bounds import bound_notices


def data_notices(runs: Runs, recipe: Recipe, plans: list[Plan]) -> list[str]:
    """The notices that are known before training."""
    notices = cleaning_notices(runs, [plan.cleaned for plan in plans], recipe.failure_markers)
    notices += dict.fromkeys(plan.folds.notice for plan in plans if plan.folds.notice)
    notices += _layout_notices(runs.informative(), plans)
    if recipe.bounds is not None:
        notices += bound_notices(runs, recipe.bounds, recipe.options.exact)
    if recipe.monotone is not None:
        notices += monotone_notices(runs, recipe.monotone)
    if recipe.options.output_mode == "linear":
        related = [o for plan in plans if len(plan.outputs) > 1 for o in plan.outputs]
        if not related:
            notices.append("The runs show no linear relation among the outputs, so each is fitted alone.")
        elif recipe.bounds and np.isfinite([recipe.bounds.low[related], recipe.bounds.high[related]]).any():
            notices.append("Where a bound clips a related output, the linear relation gives way to it.")
    return notices


def fit_notices(results: list[Assessment]) -> list[str]:
    """The fits' own notices, each once, with the outputs that it is about."""
    outputs: dict[str, list[str]] = {}
    for result in results:
        for notice in result.notices:
            outputs.setdefault(notice, []).extend(result.details)
    return [f"{listing(names)}: {text}" if len(results) > 1 else text for text, names in outputs.items()]


def _layout_notices(runs: Runs, plans: list[Plan]) -> list[str]:
    names, notices = [each.name for each in runs.inputs], []
    if any(plan.layout.baseline for plan in plans):
        additive = "The model adds up their separate effects, and" if runs.gradients is None else "The model"
        notices.append(
            f"The runs change one input at a time, so they cannot show how inputs act together. {additive} has wide "
            "error bars where several inputs change. Add runs that change several at once, as locum.design does."
        )
    elif len(runs) > 2 ** len(names) and (two_levels := two_level_inputs(runs)):  # a 2^k design is so by choice
        notices.append(
            f"The runs have only two values of {listing(names[j] for j in two_levels)}, so the error bars are wide "
            "between those."
        )
    if relations := find_collinear_inputs(runs.inputs, runs.x):
        equations = listing(relation.equation(names) for relation in relations)
        notices.append(f"Inputs are collinear in every run, so the model holds only where {equations}.")
    return notices
