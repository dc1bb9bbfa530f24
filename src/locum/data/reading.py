"""From the tables that the user hands over to checked `Runs`."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from locum import limits
from locum.data.columns import Table
from locum.data.failure_markers import FailedValue, refuse_doubtful_markers, without_markers
from locum.data.queries import table_for, unusable_rows
from locum.data.row_data import RowData, check_amounts
from locum.data.runs import Runs
from locum.data.values import categories_of, extended_categories
from locum.errors import LocumError, named_rows
from locum.inputs import Input, Variable, by_name, labelled_items
from locum.inputs.names import is_pandas
from locum.numerics.arrays import Vector, span

_SHARED_NAMES = 6  # two columns may have fewer in common by chance, such as low, medium and high
_LARGEST = 1e150  # squares must stay finite
_SMALLEST = 1e-120  # and the squares of small errors above zero


@dataclass(frozen=True, eq=False)
class Columns:
    """A model's inputs and outputs, and whether the user named each kind, so that later tables can be matched."""

    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    named_inputs: bool
    named_outputs: bool

    def read(self, x: Any, y: Any, *, new_categories: bool = False) -> tuple[Runs, Table]:
        """Further runs of these columns, and the table whose index orders their rows."""
        inputs, names = self.inputs, [each.name for each in self.inputs]
        x_table, positions = table_for(x, "x", names, self.named_inputs)
        if new_categories:
            inputs = tuple(
                replace(each, categories=extended_categories(x_table.columns[j], each)) if each.categories else each
                for each, j in zip(inputs, positions, strict=True)
            )
        # A Series that was computed from an input keeps that input's name, which then says nothing.
        inherited = is_pandas(y, "Series") and len(self.outputs) == 1 and {y.name, self.outputs[0]} & set(names)
        y_table, places = table_for(y, "y", self.outputs, self.named_outputs and not inherited)
        if x_table.rows != y_table.rows or not x_table.rows:
            raise LocumError(
                f"x has {x_table.rows} rows and y has {y_table.rows}. Each run needs its inputs and outputs."
            )
        values = y_table.aligned_with(x_table).matrix(self.outputs, places)
        return Runs(inputs, self.outputs, x_table.encoded(inputs, positions), values), indexed(x_table, y_table)

    def test_set(self, x: Any, y: Any, weights: Any, failed_value: FailedValue, markers: tuple[float, ...]) -> Runs:
        """Runs to judge a model on. Outputs that hold its failure `markers` become NaN."""
        test, rows = self.read(x, y)
        if (unusable := unusable_rows(test.x, test.inputs)) is not None:
            raise LocumError(f"The test inputs are NaN or infinite in {named_rows(np.flatnonzero(unusable))}.")
        test = without_markers(RowData(weights).added_to(test, rows)[0], failed_value, markers)[0]
        check_amounts(test)
        if test.weights is not None and not test.weights.any():
            raise LocumError("The weights are all zero, so no row counts.")
        return test


def indexed(x: Table, y: Table) -> Table:
    """The table whose index other arguments are matched to."""
    return y if x.index is None else x


def read_runs(x: Table, y: Table, inputs: Any) -> Runs:
    """The runs in two tables, with their inputs described. Their values are not yet checked."""
    _check_sizes(x, y)
    names = x.names or _given_names(inputs, len(x.columns))
    outputs = y.names or (["y"] if y.flat else [f"y{o}" for o in range(len(y.columns))])
    for what, group in (("inputs", names), ("outputs", outputs)):
        if repeated := [name for name, count in Counter(group).items() if count > 1]:
            raise LocumError(f"Two {what} are both named {repeated[0]!r}. Rename one of them.")
    specs = by_name(inputs, names)
    described = _pooled([_describe(*each) for each in zip(names, x.columns, specs, strict=True)], specs)
    values = x.encoded(described, list(range(len(names))))
    results = y.aligned_with(x).matrix(outputs, list(range(len(outputs))))
    for name in sorted(set(names) & set(outputs)) if len(names) > 1 else ():
        if np.array_equal(values[:, names.index(name)], results[:, outputs.index(name)], equal_nan=True):
            raise LocumError(f"The output {name!r} is also a column of x. Leave it out of the inputs.")
    return Runs(tuple(described), tuple(outputs), values, results)


def checked(runs: Runs, failed_value: FailedValue, markers: tuple[float, ...] = ()) -> tuple[Runs, tuple[float, ...]]:
    """Training runs with their values checked, their inputs' ranges set and NaN for each failed output; and the
    numbers that marked failed runs, which include the earlier `markers`."""
    runs, markers = without_markers(replace(runs, inputs=_measured_inputs(runs)), failed_value, markers)
    _check_outputs(runs)
    check_amounts(runs)
    if failed_value == "auto":
        refuse_doubtful_markers(runs)
    return runs, markers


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


def _measured_inputs(runs: Runs) -> tuple[Input, ...]:
    """The inputs with what the runs show of them: their ranges, missing values and untried categories."""
    x, (lows, highs) = runs.x, span(runs.x)
    gaps = np.isnan(x).any(axis=0) if np.isnan(x.min()) else np.zeros(len(runs.inputs), bool)
    measured = []
    for j, each in enumerate(runs.inputs):
        untried = np.setdiff1d(np.arange(len(each.categories)), x[:, j]) if each.categories else ()
        measured.append(replace(each, low=lows[j], high=highs[j], gaps=gaps[j], untried=tuple(untried)))
        _check_input(measured[-1], x[:, j])
    return tuple(measured)


def _check_input(each: Input, values: Vector) -> None:
    def refuse(faulty: np.ndarray, fault: str) -> None:
        raise LocumError(f"Input {each.name!r} {fault} in {named_rows(np.flatnonzero(faulty))}.")

    low, high = each.low, each.high
    if np.isnan(low):
        raise LocumError(f"Input {each.name!r} has no values. Leave it out.")
    if max(-low, high) > _LARGEST:
        refuse(abs(values) > _LARGEST, f"is infinite or beyond {_LARGEST:g}")
    if each.gaps and each.categories:
        refuse(np.isnan(values), "has no category")
    if each.marginal:
        start, end = each.marginal.support
        slack = 1e-6 * (high - low) + 1e-12 * max(abs(low), abs(high))
        if low < start - slack or high > end + slack or (each.marginal.lognormal and low <= 0):
            outside = (values < start - slack) | (values > end + slack) | (each.marginal.lognormal & (values <= 0))
            refuse(outside, f"lies outside its distribution's support, {start:g} to {end:g},")


def _check_outputs(runs: Runs) -> None:
    sizes = abs(runs.y).max(axis=0, where=np.isfinite(runs.y), initial=0.0)
    if (huge := np.flatnonzero(sizes > _LARGEST)).size:
        y = runs.y[:, huge[0]]
        row = int(np.argmax(np.isfinite(y) & (abs(y) > _LARGEST)))
        raise LocumError(
            f"Output {runs.outputs[huge[0]]!r} is {y[row]:g} in {named_rows([row])}. If that run failed, make it NaN."
        )
    if (tiny := np.flatnonzero((sizes > 0) & (sizes < _SMALLEST))).size:
        raise LocumError(
            f"Output {runs.outputs[tiny[0]]!r} is never larger than {sizes[tiny[0]]:g}, so its variance cannot be "
            "held in a float. Give it in a smaller unit, or fit its logarithm."
        )
