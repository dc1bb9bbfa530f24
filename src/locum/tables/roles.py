"""Guessing what a column is for: an input, a label, or a result, and which rows are failed runs."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from locum.errors import LocumError, listing, notify
from locum.tables.spelling import is_word
from locum.tables.table import Table

_COUNTED = r"run|case|sample|eval(?:uation)?|design|point|dp|job|file|sim(?:ulation)?|trial|test|row|exp(?:eriment)?"
_NUMBER = r"id|no\.?|nr\.?|num|number|index|idx|#"
_NUMBERING = re.compile(rf"(?:(?:{_COUNTED})[ _-]?)?(?:{_NUMBER})|unnamed: \d+", re.IGNORECASE)
_COUNTER = re.compile(_COUNTED, re.IGNORECASE)
_CLOCK = re.compile(r"time|iter(?:ation)?|(?:time[ _]?)?step", re.IGNORECASE)
_DESIGN_POINT = re.compile(r"(?:dp|run|design point)[ _]?\d+", re.IGNORECASE)
# Dakota's responses, and columns that Aviary's decks mark.
_RESULT = re.compile(r"(?:response_fn|obj_fn|nln_(?:in)?eq_con|least_sq_term)(?:_\d+)?|.*[(,] ?output\)", re.I)
# How ANSYS Workbench ends the descriptions of its output parameters.
_RESULT_LABEL = re.compile(r".* (?:Maximum|Minimum|Average|Reported Frequency|Load Multiplier)(?: \[.*\])?")
_SERIES_OF_RESULTS = re.compile(r"(y|out|output)_?\d+", re.IGNORECASE)
_LEAST_RUNS = 5
_JUDGED_ROWS = (12, 2000)  # the fewest and the most on which a column is seen to follow from others
_UNEXPLAINED = 0.1  # of a result's variance, at most; all of an independent input's is


@dataclass(frozen=True)
class DefaultInputs:
    names: list[str]
    left_out: dict[str, str]  # the reason, by name


def default_inputs(table: Table, outputs: Sequence[str], taken: Sequence[str] = ()) -> DefaultInputs:
    """The columns that are inputs when the user names none. Those `taken` serve another purpose."""
    candidates = [name for name in table.find(table.names) if name not in {*outputs, *taken}]
    left_out = {name: why for name in candidates if (why := _why_no_input(table, name, outputs))}
    names = [name for name in candidates if name not in left_out]
    counters = [name for name in left_out if left_out[name] == "counts the rows"]
    if not (names := names or counters[-1:]):  # a sweep of one input through 1, 2, 3...
        raise LocumError(f"{table.source} has no column that looks like an input. Name them with --inputs.")
    first = min(outputs, key=table.names.index)
    leading = table.names[: table.names.index(first)]
    before = [name for name in names if name in leading]
    before = before or [name for name in counters if name in leading and _CLOCK.fullmatch(name)]
    after = [name for name in names if name not in leading]
    if before and (results := _other_results(table, before, after)):
        left_out |= dict.fromkeys(results, "a result")
        names = before + (after := [name for name in after if name not in results])
        notify(
            f"The columns {listing(results)} are taken for results, as they stand after the output {first!r} "
            f"and follow from {listing(before)}. If any is an input, name all inputs with --inputs."
        )
    if before and after:
        notify(
            f"The columns {listing(after)} are used as inputs, though they stand after the output "
            f"{first!r}. If they are results too, name the real inputs with --inputs."
        )
    return DefaultInputs(names, {name: why for name, why in left_out.items() if name not in names})


def run_column(table: Table, used: Sequence[str]) -> str | None:
    """The column of run numbers, if each run gave several rows, such as the steps of a transient."""
    for name in table.find(table.names):
        if name not in used and _NUMBERING.fullmatch(name):
            numbers = table.values(name)
            if numbers.notna().all() and _LEAST_RUNS <= numbers.nunique() <= len(numbers) / 2:
                return name
    return None


def real_frame(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, which a model is to use, so none may be complex."""
    frame = table.frame(names)
    for name, column in frame.items():
        if column.dtype.kind == "c":
            row = int(np.argmax(column.to_numpy().imag != 0))
            raise LocumError(
                f"{table.source}: column {name!r} holds complex numbers, such as {column.iloc[row]:.6g} in "
                f"line {table.lines[row]}. Save its real part, imaginary part or magnitude as a column of "
                "its own, or choose other columns."
            )
    return frame


