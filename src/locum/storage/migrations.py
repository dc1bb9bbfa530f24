"""The steps that bring a model file of an earlier format up to the current one.

A step changes the file's plain contents before any class sees them, so it never imports one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from locum.storage.entries import Entry, entries_under
from locum.storage.schema import VERSION

type Step = Callable[[Entry], None]  # takes the entry of the model


def migrate(model: Entry, version: int) -> None:
    """Change the contents of a file of format `version`, in place, to those of the current format."""
    for earlier in range(version, VERSION):
        for step in STEPS[earlier]:
            step(model)


def for_each(kind: str, change: Callable[[dict[str, Any]], object]) -> Step:
    """A step that lets `change` edit the fields of every entry of this kind."""

    def step(model: Entry) -> None:
        for entry in entries_under(model):
            if entry.kind == kind:
                change(entry.fields)

    return step


def rename_field(kind: str, old: str, new: str) -> Step:
    return for_each(kind, lambda fields: fields.update({new: fields.pop(old)}))


def add_field(kind: str, name: str, value: Any) -> Step:
    return for_each(kind, lambda fields: fields.update({name: value}))


def remove_field(kind: str, name: str) -> Step:
    return for_each(kind, lambda fields: fields.pop(name))


# Format 1 stored each object under the name that its class had in locum 0.1.0.
_FORMAT_1_KINDS = {
    "Activation": "activation",
    "Affine": "affine",
    "Axis": "spline_axis",
    "Blend": "blend",
    "Bounds": "bounds",
    "Chain": "chain",
    "Crossfade": "crossfade",
    "Domain": "domain",
    "Elementwise": "elementwise",
    "ErrorBars": "error_bars",
    "Failures": "failures",
    "GridPosterior": "grid_posterior",
    "Input": "input",
    "Kernel": "kernel",
    "KernelSum": "kernel_sum",
    "Marginal": "marginal",
    "Model": "Model",
    "Multiply": "multiply",
    "Neighbours": "neighbours",
    "Options": "options",
    "Posterior": "posterior",
    "Products": "products",
    "Quadratic": "quadratic",
    "Recipe": "recipe",
    "RunningMax": "running_max",
    "Runs": "runs",
    "Simplices": "simplices",
    "Stack": "stack",
    "StoredTechnique": "technique",
    "Sum": "sum",
    "TensionCurve": "tension_curve",
    "TensorProduct": "tensor_product",
    "Tie": "collinear_input",
    "Train": "tensor_train",
    "Trees": "trees",
}


def _use_stored_names(model: Entry) -> None:
    for entry in entries_under(model):
        entry.kind = _FORMAT_1_KINDS[entry.kind]


def _add_expected_errors(model: dict[str, Any]) -> None:
    """The expected error and its range are the cross-validated RRMS. The noise and the runs needed are unknown."""
    if (table := model["error_table"]) is not None:
        model["error_table"] = np.column_stack([table, table[:, [0, 0, 0]], np.full((len(table), 2), np.nan)])


# The steps from each format to the next, in order.
STEPS: dict[int, list[Step]] = {
    1: [
        _use_stored_names,
        add_field("options", "failed_value", "auto"),
        add_field("recipe", "failure_markers", ()),
        add_field("domain", "baseline", None),
        add_field("domain", "inputs", ()),
        for_each("Model", _add_expected_errors),
    ],
}
