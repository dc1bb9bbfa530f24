"""What uncertain inputs do to an output."""

import numpy as np
from matplotlib.axes import Axes

from locum import analysis
from locum.errors import LocumError
from locum.model import Model
from locum.model.summary import described
from locum.plot.canvas import BLUE, GREY, ORANGE, Column, axes_or_new, label, plain, position

_MOST_BARS = 12


def sobol(source: Model | analysis.SobolIndices, *, output: Column = None, ax: Axes | None = None) -> Axes:
    """First-order and total Sobol indices of the inputs that matter most, from a model or `locum.sobol`.

    A black line shows the range in which the simulator's own total index lies, given the model's error.
    """
    result = source if isinstance(source, analysis.SobolIndices) else analysis.sobol(source)
    name = result.outputs[position(output, result.outputs, "output")]
    own = {key: np.array(value) for key, value in result.as_dict()["outputs"][name].items()}
    if not own["variance"] > 0:
        raise LocumError(f"{name!r} does not vary, so it has no Sobol indices.")
    order = np.argsort(-np.fmax(own["first"], own["total"]), kind="stable")[:_MOST_BARS]
    places, ax = np.arange(len(order)), axes_or_new(ax)
    if np.isfinite(own["total"]).any():
        ax.barh(places, own["total"][order], 0.7, color="#9ecae1", label="with interactions (total)")
    ax.barh(places, own["first"][order], 0.4, color=BLUE, label="alone (first order)")
    ax.hlines(places + 0.27, own["total_low"][order], own["total_high"][order], color="black", linewidth=0.8)
    for place in places[np.isnan(own["first"][order])]:
        ax.text(0, place, " unknown", color=GREY, size=9, va="center")
    width = 22 if len(order) <= 8 else 30
    model, lines = result.scenario.model, 2 if len(order) <= 8 else 1
    ax.set_yticks(places, [label(model, result.inputs[j], width, lines) for j in order], size=9)
    ax.set_ylim(max(len(order) * 1.2, 4) - 0.4, -0.6)  # with room for the legend
    ax.set_xlim(left=0)
    hidden = f", top {len(order)} of {len(result.inputs)}" * (len(order) < len(result.inputs))
    ax.set(xlabel=plain(f"Share of the variance of {described(model, name)}"), title=f"Sobol indices{hidden}")
    ax.legend(frameon=False, fontsize=8, loc="lower right")
    return ax


def distribution(
    source: Model | analysis.Propagation, *, output: Column = None, limit: float | None = None, ax: Axes | None = None
) -> Axes:
    """An output's density and its central 90%, from a model or `locum.propagate`.

    A `limit` is marked, with the probability of exceeding it.
    """
    result = source if isinstance(source, analysis.Propagation) else analysis.propagate(source)
    o = position(output, result.outputs, "output")
    values, density = result.density(o)
    low, median, high = result.quantile([0.05, 0.5, 0.95], o)
    ax = axes_or_new(ax)
    ax.plot(values, density, color=BLUE)
    central = (low <= values) & (values <= high)
    ax.fill_between(values, density, where=central, color=BLUE, alpha=0.2, label=f"90%: {low:.4g} to {high:.4g}")
    ax.axvline(median, color=GREY, linewidth=1, label=f"median {median:.4g}")
    if limit is not None:
        limit = float(result.limit_of(limit, o))
        ax.axvline(limit, color=ORANGE, label=f"P(above {limit:g}) = {result.probability_above(limit, o):.2g}")
    ax.set_ylim(0, 1.3 * density.max())
    ax.set(xlabel=label(result.scenario.model, result.outputs[o]), ylabel="Density", title="Distribution")
    ax.legend(frameon=False, fontsize=8, loc="upper right")
    return ax
