"""The part of a model that is exported, which is all that a target is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from locum.errors import LocumError
from locum.export.names import identifier
from locum.forms import Form
from locum.forms.expression import Expr, apply
from locum.inputs import Input
from locum.model import Model


@dataclass(frozen=True)
class Quantity:
    """One result that an export computes, such as the prediction or its error bar.

    `labels` names its columns. The Python target returns a `flat` quantity as a vector.
    """

    name: str
    meaning: str
    form: Form
    labels: tuple[str, ...]
    differentiable: bool
    flat: bool = False

    @property
    def gradient_name(self) -> str:
        return "gradient" if self.name == "predict" else f"{self.name}_gradient"


@dataclass(frozen=True)
class Contents:
    """A model's inputs and the quantities to export, of which the first is the prediction.

    `stem` is the file's name without its suffix, and `rrms` the validation error of each output.
    """

    stem: str
    technique: str
    inputs: tuple[Input, ...]
    quantities: tuple[Quantity, ...]
    rrms: tuple[float, ...]
    named_inputs: bool = True

    @staticmethod
    def of(model: Model, stem: str, wanted: Sequence[str] = ()) -> Contents:
        """The prediction of a model, and the further quantities that `wanted` names."""
        quantities = tuple(_quantity(model, name) for name in ("predict", *wanted))
        rrms = np.full(len(model.outputs), np.nan) if model.errors is None else np.ravel(model.errors.rrms)
        recipe = model.recipe
        return Contents(stem, recipe.method.name, model.inputs, quantities, tuple(rrms), recipe.named_inputs)

    @property
    def prefix(self) -> str:
        """The stem as a C identifier. It starts every public name of the C code."""
        name = identifier(self.stem)
        return name if name[:1].isalpha() else f"model_{name}".rstrip("_")

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.quantities[0].labels

    @cached_property
    def labels(self) -> list[str]:
        """The columns of all quantities, in order."""
        return [label for quantity in self.quantities for label in quantity.labels]

    @cached_property
    def columns(self) -> list[str]:
        """The names of the inputs and then the labels."""
        return [*(each.name for each in self.inputs), *self.labels]

    @cached_property
    def first_labels(self) -> list[int]:
        """Where each quantity starts among `labels`."""
        return [0, *accumulate(len(quantity.labels) for quantity in self.quantities[:-1])]

    @cached_property
    def categorical(self) -> list[int]:
        return [j for j, each in enumerate(self.inputs) if each.categories]

    @cached_property
    def start(self) -> list[float]:
        """The inputs' initial values: the middle of each range, or the first category."""
        return [0.0 if each.categories else each.low / 2 + each.high / 2 for each in self.inputs]

    @cached_property
    def input_notes(self) -> list[str]:
        return [
            ("a category" if each.categories else f"trained from {each.low:.6g} to {each.high:.6g}")
            + "; may be missing" * each.gaps
            for each in self.inputs
        ]

    @cached_property
    def output_notes(self) -> list[str]:
        return [f"cross-validated RRMS {e:.3g}" if np.isfinite(e) else "not validated" for e in self.rrms]

    @cached_property
    def label_notes(self) -> list[str]:
        return self.output_notes + [each.meaning for each in self.quantities[1:] for _ in each.labels]

    def express(self, x: Expr) -> list[Expr]:
        """Each quantity as an array expression."""
        return self.nan_where_invalid(x, [quantity.form.express(x) for quantity in self.quantities])

    def nan_where_invalid(self, x: Expr, values: Sequence[Expr]) -> list[Expr]:
        """`values`, with NaN in the rows where `x` holds an infinity, an unknown category or an unexpected NaN."""
        gaps = np.array([each.gaps for each in self.inputs], float)
        faults = apply("isnan", x * 0.0)
        faults = (faults - apply("isnan", x) * gaps if gaps.any() else faults).row_sum()
        for j in self.categorical:
            code, codes = x.columns([j]), np.arange(len(self.inputs[j].categories))
            known = ((code <= codes) * (code >= codes)).row_sum()
            faults = faults + (1.0 - known - apply("isnan", code))
        return [apply("where", faults, np.nan, each) for each in values]


def _quantity(model: Model, name: str) -> Quantity:
    """The quantity that the model's method of this name computes."""
    smooth = model.form.differentiable
    if name == "predict":
        return Quantity(name, "the outputs", model.masked(model.form), model.outputs, smooth, model.flat)
    if name == "std":
        form, labels = (model.masked(model.error_bars.std_form()), tuple(f"{each}_std" for each in model.outputs))
        meaning = "the expected size of each output's error"
        return Quantity(name, meaning, form, labels, smooth and form.differentiable, model.flat)
    if name == "margin":
        form, meaning = model.domain.form, "the distance to the edge of the training data, positive inside"
    elif model.failures is None:
        raise LocumError("This model has no failure probability to export. Fit it with failed='predict'.")
    else:
        form, meaning = model.failures.form, "the probability that a run fails"
    return Quantity(name, meaning, form, (name,), form.differentiable, flat=True)


def category_numbers(each: Input) -> list[float]:
    """The number that stands for each category in a target that also takes names.

    It is the category's position, unless the categories are numbers themselves, such as 4, 6 and 8 cylinders.
    Each then stands for itself, as it does in `Model.predict`.
    """
    numbers = []
    for label in each.categories:
        try:
            numbers.append(float(label))
        except ValueError:
            numbers.append(np.nan)
    return numbers if np.isfinite(numbers).any() else list(map(float, range(len(numbers))))
