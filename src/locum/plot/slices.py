"""The pair plot: cross-sections of a model along one input, and over two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from locum.errors import LocumError
from locum.inputs import Input, Marginal, as_marginal, by_name, labelled_items
from locum.model import Model
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.plot.canvas import (
    BLUE,
    GREY,
    ORANGE,
    Column,
    figure_or_new,
    input_positions,
    label,
    output_position,
    plain,
    position,
)

USUAL_INPUTS, _MOST_INPUTS = 4, 10
_LINE_POINTS, _MAP_POINTS = 161, 41
_THREE_SIGMA = 0.00135


@dataclass(frozen=True)
class _Sections:
    """One output of a model, as some inputs move and the others stay at `nominal`."""

    model: Model
    output: int
    nominal: Vector
    limits: Mapping[int, tuple[float, float]]

    def grid(self, j: int, count: int) -> Vector:
        if categories := self.model.inputs[j].categories:
            return np.arange(float(len(categories)))
        return (np.geomspace if self.is_log(j) else np.linspace)(*self.span(j), count)

    def span(self, j: int) -> tuple[float, float]:
        return self.limits.get(j) or _usual_span(self.model.inputs[j].marginal or self.model.inputs[j])

    def is_log(self, j: int) -> bool:
        """Whether the input spans decades, with its nominal value near the low end."""
        low, high = self.span(j)
        return 0 < 100 * low < high and self.nominal[j] < 0.1 * high

    def points(self, moved: Mapping[int, Vector]) -> Matrix:
        points = np.tile(self.nominal, (len(next(iter(moved.values()))), 1))
        points[:, list(moved)] = np.column_stack(list(moved.values()))
        return _with_collinear_inputs(self.model, points, set(moved))

    def values(self, points: Matrix) -> Vector:
        return self.column(self.model.predict(self.model.decode(points)))

    def column(self, result: Any) -> Vector:
        return np.asarray(result).reshape(len(result), -1)[:, self.output]

    def outside(self, points: Matrix) -> Mask:
        return ~np.asarray(self.model.inside(self.model.decode(points)))

    def change_along(self, j: int) -> float:
        values = self.values(self.points({j: self.grid(j, 17)}))
        return float(np.ptp(values[np.isfinite(values)])) if np.isfinite(values).any() else 0.0


def sections(
    model: Model,
    *,
    output: Column = None,
    inputs: Sequence[Column] | None = None,
    at: Any = None,
    limits: Mapping[Column, tuple[float, float]] | None = None,
    level: float = 0.95,
    figure: FigureBase | None = None,
) -> FigureBase:
    """Cross-sections through a nominal point: along each input with an error band, and over each pair.

    The parts that lie outside the region of the runs are greyed.

    Args:
        inputs: The inputs to show. By default, the four along which the output changes most.
        at: The nominal point: a value for each input, or some by name. The others are at their medians.
        limits: `{input: (low, high)}`. By default its distribution's range, to three sigma, or the runs'.
        level: The probability of the error bands.
    """
    o = output_position(model, output)
    cuts = _Sections(model, o, nominal_point(model, at), _read_limits(model, limits))
    shown = _shown_inputs(cuts, inputs)
    count = len(shown)
    figure = figure_or_new(figure, sections_size(count))
    grid = figure.add_gridspec(count, count)
    lines = [figure.add_subplot(grid[k, k]) for k in range(count)]
    for ax, j in zip(lines, shown, strict=True):
        _draw_line(ax, cuts, j, level)
        if ax is not lines[0]:
            ax.sharey(lines[0])
    lines[0].autoscale(axis="y")
    maps = {(shown[c], shown[r]): figure.add_subplot(grid[r, c]) for r in range(count) for c in range(r)}
    name = label(model, model.outputs[cuts.output], 18 if count > 1 else 40)
    if maps:
        corner = figure.add_subplot(grid[0, -1], frame_on=False, xticks=[], yticks=[])
        image = _draw_maps(maps, cuts)
        figure.colorbar(image, cax=corner.inset_axes((0.3, 0.05, 0.08, 0.9)), label=name)
    lines[0].set_ylabel(name)
    _label_edges(cuts, shown, lines, maps)
    return figure


def sections_size(count: int) -> tuple[float, float]:
    side = min(count, _MOST_INPUTS)
    return 3.4 + 1.5 * side, 2.4 + 1.4 * side


def nominal_point(model: Model, at: Any = None) -> Vector:
    """The inputs' medians, or the run nearest to them if the model has no data there, with the changes in `at`."""
    point = np.array([_median(model, j) for j in range(len(model.inputs))])
    point = model.domain.completed(point[None])[0]
    if model.runs is not None and not model.inside(model.decode(point[None])).all():
        x = model.runs.x[np.isfinite(model.runs.x).all(axis=1) & np.isfinite(model.runs.y).all(axis=1)]
        scales = [each.high - each.low or 1.0 for each in model.inputs]
        point = x[np.argmin((((x - point) / scales) ** 2).sum(axis=1))] if len(x) else point
    if at is None:
        return point
    given = {position(name, model.input_names, "input"): value for name, value in labelled_items(at) or ()}
    if given or isinstance(at, Mapping):
        at = dict(model.decode(point[None]).items()) | {model.input_names[j]: value for j, value in given.items()}
    points = np.array(model.encode(at))
    if len(points) != 1 or not np.isfinite(points).all():
        raise LocumError("at must be one point: a finite value for each input, or some of them by name.")
    return _with_collinear_inputs(model, points, set(given))[0]