def number_frame(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, which must hold real numbers, as floats."""
    frame = real_frame(table, names)
    for name, column in frame.items():
        if column.dtype.kind not in "biuf":
            words = [is_word(str(cell)) for cell in column]
            row = int(np.argmax(words))
            raise LocumError(
                f"{table.source}, line {table.lines[row]}, column {name!r}: {str(column.iloc[row])[:80]!r} "
                "is not a number. Correct the cell, or declare it a missing value with --missing."
            )
    return frame.astype(float)


def output_frame(table: Table, outputs: Sequence[str], failed_value: object) -> pd.DataFrame:
    """The outputs, with NaN in the runs that hold `failed_value` in every one."""
    y = number_frame(table, outputs)
    if failed_value is None:
        if shared := shared_value(y):
            notify(
                f"{shared[1]} of {len(y)} rows have the value {shared[0]:.15g} in every output. It is taken "
                f"for a result. If it marks a failed run, say so with --failed-value={shared[0]:.15g}."
            )
        return y
    if not isinstance(failed_value, int | float):
        raise LocumError(f"failed_value must be a number, not {failed_value!r}. Declare a word with missing.")
    failed = (y == failed_value).all(axis=1)
    notify(f"{failed.sum()} rows have {failed_value:.15g} in every output, and are taken for failed runs.")
    return y.mask(failed, axis=0)


def notify_of_near_twins(frame: pd.DataFrame) -> None:
    """Point out categories such as `steel` and `Steel.`, which are likelier a slip than two materials."""
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        seen: dict[str, str] = {}
        for category in map(str, column.dropna().unique()):
            twin = seen.setdefault(unicodedata.normalize("NFKC", category).casefold().rstrip("."), category)
            if twin != category:
                notify(f"Column {name!r} has both {twin!r} and {category!r}. They count as two categories.")


def shared_value(outputs: pd.DataFrame) -> tuple[float, int] | None:
    """A value that many rows hold in every output, as solvers mark failed runs, and the number of rows."""
    y = outputs.select_dtypes("number").to_numpy(dtype=float)
    y = y[np.isfinite(y).all(axis=1)]
    if y.size == 0:
        return None
    values, counts = np.unique(y[(y == y[:, :1]).all(axis=1), 0], return_counts=True)
    if counts.size == 0:
        return None
    value, count = values[counts.argmax()], int(counts.max())
    runner_up = np.sort(counts)[-2] if len(counts) > 1 else 1
    extreme = y.shape[1] > 1 or value in (y.min(), y.max())
    stands_out = count >= 3 * runner_up and len(np.unique(y[:, 0])) > 2
    return (float(value), count) if extreme and stands_out else None


def _why_no_input(table: Table, name: str, outputs: Sequence[str]) -> str:
    series = {match[1].lower() for output in outputs if (match := _SERIES_OF_RESULTS.fullmatch(output))}
    match = _SERIES_OF_RESULTS.fullmatch(name)
    if _RESULT.fullmatch(name) or (match and match[1].lower() in series):
        return "a result"
    if _RESULT_LABEL.fullmatch(table.labels.get(name, "")):
        return "a result"
    if _NUMBERING.fullmatch(name):
        return "a run number"
    values = table.values(name).dropna()
    if values.empty:
        return "empty"
    if values.dtype.kind in "iuf":
        return _why_no_numeric_input(name, values.to_numpy(dtype=float))
    if values.dtype.kind in "bc":
        return ""
    distinct = values.astype(str).unique()
    if len(distinct) == 1:
        return "constant text"
    labels = len(distinct) == len(values) or len(distinct) > max(10, len(values) / 2)
    return "labels" if labels or all(map(_DESIGN_POINT.fullmatch, distinct)) else ""


def _why_no_numeric_input(name: str, values: np.ndarray) -> str:
    if not np.array_equal(values, np.trunc(values)) or len(np.unique(values)) < len(values):
        return ""
    if _COUNTER.fullmatch(name) or re.fullmatch(r"column[12]", name):
        return "a run number"
    counts = len(values) >= 5 and values[0] in (0, 1) and np.all(np.diff(values) == 1)
    return "counts the rows" if counts else ""


def _other_results(table: Table, before: list[str], after: list[str]) -> list[str]:
    """The columns `after` an output that are results too, which as inputs would flatter a model: those that
    follow from the inputs `before` it, or all, if most do."""
    if not after:
        return []
    numbers = table.frame(before + after).select_dtypes(["integer", "floating"]).astype(float)
    numbers = numbers[:: 1 + len(numbers) // _JUDGED_ROWS[1]]
    numbers = numbers[np.isfinite(numbers).all(axis=1)]
    numbers = numbers.loc[:, numbers.nunique() > 1].rank(pct=True)
    x, y = (numbers[[name for name in names if name in numbers]] for names in (before, after))
    if x.empty or y.empty or len(x) < max(_JUDGED_ROWS[0], 2 * x.shape[1] + 2):
        return []
    following = y.columns[_unexplained(x.to_numpy(), y.to_numpy()) < _UNEXPLAINED].tolist()
    return y.columns.tolist() if 2 * len(following) > y.shape[1] else following


def _unexplained(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The share of each column's variance that a plane misses, or the two nearest other rows if less."""
    plane = np.column_stack([np.ones(len(x)), x])
    off_plane = ((y - plane @ np.linalg.lstsq(plane, y)[0]) ** 2).sum(axis=0) / (len(x) - plane.shape[1])
    distances = (x**2).sum(axis=1) - 2 * x @ x.T
    distances += 1e-12 * np.random.default_rng(0).random(distances.shape)  # ties are not settled by row order
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, 2)[:, :2]
    return np.minimum(off_plane, ((y - y[nearest].mean(axis=1)) ** 2).mean(axis=0)) / y.var(axis=0)
