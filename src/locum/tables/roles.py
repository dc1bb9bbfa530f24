"""Which columns of a table are inputs, when the user names only the outputs.

The values decide. A run number is a count that tells nothing about the outputs, and a result is a column that
follows from others. A column's name or place only says where to look, or settles what the values leave open.
Where neither can tell, the user is asked.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from locum.errors import LocumError, listing, notify
from locum.tables.dependence import CLEAR_EVIDENCE, Dependence
from locum.tables.spelling import COUNT_NAME, STEP_NAME
from locum.tables.table import Table

_RUN_LABEL = re.compile(r"(?:dp|run|design point)[ _]?\d+", re.IGNORECASE)
_FEWEST_RUNS = 5
_JUDGED_OUTPUTS = 20

# Shares of a column's variance that other columns leave unexplained.
_DETERMINED = 0.1
_LARGELY_DETERMINED = 0.35
_WELL_EXPLAINED = 0.2
_SOME_EVIDENCE = 0.5


@dataclass(frozen=True)
class DefaultInputs:
    names: list[str]
    left_out: dict[str, str]  # the reason, by name


def default_inputs(table: Table, y: pd.DataFrame, taken: Sequence[str] = ()) -> DefaultInputs:
    """The inputs for the outputs `y`. The columns `taken` serve another purpose."""
    reserved = {*y.columns, *taken}
    others = [name for name in table.names if name not in reserved]
    left_out = {name: "a result" for name in others if name in table.results}
    left_out |= {name: "a label" for name in others if name in table.identifiers}
    x = table.real_frame([name for name in others if name not in left_out])
    left_out |= {name: reason for name, column in x.items() if (reason := _unusable(column))}
    x = x[[name for name in x if name not in left_out]]
    judge = _Judge(table, x, y.iloc[:, :_JUDGED_OUTPUTS])
    left_out |= dict.fromkeys(judge.run_numbers(), "a run number")
    left_out |= dict.fromkeys(judge.results([name for name in x if name not in left_out]), "a result")
    if not (names := [name for name in x if name not in left_out]):
        raise LocumError(f"{table.source} has no column that looks like an input. Name the inputs with --inputs.")
    return DefaultInputs(names, left_out)


def run_column(table: Table, x: pd.DataFrame, outputs: Sequence[str]) -> str | None:
    """The column of run numbers, if each run gave several rows, such as the steps of a transient."""
    for name in table.names:
        if name not in x and name not in outputs and (COUNT_NAME.fullmatch(name) or name in table.identifiers):
            numbers = table.values(name)
            if _groups_rows(numbers, x) and numbers.nunique() <= len(numbers) / 2:
                return name
    return None


def notify_of_similar_categories(frame: pd.DataFrame) -> None:
    """Point out categories such as `steel` and `Steel.`, which are more likely a slip than two materials."""
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        seen: dict[str, str] = {}
        for category in map(str, column.dropna().unique()):
            similar = seen.setdefault(unicodedata.normalize("NFKC", category).casefold().rstrip("."), category)
            if similar != category:
                notify(f"Column {name!r} has both {similar!r} and {category!r}. They count as two categories.")


class _Judge:
    """Judges the columns `x` by how they relate to each other and to the outputs."""

    def __init__(self, table: Table, x: pd.DataFrame, y: pd.DataFrame) -> None:
        self.table, self.x, self.outputs = table, x, list(y)
        self.failed = y.apply(_may_have_failed).all(axis=1)
        self.tests = Dependence(pd.concat([x, y], axis=1)[~self.failed])
        self.counts = [name for name, column in x.items() if _may_number_runs(name, column)]
        # The counts that neither their name nor their order marks as run numbers.
        self.shuffled = [
            name for name in self.counts if not COUNT_NAME.fullmatch(name) and not _is_sorted(x[name].dropna())
        ]
        self.levels = {name for name, column in x.items() if _has_levels(column)}
        # The columns whose values someone evidently chose.
        self.settings = self.levels | {name for name in x if name not in self.levels and _is_evenly_spread(x[name])}

    def run_numbers(self) -> list[str]:
        """The counts that only number the runs."""
        others = [name for name in self.x if name not in self.counts]
        numbers = [name for name in self.counts if self._numbers_runs(name, others)]
        if not others and numbers == self.counts:  # a sweep of one input through 1, 2, 3 and so on
            return numbers[:-1]
        return numbers

    def _numbers_runs(self, name: str, others: list[str]) -> bool:
        column, named = self.x[name], COUNT_NAME.fullmatch(name)
        if named and (_groups_rows(column, self.x[others]) or (column.is_monotonic_increasing and _from_one(column))):
            return True
        if STEP_NAME.fullmatch(name) and self.tests.unexplained(self.outputs, [name]) < _DETERMINED:
            return False
        if self.tests.unexplained([name], [each for each in others if each in self.settings]) < _DETERMINED:
            return True  # it counts through a grid
        others = others + [each for each in self.shuffled if each != name]
        effect = self.tests.effect(name, others, self.outputs)
        if effect > CLEAR_EVIDENCE:
            return False
        if name not in self.shuffled or not others:
            return True
        if effect > _SOME_EVIDENCE or self.tests.unexplained(self.outputs, others) > _WELL_EXPLAINED:
            raise self._question(f"{name!r} could be an input, or the order of the runs")
        return True

    def results(self, names: list[str]) -> list[str]:
        """The columns among `names` that are results, like the outputs."""
        names = [name for name in names if self.x[name].nunique() > 1]
        inputs, results = self._split(names)
        first = min(map(self.table.names.index, self.outputs))
        leading = set(self.table.names[:first])
        in_usual_order = leading.issuperset(inputs) and leading.isdisjoint(results)
        if results and not in_usual_order and self._could_be_reversed(inputs, results):
            raise self._question(f"{listing(results)} can be computed from other columns, or the other way round")
        self._check_inputs(inputs, leading)
        if results:
            notify(
                f"The columns {listing(results)} are taken for results, as they follow from {listing(inputs)}. "
                "If any is an input, name all inputs with --inputs."
            )
        return results

    def _split(self, names: list[str]) -> tuple[list[str], list[str]]:
        """The inputs, and the columns that follow from them. Settings are tried as inputs first, then from the left."""
        inputs = [name for name in names if name in self.levels]
        pending = sorted(
            (name for name in names if name not in self.levels), key=lambda name: name not in self.settings
        )
        while pending:
            relations = self.tests.relations(pending, inputs)
            pending = [name for name in pending if relations[name].unexplained >= _DETERMINED]
            inputs, pending = inputs + pending[:1], pending[1:]
        chosen = set(inputs)
        return [name for name in names if name in chosen], [name for name in names if name not in chosen]

    def _could_be_reversed(self, inputs: list[str], results: list[str]) -> bool:
        """Whether a supposed input may follow from the supposed results, instead of they from it."""
        if not self.settings.isdisjoint(results):
            return True
        free = [name for name in inputs if name not in self.settings or name in self.counts]
        if len(results) > 1:
            return bool(free)
        # With the two exchanged, the inputs would have to be unrelated, and to determine the other column.
        for name in free:
            others = [other for other in inputs if other != name]
            unrelated = self.tests.unexplained(results, others) == 1
            if unrelated and self.tests.unexplained([name], others + results) < 1:
                return True
        return False

    def _check_inputs(self, inputs: list[str], leading: set[str]) -> None:
        """Ask about any of `inputs` that could be a result after all."""
        doubtful, related = [], []
        on_grid = _computed_on_grid(self.x[[name for name in inputs if name in self.levels]])
        for name in inputs:
            others = [other for other in inputs if other != name]
            relation = self.tests.relations([name], others)[name]
            share = relation.unexplained
            among_results = name not in leading and not leading.isdisjoint(inputs) and name not in self.table.conditions
            chosen = name in self.settings
            determined = not chosen and (share < _LARGELY_DETERMINED or relation.may_be_exact)
            if (
                determined
                or on_grid.get(name, 0) > 1
                or self._fails_with_outputs(name, others)
                or (among_results and (share < 1 or not self._is_needed(name, others)))
            ):
                doubtful.append(name)
            elif name in on_grid or share < (_DETERMINED if chosen else 1):
                related.append(name)
        if doubtful:
            raise self._question(f"{listing(doubtful)} could be inputs or results")
        if related:
            notify(
                f"The inputs {listing(related)} partly follow from other inputs. If any is a result, name the real "
                "inputs with --inputs."
            )

    def _fails_with_outputs(self, name: str, others: list[str]) -> bool:
        """Whether the column, unlike some other input, lacks a value in just the runs that failed."""
        if self.failed.sum() < 2 or name in self.levels or not _may_have_failed(self.x[name]).equals(self.failed):
            return False
        return any(self.x[other][self.failed].nunique() > 1 for other in others)

    def _is_needed(self, name: str, others: list[str]) -> bool:
        """Whether the column is one of a grid's axes, or clearly affects the outputs."""
        if name in self.settings and self.x[others].duplicated().sum() > self.x[[*others, name]].duplicated().sum():
            return True
        return self.tests.effect(name, others, self.outputs) > CLEAR_EVIDENCE

    def _question(self, doubt: str) -> LocumError:
        return LocumError(
            f"{self.table.source}: the values do not show which columns are the inputs: {doubt}. Name the inputs with "
            f"--inputs, from: {listing(self.x, 30)}. --inputs '*' takes every column but the outputs."
        )


