"""`Model.update`: the same recipe on more runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from locum.data.reading import checked
from locum.data.row_data import RowData
from locum.errors import LocumError
from locum.model.building import build
from locum.model.model import Model
from locum.model.progress import Progress
from locum.training import Job, Runs


def updated(model: Model, x: Any, y: Any, row_data: RowData, failed_value: Any, job: Job, progress: Progress) -> Model:
    """`row_data` describes the new rows. A `failed_value` other than "auto" replaces the model's own."""
    old, recipe = model.training_runs("update"), model.recipe
    if row_data.groups is None and old.groups is not None:
        raise LocumError("This model is validated by groups. Give the new rows' group labels as cv.")
    if row_data.groups is not None and old.groups is None:
        raise LocumError("The earlier runs have no group labels. Call locum.fit on all runs, with cv.")
    options = replace(recipe.options, failed_value=failed_value)
    options = recipe.options if options.failed_value == "auto" else options
    new, labels = row_data.added_to(*recipe.columns(old).read(x, y, new_categories=True), recipe.groups)
    runs, markers = checked(_joined(old, new), options.failed_value, recipe.failure_markers)
    return build(runs, replace(recipe, options=options, groups=labels, failure_markers=markers), job, progress)


def _joined(old: Runs, new: Runs) -> Runs:
    if (old.noise_variance is None) != (new.noise_variance is None):
        lacking = "new" if new.noise_variance is None else "earlier"
        raise LocumError(f"The {lacking} runs have no noise_variance. It is needed for all runs or for none.")

    def both(name: str, default: float = np.nan) -> Any:
        first, second = getattr(old, name), getattr(new, name)
        if first is None and second is None:
            return None
        shape = (second if first is None else first).shape[1:]
        first = np.full((len(old), *shape), default) if first is None else first
        return np.concatenate([first, np.full((len(new), *shape), default) if second is None else second])

    weights = both("weights", 1.0 if old.weights is None else float(np.nanmean(old.weights)))
    return replace(
        new, weights=weights, **{name: both(name) for name in ("x", "y", "noise_variance", "gradients", "groups")}
    )
