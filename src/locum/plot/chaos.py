"""Plots of polynomial chaos expansions: the choice of degree, and the terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from locum.errors import LocumError
from locum.forms.polynomial import Polynomial
from locum.forms.products import Products
from locum.model import Model
from locum.model.building import build_quietly
from locum.plot import canvas
from locum.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Column,
    axes_or_new,
    draw_repeats,
    label,
    output_position,
)
from locum.techniques.pce import PCE
from locum.training import Job


def degrees(
    models: Model | Sequence[Model],
    x: Any = None,
    y: Any = None,
    *,
    output: Column = None,
    figure: FigureBase | None = None,
) -> FigureBase:
    """Training and cross-validation errors against the degree, with the basis's condition number below.

    `models` is a `PCE` that chose among degrees, or a list of them from repeated designs, which gives bands.
    With a test set `x`, `y`, each degree is fitted again and its test error is shown too.
    """
    listed, tested = canvas.model_list(models), canvas.has_test_set(x, y)
    name = canvas.output_name(listed[0], output)
    curves: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for model in listed:
        o = output_position(model, name)
        if not (table := model.details["outputs"][model.outputs[o]].get("degrees")):
            raise LocumError("This plot needs an expansion that chose its degree, such as PCE(degree=range(1, 8)).")
        for row in table:
            for key in ("training_error", "cv_error", "condition"):
                curves[key][row["degree"]].append(row[key])
            if tested:
                curves["test_error"][row["degree"]].append(_at_degree(model, row["degree"]).validate(x, y)[o].rrms)
    figure = canvas.figure_or_new(figure, (4.8, 4.8))
    above, below = map(axes_or_new, figure.subplots(2, 1, sharex=True, height_ratios=[3, 1]))
    draw_repeats(above, curves["training_error"], color=GREEN, label="training")
    draw_repeats(above, curves["cv_error"], color=BLUE, label="cross-validation")
    if tested:
        draw_repeats(above, curves["test_error"], color=ORANGE, label="test")
    if len(listed) == 1:
        chosen = listed[0].details["outputs"][name]["degree"]
        above.axvline(chosen, color=GREY, linestyle=":", label="chosen")
    above.set(ylabel="RRMS", title="Error by degree")
    above.legend(frameon=False, fontsize=9)
    draw_repeats(below, curves["condition"], color=GREY)
    below.set(xlabel="Degree", ylabel="Condition")
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _at_degree(model: Model, degree: int) -> Model:
    technique, recipe = model.recipe.technique(), model.recipe
    if not isinstance(technique, PCE) or technique.indices is not None:
        raise LocumError("Test errors by degree need a model fitted with PCE(degree=...).")
    method, options = replace(technique, degree=degree), replace(recipe.options, cv=None)
    runs = model.training_runs("A test error by degree")
    return build_quietly(runs, replace(recipe, method=method, options=options, states=()), Job())


def indices(
    model: Model, *, output: Column = None, inputs: Sequence[Column] | None = None, ax: Axes | None = None
) -> Axes:
    """An expansion's terms by their degrees in two inputs, coloured by the size of their coefficients.

    Terms that differ only in other inputs share a dot. By default, the two inputs with the most variance are shown.
    """
    polynomial = expansion_of(model, output_position(model, output))
    if polynomial is None:
        raise LocumError("This model is no polynomial expansion. Fit one with 'pce' or 'sparse_pce'.")
    by_column, coefficients = (part[1:] for part in polynomial.terms())
    by_input = by_column @ (polynomial.sources[:, None] == np.arange(len(model.inputs)))
    squares = coefficients**2 * by_input.any(axis=1)
    shown = sorted(np.argsort(-(squares @ (by_input > 0)), kind="stable")[:2].tolist())
    if inputs is not None:
        shown = canvas.input_positions(model, inputs)
        if len(shown) != 2:
            raise LocumError(f"inputs must name the two inputs to show, not {len(shown)}.")
    dots, which = np.unique(by_input[:, shown], axis=0, return_inverse=True)
    sizes = np.sqrt(np.bincount(which.ravel(), squares) / (squares.sum() or 1.0)).clip(1e-8)
    varying = np.bincount(which.ravel(), by_input.any(axis=1)) > 0
    dots, sizes = dots[varying], sizes[varying]
    least, ax = sizes.min(initial=0.1), axes_or_new(ax)
    if len(shown) == 1:
        ax.scatter(dots[:, 0], sizes, color=BLUE)
        ax.set(yscale="log", ylabel="Relative size of the coefficient")
    else:
        area = float(np.clip(9000 / (dots.max(initial=0) + 1) ** 2, 8, 90))
        drawn = ax.scatter(dots[:, 0], dots[:, 1], c=sizes, s=area, norm=LogNorm(least, 1.0), cmap="viridis_r")
        if not varying.all():
            ax.scatter(0, 0, s=area, facecolors="none", edgecolors=GREY)  # the constant has no variance
        ax.figure.colorbar(drawn, ax=ax, label="Relative size of the coefficients")
        ax.set_ylabel(f"Degree in {label(model, model.input_names[shown[1]])}")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=f"Degree in {label(model, model.input_names[shown[0]])}", title=f"{len(by_input)} terms")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def expansion_of(model: Model, output: int) -> Polynomial | None:
    """The output as a polynomial chaos expansion, if it is one."""
    polynomial = Polynomial.of(model.form, output)
    return polynomial if polynomial and isinstance(polynomial.core, Products) else None
