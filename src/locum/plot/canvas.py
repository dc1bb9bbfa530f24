"""What all plots share: where they draw, their colours, and how they label."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from locum.errors import LocumError, find_position
from locum.inputs.names import unlabelled_entries
from locum.model import Model, require_model
from locum.model.summary import described

type Column = str | int | None

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"  # safe for colour-blind readers
PANEL = (4.8, 3.8)  # inches


def figure_or_new(figure: FigureBase | None, size: tuple[float, float]) -> FigureBase:
    if figure is not None:
        return figure
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        ax = figure_or_new(None, PANEL).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def position(column: Column, names: Sequence[str], what: str) -> int:
    """The position of a column that is given by its name or position. By default, the first."""
    return 0 if column is None else find_position(column, names, what)


def output_position(model: Model, output: Column) -> int:
    require_model(model, "This plot")
    return position(output, model.outputs, "output")


def input_positions(model: Model, inputs: Column | Sequence[Column]) -> list[int]:
    listed = unlabelled_entries(inputs)
    columns: list[Any] = [inputs] if listed is None else listed
    return list(dict.fromkeys(position(column, model.input_names, "input") for column in columns))


def output_name(model: Model, output: Column) -> str:
    """For finding the same output in other models, which may have theirs in another order."""
    return model.outputs[output_position(model, output)]


def plain(text: object, width: int = 40, lines: int = 2) -> str:
    """The user's text, escaped so that Matplotlib shows it literally, and cut to so many lines."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return textwrap.fill(printable, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def label(model: Model, name: str, width: int = 40, lines: int = 2) -> str:
    return plain(described(model, name), width, lines)


def model_list(models: Any) -> list[Model]:
    listed = [models] if isinstance(models, Model) or not isinstance(models, Iterable) else list(models)
    if not listed or not all(isinstance(model, Model) for model in listed):
        raise LocumError("This plot takes a model, or a list of models of repeated designs.")
    return listed


def has_test_set(x: Any, y: Any) -> bool:
    if (x is None) != (y is None):
        raise LocumError("A test set needs both x and y.")
    return x is not None


def draw_repeats(ax: Axes, repeats: Mapping[float, Sequence[float]], **style: Any) -> Any:
    """Draw the median of the values at each position, in a band from the least to the greatest."""
    finite = {at: kept for at in sorted(repeats) if (kept := [v for v in repeats[at] if 0 <= v < np.inf])}
    spread = np.array([np.quantile(values, [0, 0.5, 1]) for values in finite.values()]).reshape(-1, 3)
    low, middle, high = np.maximum(spread, 1e-16).T  # an exact fit still has a place on a log axis
    (line,) = ax.plot(list(finite), middle, marker="o", markersize=4, **style)
    if (high > low).any():
        ax.fill_between(list(finite), low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    ax.set_yscale("log")
    return line