def _with_collinear_inputs(model: Model, points: Matrix, moved: set[int]) -> Matrix:
    """An input that followed the `moved` ones in the runs follows them here, unless it was moved itself."""
    for tie in model.domain.ties:
        if tie.input not in moved and moved.intersection(tie.sources.tolist()):
            points[:, tie.input] = tie.value(points)
    return points


def _read_limits(model: Model, limits: Any) -> dict[int, tuple[float, float]]:
    if items := labelled_items(limits):
        limits = {model.input_names[position(name, model.input_names, "input")]: ends for name, ends in items}
    given = enumerate(by_name(limits, model.input_names, "limits"))
    return {j: _usual_span(as_marginal(ends, model.input_names[j])) for j, ends in given if ends is not None}


def _median(model: Model, j: int) -> float:
    each = model.inputs[j]
    if each.marginal is not None:
        return float(each.marginal.ppf(0.5))
    if model.runs is None:
        return each.low if each.categories else (each.low + each.high) / 2
    column = model.runs.x[:, j]
    return float(np.bincount(column.astype(int)).argmax() if each.categories else np.nanmedian(column))


def _usual_span(described: Input | Marginal) -> tuple[float, float]:
    """A distribution's range, to three standard deviations if it is unbounded; or else the range of the runs."""
    if isinstance(described, Input):
        low, high = described.low, described.high
    else:
        low, high = described.ppf(np.where(np.isfinite(described.support), [0, 1], [_THREE_SIGMA, 1 - _THREE_SIGMA]))
    room = 0.0 if low < high else 0.1 * (abs(low) or 1.0)
    return float(low - room), float(high + room)


def _shown_inputs(cuts: _Sections, inputs: Sequence[Column] | None) -> list[int]:
    if inputs is None:
        free = cuts.model.domain.free.tolist() or [0]
        return sorted(sorted(free, key=cuts.change_along, reverse=True)[:USUAL_INPUTS])
    shown = input_positions(cuts.model, inputs)
    if not 1 <= len(shown) <= _MOST_INPUTS:
        raise LocumError(f"A pair plot shows from 1 to {_MOST_INPUTS} inputs, not {len(shown)}.")
    return shown


