"""The distribution that a statistic takes for each input, and what that leaves assumed."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing
from locum.inputs import Input, Marginal, as_marginal, by_name
from locum.model import Model

_NOTABLE_CORRELATION = 0.3


def marginals_of(model: Model, inputs: Any) -> tuple[tuple[Marginal, ...], list[str]]:
    """`inputs` where given, else the model's own, else the data's range; and notices of the last."""
    specs = by_name(inputs, model.input_names)
    marginals = tuple(_marginal(each, spec) for each, spec in zip(model.inputs, specs, strict=True))
    unstated = [each for each, spec in zip(model.inputs, specs, strict=True) if spec is None]
    notices = []
    if ranged := [e.name for e in unstated if not (e.marginal or e.categories) and e.low < e.high]:
        notices.append(
            f"No distribution was given for {listing(ranged)}: assumed uniform over the data's range. "
            "Give the real ones as inputs."
        )
    if categorical := [each.name for each in unstated if len(each.categories) > 1 and not each.marginal]:
        notices.append(f"The categories of {listing(categorical)} are assumed equally likely.")
    return marginals, notices


def _marginal(each: Input, spec: Any) -> Marginal:
    if each.categories and not (spec is None and each.marginal):
        return _over_categories(each, each.categories if spec is None else spec)
    if spec is None and each.marginal:
        return each.marginal
    if spec is None:
        spec = (each.low, each.high) if each.low < each.high else each.low
    return as_marginal({"values": [spec]} if isinstance(spec, Real) else spec, each.name)


def _over_categories(each: Input, spec: Any) -> Marginal:
    """From one category, a list of equally likely ones, or a mapping to their probabilities."""
    labels = [spec] if isinstance(spec, str) else spec
    if not isinstance(labels, Mapping | list | tuple):
        raise LocumError(
            f"Input {each.name!r} is categorical. Give one of {listing(each.categories)}, a list of them, or "
            "a mapping from them to probabilities."
        )
    codes = [find_name(label, each.categories, f"category of {each.name!r} called") for label in labels]
    chances = {"probabilities": list(labels.values())} if isinstance(labels, Mapping) else {}
    return as_marginal({"values": codes} | chances, each.name)


def correlation_notices(model: Model) -> list[str]:
    """Statistics treat the inputs as independent, which the runs may contradict."""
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
    # Fisher's z, beyond what chance gives any of the pairs.
    chance = np.tanh(np.sqrt(4 * np.log(len(used)) + 10) / np.sqrt(len(x) - 3))
    pairs = np.argwhere(np.abs(correlations) > max(chance, _NOTABLE_CORRELATION))
    names = [model.input_names[j] for j in used]
    named = [f"{names[i]} and {names[j]} ({correlations[i, j]:+.2f})" for i, j in pairs]
    notice = f"Independent inputs are assumed, but in the runs these are correlated: {listing(named, 4)}."
    return [notice] if named else []
