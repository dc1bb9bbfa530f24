"""`Model.update`: the same recipe on more runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from locum.data.columns import categories_with
from locum.data.queries import as_table
from locum.data.reading import check_aligned, read_groups, read_outputs, with_extras, with_values
from locum.errors import LocumError
from locum.model.building import build
from locum.model.model import Model
from locum.model.progress import Progress
from locum.training import Job, Runs


def updated(
    model: Model, x: Any, y: Any, extras: tuple[Any, Any, Any], cv: Any, executor: Any, progress: Progress
) -> Model:
    """`extras` are the new rows' weights, noise variances and gradients."""
    job, old, recipe = Job(executor=executor), model.training_runs("update"), model.recipe
    check_aligned(x, y, *extras, cv)
    table, positions = as_table(x, old.inputs, recipe.named_inputs)
    inputs = tuple(
        replace(each, categories=categories_with(table.columns[j], each)) if each.categories else each
        for each, j in zip(old.inputs, positions, strict=True)
    )
    points = table.encoded(inputs, positions)
    values = read_outputs(y, old.outputs, recipe.named_outputs, len(points))
    if (cv is None) != (old.groups is None):
        raise LocumError(
            "This model is validated by groups. Give the new rows' group labels as cv."
            if cv is None
            else "The earlier runs have no group labels. Call locum.fit on all runs, with cv."
        )
    groups, labels = (None, ()) if cv is None else read_groups(cv, len(points), recipe.groups)
    new = with_extras(Runs(inputs, old.outputs, points, values), *extras, groups)
    return build(_joined(old, new), replace(recipe, groups=labels), job, progress)


def _joined(old: Runs, new: Runs) -> Runs:
    if (old.noise_variance is None) != (new.noise_variance is None):
        lacking = "new" if new.noise_variance is None else "earlier"
        raise LocumError(f"The {lacking} runs have no noise_variance. It is needed for all runs or for none.")

    def both(name: str, default: float) -> np.ndarray | None:
        first, second = getattr(old, name), getattr(new, name)
        if first is None and second is None:
            return None
        shape = (second if first is None else first).shape[1:]
        first = np.full((len(old), *shape), default) if first is None else first
        return np.concatenate([first, np.full((len(new), *shape), default) if second is None else second])

    return replace(
        with_values(new.inputs, old.outputs, np.vstack([old.x, new.x]), np.vstack([old.y, new.y])),
        weights=both("weights", 1.0 if old.weights is None else float(np.nanmean(old.weights))),
        noise_variance=both("noise_variance", 0.0),
        gradients=both("gradients", np.nan),
        groups=both("groups", 0),
    )