def _draw_line(ax: Axes, cuts: _Sections, j: int, level: float) -> None:
    model, along = cuts.model, cuts.grid(j, _LINE_POINTS)
    points = cuts.points({j: along})
    values = cuts.values(points)
    low, high = map(cuts.column, model.interval(model.decode(points), level))
    if model.inputs[j].categories:
        colours = np.where(cuts.outside(points), GREY, BLUE).tolist()
        ax.vlines(along, low, high, colors=colours, alpha=0.4, linewidth=5)
        ax.scatter(along, values, c=colours)
        ax.set_xlim(-0.5, len(along) - 0.5)
    else:
        ax.fill_between(along, low, high, color=BLUE, alpha=0.2, linewidth=0)
        ax.plot(along, values, color=BLUE)
        height = ax.get_xaxis_transform()
        ax.fill_between(along, 0, 1, cuts.outside(points), transform=height, color="#eeeeee", zorder=0)
        ax.set_xlim(along[0], along[-1])
    if model.runs is not None and model.domain.free.tolist() == [j]:  # the runs lie in this very section
        x, y = model.runs.x[:, j], model.runs.y[:, cuts.output]
        ax.plot(x, y, ".", color="black", markersize=5, rasterized=len(x) > 1000, zorder=1.5)
    else:
        ax.axvline(cuts.nominal[j], color=ORANGE, linewidth=0.8, linestyle=":")
    ax.spines[["top", "right"]].set_visible(False)


def _draw_maps(maps: Mapping[tuple[int, int], Axes], cuts: _Sections) -> ScalarMappable:
    """Draw every pair on one colour scale, and return that scale."""
    meshes = {pair: np.meshgrid(*(cuts.grid(j, _MAP_POINTS) for j in pair)) for pair in maps}
    points = {(i, j): cuts.points({i: u.ravel(), j: v.ravel()}) for (i, j), (u, v) in meshes.items()}
    values = {pair: cuts.values(each) for pair, each in points.items()}
    outside = {pair: cuts.outside(each) for pair, each in points.items()}
    # Extrapolated values may be far off, so they do not set the scale.
    trusted = np.concatenate([v[~outside[pair] | outside[pair].all()] for pair, v in values.items()])
    trusted = trusted[np.isfinite(trusted)] if np.isfinite(trusted).any() else np.zeros(1)
    levels = MaxNLocator(14).tick_values(trusted.min(), trusted.max())
    scale = Normalize(levels[0], levels[-1])
    for pair, ax in maps.items():
        u, v = meshes[pair]
        z = np.ma.masked_invalid(values[pair].reshape(u.shape)).clip(levels[0], levels[-1])
        if any(cuts.model.inputs[j].categories for j in pair):
            ax.pcolormesh(u, v, z, norm=scale, cmap="viridis", rasterized=True)
        else:
            ax.contourf(u, v, z, levels, norm=scale, cmap="viridis")
            ax.contourf(u, v, outside[pair].reshape(u.shape), [0.5, 1.5], colors="#eeeeee", alpha=0.8)
        ax.plot(*cuts.nominal[list(pair)], "+", color=ORANGE, scalex=False, scaley=False)
    return ScalarMappable(scale, "viridis")


def _label_edges(cuts: _Sections, shown: list[int], lines: list[Axes], maps: Mapping[tuple[int, int], Axes]) -> None:
    for ax, j in zip(lines, shown, strict=True):
        _mark_axis(ax, "x", cuts, j, named=j == shown[-1])
    for (i, j), ax in maps.items():
        _mark_axis(ax, "x", cuts, i, named=j == shown[-1])
        _mark_axis(ax, "y", cuts, j, named=i == shown[0])


def _mark_axis(ax: Axes, side: str, cuts: _Sections, j: int, named: bool) -> None:
    axis, each = ax.xaxis if side == "x" else ax.yaxis, cuts.model.inputs[j]
    if each.categories:
        every = -(-len(each.categories) // 8)
        turned = 45 if side == "x" and len(each.categories) > 2 else 0
        names = [plain(category, 12, 1) for category in each.categories[::every]]
        axis.set_ticks(range(0, len(each.categories), every), names, rotation=turned)
    elif cuts.is_log(j):
        ax.set(**{f"{side}scale": "log"})
    else:
        axis.set_major_locator(MaxNLocator(4))
    ax.tick_params(labelsize=8)
    axis.get_offset_text().set(size=8, visible=named)
    if named:
        axis.set_label_text(label(cuts.model, each.name, 20))
    else:
        axis.set_tick_params(which="both", label1On=False)
