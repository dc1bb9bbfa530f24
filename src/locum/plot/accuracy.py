"""How well a model predicts runs that it has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from locum.errors import LocumError
from locum.model import Model
from locum.model.summary import figure
from locum.numerics.arrays import Matrix, Vector
from locum.plot.canvas import BLUE, GREY, Column, axes_or_new, has_test_set, label, output_position, plain, position

_MOST_POINTS = 20_000
_MOST_VECTOR_POINTS = 1000  # more would make a vector file slow to open


@dataclass(frozen=True)
class _Comparison:
    name: str
    points: Matrix
    true: Vector
    predicted: Vector
    title: str


def parity(model: Model, x: Any = None, y: Any = None, *, output: Column = None, ax: Axes | None = None) -> Axes:
    """Predicted against true values: on the test set `x`, `y`, or else as held out in cross-validation."""
    compared, ax = _compare(model, x, y, output), axes_or_new(ax)
    _scatter(ax, compared.true, compared.predicted)
    both = np.concatenate([compared.true, compared.predicted])
    ends = [both.min(), both.max()]
    ax.plot(ends, ends, color=GREY, linewidth=1, zorder=1)
    if ends[0] > 0 and ends[1] > 100 * ends[0] and np.median(both) < 0.1 * ends[1]:
        ax.set(xscale="log", yscale="log")
    ax.set(xlabel=f"True {compared.name}", ylabel="Predicted", title=compared.title)
    return ax


def residuals(
    model: Model, x: Any = None, y: Any = None, *, output: Column = None, against: Column = None, ax: Axes | None = None
) -> Axes:
    """The errors of the predictions in `parity`, against the prediction or against one input."""
    compared = _compare(model, x, y, output)
    j = position(against, model.input_names, "input")
    ax = axes_or_new(ax)
    _scatter(ax, compared.predicted if against is None else compared.points[:, j], compared.predicted - compared.true)
    ax.axhline(0, color=GREY, linewidth=1, zorder=1)
    along = f"Predicted {compared.name}" if against is None else label(model, model.input_names[j])
    ax.set(xlabel=along, ylabel="Predicted − true", title=compared.title)
    if against is not None and (categories := model.inputs[j].categories):
        ax.set_xticks(range(len(categories)), [plain(each, 12) for each in categories])
    return ax


def leaderboard(model: Model, *, output: Column = None, ax: Axes | None = None) -> Axes:
    """The candidates that `auto` tried, best first, with the share that each has in the model."""
    o = output_position(model, output)
    name = model.outputs[o]
    if not (board := model.details["outputs"][name].get("leaderboard")):
        raise LocumError("This model has no leaderboard. 'auto' makes one, at an effort of 2 or more.")
    ax = axes_or_new(ax)
    errors = np.maximum([entry["rrms"] for entry in board], 1e-16)
    colours = [BLUE if entry["weight"] else "#bbbbbb" for entry in board]
    bars = ax.barh(range(len(board)), errors, color=colours, log=bool(errors.max() > 30 * errors.min()))
    shares = [f" ({entry['weight']:.0%} used)" if entry["weight"] else "" for entry in board]
    ax.bar_label(bars, [f"{e:.2g}{share}" for e, share in zip(errors, shares, strict=True)], padding=3, size=8)
    names = [plain(entry["technique"] + " with logs" * bool(entry["logs"]), 24) for entry in board]
    ax.set_yticks(range(len(board)), names, size=9)
    ax.set_ylim(max(len(board), 4) - 0.4, -0.6)
    ax.margins(x=0.3)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel="RRMS during the search", title="Candidates")
    return ax


def _compare(model: Model, x: Any, y: Any, output: Column) -> _Comparison:
    o = output_position(model, output)
    if has_test_set(x, y):
        title = f"Test set: RRMS {figure(model.validate(x, y)[o].rrms)}"
        test = model.test_runs(x, y)
        points, true = test.x, test.y
        predicted = model.form(points)
    else:
        runs = model.training_runs("Without a test set, this plot")
        points, true = runs.x, runs.y
        if model.held_out is None or model.errors is None:
            predicted, title = model.form(points), "Training runs, not validated"
        else:
            predicted, title = model.held_out, f"Held-out runs: RRMS {figure(model.errors[o].rrms)}"
    rows = np.flatnonzero(np.isfinite(true[:, o]) & np.isfinite(predicted[:, o]))
    if not len(rows):
        raise LocumError(f"No run has both a value and a prediction of {model.outputs[o]!r}.")
    if len(rows) > _MOST_POINTS:  # draw a sample, and the worst runs, which a reader looks for
        worst = rows[np.argsort(abs(true[rows, o] - predicted[rows, o]))[-200:]]
        rows = np.union1d(worst, np.random.default_rng(0).choice(rows, _MOST_POINTS))
    return _Comparison(label(model, model.outputs[o]), points[rows], true[rows, o], predicted[rows, o], title)


def _scatter(ax: Axes, x: Vector, y: Vector) -> None:
    many = len(x) > _MOST_VECTOR_POINTS
    ax.scatter(x, y, s=5 if many else 16, color=BLUE, alpha=0.35 if many else 0.7, linewidths=0, rasterized=many)
