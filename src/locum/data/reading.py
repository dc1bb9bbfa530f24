"""From what the user hands to `fit` to checked `Runs`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from locum import limits
from locum.data.columns import Table, categories_of, is_pandas
from locum.data.queries import unusable_rows
from locum.data.runs import Runs
from locum.errors import LocumError, listing
from locum.inputs import Input, Variable, by_name, labelled_items
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector, span

_SHARED_NAMES = 6  # fewer in common, such as low, medium and high, may be chance
_LARGEST = 1e150  # squares must stay finite
_SMALLEST = 1e-120  # and the squares of small errors above zero


def read_runs(x: Table, y: Table, inputs: Any) -> Runs:
    """The runs in two tables. Rows whose outputs are not finite are still among them."""
    _check_sizes(x, y)
    names = x.names or _given_names(inputs, len(x.columns))
    outputs = y.names or (["y"] if y.flat else [f"y{o}" for o in range(len(y.columns))])
    for what, group in (("inputs", names), ("outputs", outputs)):
        if repeated := [name for name, count in Counter(group).items() if count > 1]:
            raise LocumError(f"Two {what} are both named {repeated[0]!r}. Rename one of them.")
    specs = by_name(inputs, names)
    described = _pooled([_describe(*each) for each in zip(names, x.columns, specs, strict=True)], specs)
    values = x.encoded(described, list(range(len(names))))
    results = y.matrix(outputs, list(range(len(outputs))))
    for name in sorted(set(names) & set(outputs)) if len(names) > 1 else ():
        if np.array_equal(values[:, names.index(name)], results[:, outputs.index(name)], equal_nan=True):
            raise LocumError(f"The output {name!r} is also a column of x. Leave it out of the inputs.")
    return with_values(tuple(described), tuple(outputs), values, results)


def read_outputs(y: Any, outputs: Sequence[str], named: bool, rows: int) -> Matrix:
    """Values of a model's outputs, for so many points."""
    if rows == 1 and len(outputs) > 1 and is_pandas(y, "Series"):  # one row of a DataFrame
        y = y.to_dict() if named and y.index.dtype.kind != "i" else y.to_numpy()
    table = Table.of(y, "y")
    if table.flat and rows == 1 and table.rows == len(outputs):
        table = Table.of(np.asarray(table.columns), "y")
    values = table.matrix(outputs, table.positions(outputs, named and not table.flat))
    if len(values) != rows or not rows:
        raise LocumError(f"x has {rows} rows and y has {len(values)}. Each run needs its inputs and outputs.")
    return values


def checked_test_set(test: Runs, weights: Any) -> Runs:
    if (unusable := unusable_rows(test.x, test.inputs)) is not None:
        raise LocumError(f"The test inputs are NaN or infinite in row(s) {listing(np.flatnonzero(unusable))}.")
    test = with_extras(test, weights, None, None, None)
    if test.weights is not None and not test.weights.any():
        raise LocumError("The weights are all zero, so no row counts.")
    return test


def with_values(inputs: tuple[Input, ...], outputs: tuple[str, ...], x: Matrix, y: Matrix) -> Runs:
    """Runs whose inputs' ranges are those of `x`, once the values are checked."""
    lows, highs = span(x)
    gaps = np.isnan(x).any(axis=0) if np.isnan(x.min()) else np.zeros(len(inputs), bool)
    measured = []
    for j, each in enumerate(inputs):
        _check_input(each, x[:, j], lows[j], highs[j], gaps[j])
        untried = np.setdiff1d(np.arange(len(each.categories)), x[:, j]) if each.categories else ()
        measured.append(replace(each, low=lows[j], high=highs[j], gaps=gaps[j], untried=tuple(untried)))
    if (huge := np.argwhere(np.isfinite(y) & (abs(y) > _LARGEST))).size:
        row, o = huge[0]
        raise LocumError(f"Output {outputs[o]!r} is {y[row, o]:g} in row {row}. If that run failed, make it NaN.")
    sizes = abs(y).max(axis=0, where=np.isfinite(y), initial=0.0)
    if (tiny := np.flatnonzero((sizes > 0) & (sizes < _SMALLEST))).size:
        raise LocumError(
            f"Output {outputs[tiny[0]]!r} is never larger than {sizes[tiny[0]]:g}, so its variance cannot be "
            "held in a float. Give it in a smaller unit, or fit its logarithm."
        )
    return Runs(tuple(measured), outputs, x, y)


