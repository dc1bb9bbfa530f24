"""How the error falls as runs are added."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from locum.errors import LocumError
from locum.inputs import labelled_items
from locum.model import Model
from locum.plot.canvas import (
    GREY,
    Column,
    axes_or_new,
    draw_repeats,
    has_test_set,
    model_list,
    output_name,
    output_position,
    plain,
)


def convergence(
    models: Model | Sequence[Model] | Mapping[str, Model | Sequence[Model]],
    x: Any = None,
    y: Any = None,
    *,
    output: Column = None,
    ax: Axes | None = None,
) -> Axes:
    """The error against the number of runs: on the test set `x`, `y`, or else cross-validated.

    `models` is the result of `adapt`, whose history is shown, or a list of models of designs of several
    sizes. Models of the same size give a band. A mapping from labels to such lists gives a curve for each.
    """
    groups = {label: model_list(group) for label, group in labelled_items(models) or [("", models)]}
    name = output_name(next(iter(groups.values()))[0], output)
    tested, tolerances = has_test_set(x, y), set()
    curves: list[dict[float, list[float]]] = []
    for group in groups.values():
        curves.append(defaultdict(list))
        for model in group:
            o = output_position(model, name)
            tolerances.add(model.details.get("study", {}).get("tolerance"))
            found = [(model.run_count, model.validate(x, y)[o].rrms)] if tested else _validated(model, o)
            for runs, error in found:
                curves[-1][runs].append(error)
    if not any(curves):
        raise LocumError("These models were not validated. Give a test set, x and y.")
    ax = axes_or_new(ax)
    lines = [draw_repeats(ax, curve) for curve in curves]
    for tolerance in tolerances - {None}:
        ax.axhline(tolerance, color=GREY, linestyle="--", linewidth=1)
    if labelled_items(models):
        ax.legend(lines, [plain(label) for label in groups], frameon=False, fontsize=9)
    ax.set(xlabel="Runs", ylabel="Test RRMS" if tested else "Cross-validated RRMS", title="Convergence")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _validated(model: Model, o: int) -> Iterator[tuple[int, float]]:
    """The number of runs and the cross-validated RRMS: after each round of a study, or else of the one fit."""
    if "study" in model.details:
        for entry in model.details["study"]["history"]:
            if (error := entry.get("rrms", {}).get(model.outputs[o])) is not None:
                yield entry["runs"], error
    elif model.errors is not None:
        yield model.run_count, model.errors[o].rrms