def _unusable(column: pd.Series) -> str:
    """Why a column cannot be an input, whatever the others hold, or an empty string."""
    values = column.dropna()
    if values.empty:
        return "empty"
    if values.dtype.kind in "biuf":
        return ""
    distinct = values.astype(str).unique()
    if len(distinct) == 1:
        return "constant text"
    labels = len(distinct) == len(values) or len(distinct) > max(10, len(values) / 2)
    return "a label" if labels or all(map(_RUN_LABEL.fullmatch, distinct)) else ""


def _may_have_failed(values: pd.Series) -> pd.Series:
    """Where a result is missing, or is a recurring extreme such as -999 among values that otherwise differ."""
    extreme = values.isin([values.min(), values.max()]) & values.duplicated(keep=False)
    return ~np.isfinite(values) | (extreme & values[~extreme].dropna().is_unique & (values.nunique() > _FEWEST_RUNS))


def _may_number_runs(name: str, column: pd.Series) -> bool:
    """Whether the column holds whole numbers that look like a count. A telling name lowers the bar."""
    if column.dtype.kind not in "iuf" or (values := column.dropna()).nunique() < 2 or (values % 1 != 0).any():
        return False
    span = values.max() - values.min() + 1
    if COUNT_NAME.fullmatch(name):
        return values.is_unique or span <= 2 * values.nunique()
    few_gaps = values.is_unique and len(values) >= _FEWEST_RUNS and span <= 1.25 * len(values)  # failed runs leave gaps
    return few_gaps and (_is_sorted(values) or _from_one(values))