def check_aligned(x: Any, *others: Any) -> None:
    """Refuse pandas objects that hold the same rows in different orders."""
    tables = [each for each in (x, *others) if is_pandas(each, "DataFrame") or is_pandas(each, "Series")]
    for other in tables[1:]:
        first = tables[0].index
        if len(first) == len(other) and not first.equals(other.index) and first.isin(other.index).all():
            raise LocumError(
                "The tables have the same index in different orders, so their rows may not belong together. "
                "Align them (y.loc[x.index]), or pass y.to_numpy() to match them by position."
            )


def _check_sizes(x: Table, y: Table) -> None:
    if x.rows != y.rows:
        hint = " Rows are runs, so x may need transposing." if len(x.columns) == y.rows else ""
        raise LocumError(f"x has {x.rows} rows and y has {y.rows}.{hint}")
    if not x.rows or not len(x.columns) or not len(y.columns):
        raise LocumError("There is nothing to fit: x and y each need a column and some rows.")
    for count, limit, what in (
        (x.rows, limits.TRAINING_ROWS, "rows"),
        (len(x.columns), limits.INPUTS, "inputs"),
        (len(y.columns), limits.OUTPUTS, "outputs"),
    ):
        if count > limit:
            raise LocumError(f"There are {count:,} {what}; the limit is {limit:,}.")


def _given_names(inputs: Any, count: int) -> list[str]:
    given, default = [str(name) for name, _ in labelled_items(inputs) or ()], [f"x{j}" for j in range(count)]
    return given if len(given) == count and set(given) != set(default) else default


def _describe(name: str, column: Any, spec: Any) -> Input:
    if spec is None:
        return Input(name, 0, 0, categories_of(column, name))
    declared = Variable.of(name, spec).as_input()
    if not declared.categories and categories_of(column, name):
        raise LocumError(f"Input {name!r} is categorical, so it takes a list of its values, not a distribution.")
    return declared


def _pooled(inputs: list[Input], specs: list[Any]) -> list[Input]:
    """Columns that plainly draw on one list of names, such as the materials of two parts, share that list.
    A name that the runs have in either is then no misspelling, only untried in the other."""
    open_lists = [
        j
        for j, each in enumerate(inputs)
        if specs[j] is None and sum(any(map(str.isalpha, label)) for label in each.categories) >= _SHARED_NAMES
    ]
    pooled = list(inputs)
    for j, other in permutations(open_lists, 2):
        own, theirs = set(inputs[j].categories), set(inputs[other].categories)
        if len(own & theirs) >= max(_SHARED_NAMES, 0.75 * len(own | theirs)):
            pooled[j] = replace(pooled[j], categories=tuple(sorted({*pooled[j].categories, *theirs})))
    return pooled


def _check_input(each: Input, values: Vector, low: float, high: float, gaps: bool) -> None:
    def refuse(faulty: np.ndarray, fault: str) -> None:
        raise LocumError(f"Input {each.name!r} {fault} in row(s) {listing(np.flatnonzero(faulty))}.")

    if np.isnan(low):
        raise LocumError(f"Input {each.name!r} has no values. Leave it out.")
    if max(-low, high) > _LARGEST:
        refuse(abs(values) > _LARGEST, f"is infinite or beyond {_LARGEST:g}")
    if gaps and each.categories:
        refuse(np.isnan(values), "has no category")
    if each.marginal:
        start, end = each.marginal.support
        slack = 1e-6 * (high - low) + 1e-12 * max(abs(low), abs(high))
        if low < start - slack or high > end + slack or (each.marginal.lognormal and low <= 0):
            outside = (values < start - slack) | (values > end + slack) | (each.marginal.lognormal & (values <= 0))
            refuse(outside, f"lies outside its distribution's support, {start:g} to {end:g},")


