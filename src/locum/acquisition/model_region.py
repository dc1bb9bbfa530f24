"""The region in which to suggest points for a fitted model."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from locum.acquisition.dependent_inputs import solve_relations
from locum.acquisition.digits import sensible_rounding
from locum.acquisition.region import Region
from locum.domain.metric import spanning, variable_of
from locum.errors import LocumError
from locum.inputs import Input, InputSpace, Marginal, Variable, by_name
from locum.model import Model
from locum.numerics.arrays import Vector

_MOST_CHOICES = 100  # a count with more values is searched as a range, and rounded
_WIDE_COUNT = 20  # a whole-number range this wide loses little by staying whole, even if it is no count


def region_of(model: Model, inputs: Any) -> Region:
    """The model's declared distributions, or else the region that its runs fill, except as the user's `inputs` say.

    Counts stay whole, inputs that never varied keep their values, and collinear inputs keep their relations. Runs
    that varied one input at a time fill no region, so their whole box is searched.
    """
    domain, names = model.domain, model.input_names
    entries = by_name(inputs, names)
    given = [j for j, entry in enumerate(entries) if entry is not None]
    columns = [None] * len(names) if model.runs is None else model.runs.x.T
    variables = list(map(_variable, model.inputs, columns, entries, strict=True))
    for j, value in zip(domain.fixed.tolist(), domain.values.tolist(), strict=True):
        if j in given and variables[j].marginal.support != (value, value):
            raise LocumError(f"The runs never varied {names[j]!r}, so the model cannot say what it does.")
        variables[j] = replace(variables[j], marginal=Marginal.of_values([value], [1.0]))
    dependents = solve_relations(domain.ties, variables, given)
    held = {j: each.marginal.support[0] for j, each in enumerate(variables) if each.fixed}
    free = sorted(set(range(len(names))) - held.keys() - {each.position for each in dependents})
    return Region(
        InputSpace(tuple(variables[j] for j in free), True),
        free,
        held,
        dependents,
        {j: sensible_rounding(variables[j]) for j in free if not variables[j].marginal.discrete},
        None if given or domain.baseline or any(model.inputs[j].marginal for j in free) else domain.form,
    )


def is_count(each: Input, seen: Vector | None) -> bool:
    """Whether an input takes only whole numbers: by its declaration, or else by the values `seen` in the runs.

    Coded levels such as −1, 0 and 1 are no count, and nor is a short sweep that repeats no value.
    """
    if each.categories or (each.marginal and not each.marginal.discrete):
        return False
    if each.marginal:
        return not (each.marginal.masses()[0] % 1).any()
    if seen is None or each.low < 0 or each.high > 2**53 or (np.nan_to_num(seen) % 1).any():
        return False
    return len(np.unique(seen)) < len(seen) or each.high - each.low >= _WIDE_COUNT


def _variable(each: Input, seen: Vector | None, entry: Any) -> Variable:
    """The input as the model has it, or as the user's entry narrows, widens or replaces it."""
    own, count = variable_of(each, seen), is_count(each, seen)
    if entry is None and (own.marginal.discrete or not count):
        return replace(own, whole=count)
    if entry is not None and (each.categories or not _is_range(entry)):
        return Variable.of(each.name, entry, each.categories)
    ends = zip(entry if entry is not None else (None, None), (each.low, each.high), strict=True)
    low, high = (float(default if end is None or np.isinf(end) else end) for end, default in ends)
    if low == high and entry is not None:
        return Variable.of(each.name, low, ())
    Variable.of(each.name, (low, high), ())  # refuses ends in the wrong order
    if own.marginal.discrete and own.marginal.support[0] <= low and high <= own.marginal.support[1]:
        choices = own.marginal.masses()[0]
    elif count and high - low <= _MOST_CHOICES:
        choices = np.arange(np.ceil(low), np.floor(high) + 1)
    else:
        return Variable(each.name, spanning(low, high, seen), whole=count)
    if not len(choices := choices[(low <= choices) & (choices <= high)]):
        raise LocumError(
            f"Input {each.name!r} has no value from {low:g} to {high:g}. To search between its values, give "
            f'{{"distribution": "uniform", "low": {low:g}, "high": {high:g}}}.'
        )
    return Variable(each.name, Marginal.of_values(choices, np.ones(len(choices))), whole=count)


def _is_range(entry: Any) -> bool:
    pair = isinstance(entry, list | tuple | np.ndarray) and np.shape(entry) == (2,)
    return pair and all(end is None or isinstance(end, Real) for end in entry)
