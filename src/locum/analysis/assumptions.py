"""The distribution that an analysis gives to a model's inputs, and notices of what it assumed."""

from typing import Any

import numpy as np

from locum.errors import listing
from locum.inputs import Input, InputSpace, Variable, by_name
from locum.model import Model
from locum.numerics.arrays import varies

_NOTABLE_CORRELATION = 0.3


def input_space(model: Model, inputs: Any) -> tuple[InputSpace, list[str]]:
    """Each input as `inputs` declares it, or else as the fit did, or else uniform over its values in the runs."""
    entries = by_name(inputs, model.input_names)
    variables = tuple(map(_variable, model.inputs, entries, strict=True))
    assumed = [each for each, entry in zip(model.inputs, entries, strict=True) if entry is None and not each.marginal]
    notices = []
    if numeric := [each.name for each in assumed if not each.categories and _varied(each)]:
        notices.append(
            f"No distribution was given for {listing(numeric)}: assumed uniform over the data's range. "
            "Give the real ones as inputs."
        )
    if categorical := [each.name for each in assumed if len(each.categories) > 1]:
        notices.append(f"The categories of {listing(categorical)} are assumed equally likely.")
    return InputSpace(variables, named=True), notices


def _variable(each: Input, declared: Any) -> Variable:
    if declared is None and each.marginal:
        return Variable(each.name, each.marginal, each.categories)
    if declared is None:
        declared = each.categories or ((each.low, each.high) if _varied(each) else each.low)
    return Variable.of(each.name, declared, each.categories)


def _varied(each: Input) -> bool:
    return bool(varies(np.array([[each.low], [each.high]]))[0])


def correlation_notices(model: Model) -> list[str]:
    """An analysis treats the inputs as independent, so it names those that were correlated in the runs."""
    if model.runs is None:
        return []
    x = model.runs.x[:: 1 + len(model.runs) // 5000]
    x = x[np.isfinite(x).all(axis=1)]
    if len(x) < 5:
        return []
    used = np.flatnonzero((np.ptp(x, axis=0) > 0) & [not each.categories for each in model.inputs])
    if len(used) < 2:
        return []
    correlations = np.triu(np.corrcoef((x[:, used] / np.abs(x[:, used]).max(axis=0)).T), 1)
    # By Fisher's z transform, chance alone rarely takes any of the pairs beyond this.
    by_chance = np.tanh(np.sqrt(4 * np.log(len(used)) + 10) / np.sqrt(len(x) - 3))
    pairs = np.argwhere(np.abs(correlations) > max(by_chance, _NOTABLE_CORRELATION))
    names = [model.input_names[j] for j in used]
    named = [f"{names[i]} and {names[j]} ({correlations[i, j]:+.2f})" for i, j in pairs]
    notice = f"Independent inputs are assumed, but in the runs these are correlated: {listing(named, 4)}."
    return [notice] if named else []