def read_amounts(given: Any, what: str, shape: tuple[int, ...]) -> np.ndarray | None:
    """Weights or variances, stretched to `shape` from one number, or one for each row or output."""
    if given is None:
        return None
    table = Table.of(given, what)
    amounts = table.matrix([what] * len(table.columns), list(range(len(table.columns))))
    full = (shape[0], shape[1] if len(shape) > 1 else 1)
    if table.flat and len(amounts) == full[1] != full[0]:
        amounts = amounts.T
    if len(amounts) not in (1, full[0]) or amounts.shape[1] not in (1, full[1]):
        raise LocumError(f"{what} has shape {np.shape(given)}. It needs one value for each of the {shape[0]} rows.")
    return np.broadcast_to(amounts, full).reshape(shape)


def with_extras(runs: Runs, weights: Any, noise_variance: Any, gradients: Any, groups: IntVector | None) -> Runs:
    """The runs with what else the user knows about each."""
    if is_pandas(noise_variance, "DataFrame") and set(runs.outputs) <= set(noise_variance.columns):
        noise_variance = noise_variance[list(runs.outputs)]
    runs = replace(
        runs,
        weights=read_amounts(weights, "weights", (len(runs),)),
        noise_variance=read_amounts(noise_variance, "noise_variance", runs.y.shape),
        gradients=None if gradients is None else _read_gradients(gradients, runs),
        groups=groups,
    )
    finished = np.isfinite(runs.y)
    for what, amounts in (("weights", runs.weights), ("noise_variance", runs.noise_variance)):
        if amounts is not None:
            faulty = (~(np.isfinite(amounts) & (amounts >= 0)).reshape(len(runs), -1) & finished).any(axis=1)
            if faulty.any():
                raise LocumError(f"{what} is negative or not finite in row(s) {listing(np.flatnonzero(faulty))}.")
    return runs


def _read_gradients(given: Any, runs: Runs) -> Cube:
    shape = (len(runs), len(runs.outputs), len(runs.inputs))
    if is_pandas(given, "DataFrame"):  # as `Model.gradient` returns them, or in the inputs' order
        names = [each.name for each in runs.inputs]
        for labels in ([(output, name) for output in runs.outputs for name in names], names):
            if set(labels) == set(given.columns):
                given = given[labels]
    try:
        gradients = np.asarray(given, float)
    except TypeError, ValueError:
        raise LocumError("gradients must be an array of numbers, with NaN where one is unknown.") from None
    one_input = shape[:1] if shape[1:] == (1, 1) else None
    if gradients.shape not in (shape, (shape[0], shape[1] * shape[2]), one_input):
        raise LocumError(f"gradients has shape {gradients.shape}; (rows, outputs, inputs) is {shape}.")
    return np.where(np.isfinite(gradients), gradients, np.nan).reshape(shape)


def read_groups(labels: Any, rows: int, known: tuple[str, ...] = ()) -> tuple[IntVector, tuple[str, ...]]:
    """Each row's group, and each group's label as text. The `known` groups keep their numbers."""
    import pandas as pd

    table = Table.of(labels, "cv")
    if table.rows != rows:
        raise LocumError(f"cv has {table.rows} group labels, and there are {rows} rows.")
    columns = [pd.factorize(column, use_na_sentinel=False) for column in table.columns]
    kinds, groups = np.unique(np.column_stack([codes for codes, _ in columns]), axis=0, return_inverse=True)
    texts = [np.array([str(value).removesuffix(".0") for value in values], object) for _, values in columns]
    names = map(repr, zip(*(text[codes] for text, codes in zip(texts, kinds.T, strict=True)), strict=True))
    numbers = {name: k for k, name in enumerate(known)}
    renumbered = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    if len(numbers) < 2:
        raise LocumError("cv puts all rows in one group, so none can be held out. Give two groups or more.")
    return renumbered[groups.ravel()], tuple(numbers)
