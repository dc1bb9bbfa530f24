"""A report's figures, as images that live inside the page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from locum import plot
from locum.errors import LocumError
from locum.model import Model
from locum.plot.canvas import PANEL
from locum.plot.chaos import expansion_of
from locum.plot.slices import USUAL_INPUTS, nominal_point, sections_size
from locum.reporting.advice import point_in_words
from locum.reporting.statistics import Statistics

# Text stays text, so the browser's fonts show any script. The salt makes the same model give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "locum", "text.usetex": False, "axes.titlesize": 11}


@dataclass(frozen=True)
class Picture:
    """`source` is empty if the plot could not be made, and the caption then says why."""

    source: str
    caption: str
    wide: bool = False


def figures_of(model: Model, o: int, statistics: Statistics) -> list[Picture]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        pictures = [_panel(partial(draw, output=o), caption) for draw, caption in _panels(model, o, statistics)]
        if "degrees" in model.details["outputs"][model.outputs[o]]:
            figure = Figure(PANEL, layout="constrained")
            plot.degrees(model, output=o, figure=figure)
            pictures.append(Picture(_embedded(figure), "The choice of degree."))
        return [*pictures, _sections(model, o)]


def _panels(model: Model, o: int, statistics: Statistics) -> Iterator[tuple[Callable[..., object], str]]:
    if model.runs is not None:
        yield partial(plot.parity, model), "Each dot is a run. A perfect model puts them all on the line."
        yield (partial(plot.residuals, model), "A pattern, or a lone dot far out, shows where the model is weak.")
    if statistics.indices and len(model.inputs) > 1:
        caption = "Which inputs matter. A black line shows the range of the true total, given the model's error."
        if model.domain.baseline is not None:
            caption = "Which inputs matter, if their effects simply add. The runs cannot show whether they do."
        yield partial(plot.sobol, statistics.indices), caption
    if statistics.spread:
        yield partial(plot.distribution, statistics.spread), "The values that it takes as the inputs vary."
    if "study" in model.details:
        yield (partial(plot.convergence, model), "The error as runs were added. A dashed line is the tolerance.")
    if "leaderboard" in model.details["outputs"][model.outputs[o]]:
        caption = "The techniques that were tried. The errors above come from a separate, stricter test."
        yield partial(plot.leaderboard, model), caption
    if expansion_of(model, o):
        yield partial(plot.indices, model), "The terms of the polynomial."


def _panel(draw: Callable[..., object], caption: str) -> Picture:
    figure = Figure(PANEL, layout="constrained")
    try:
        draw(ax=figure.add_subplot())
    except LocumError as error:
        return Picture("", str(error))
    return Picture(_embedded(figure), caption)


def _sections(model: Model, o: int) -> Picture:
    free = len(model.domain.free)
    figure = Figure(sections_size(min(max(free, 1), USUAL_INPUTS)), layout="constrained")
    plot.sections(model, output=o, figure=figure)
    caption = "The model, with its 95% error band. Grey parts lie outside the region of the runs."
    if free > 1:
        point = point_in_words(model, nominal_point(model))
        which = f"the {USUAL_INPUTS} inputs that change it most" if free > USUAL_INPUTS else "each input"
        caption = (
            f"Cross-sections along {which}, with 95% error bands, and over each pair. Grey parts lie outside "
            f"the region of the runs. They pass through the point marked in orange: {point}."
        )
    caption += " Where it is blank, runs are expected to fail." * (model.failures is not None)
    return Picture(_embedded(figure), caption, wide=free > 1)


def _embedded(figure: Figure) -> str:
    """An image, not inline SVG: nothing in an image can run or reach the page."""
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