def _is_sorted(column: pd.Series) -> bool:
    return column.is_monotonic_increasing or column.is_monotonic_decreasing


def _from_one(column: pd.Series) -> bool:
    return column.min() in (0, 1) and column.is_unique


def _groups_rows(numbers: pd.Series, x: pd.DataFrame) -> bool:
    """Whether `numbers` repeat, and some of `x` varies only from one number to the next, as a run's inputs do."""
    if numbers.hasnans or not _FEWEST_RUNS <= numbers.nunique() < len(numbers):
        return False
    return bool(((x.groupby(numbers).nunique() <= 1).all() & (x.nunique() > 1)).any())


def _computed_on_grid(x: pd.DataFrame) -> dict[str, int]:
    """The columns that follow from the axes of a full grid, each with 1 if one axis determines it, and else 2.

    A mass recurs for each load, so it has levels as a setting does. But it does not meet every level of every axis.
    """

    def distinct(*names: str) -> int:
        return len(x[list(names)].drop_duplicates())

    axes: list[str] = []
    for name in x:
        if all(distinct(name, axis) == distinct(name) * distinct(axis) for axis in axes):
            axes.append(name)
    if len(axes) < 2 or not math.prod(map(distinct, axes)) == distinct(*axes) == distinct(*x):
        return {}
    others = [name for name in x if name not in axes]
    return {name: 1 if any(distinct(name, axis) == distinct(axis) for axis in axes) else 2 for name in others}


def _has_levels(column: pd.Series) -> bool:
    """Whether the column holds categories, or numbers that all recur, as settings do."""
    return column.dtype.kind not in "iuf" or column.value_counts().min() > 1


def _is_evenly_spread(column: pd.Series) -> bool:
    """Whether the values are distinct and evenly spread, as those of a sweep or a Latin hypercube are."""
    values = np.sort(column.dropna().to_numpy(dtype=float))
    if len(values) < 3 or not (np.isfinite(values).all() and np.diff(values).all()):
        return False
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    slack = 1 if len(values) >= 12 else 1e-3  # a few random values often come within a step
    return bool(np.abs(values - even).max() <= slack * step)
