"""The MATLAB target: one function, which Octave runs too."""

import re

import numpy as np

from locum.errors import LocumError
from locum.export.contents import Contents, category_numbers
from locum.export.names import identifier
from locum.export.program import Step, routines
from locum.export.text import BANNER, Tables, number_lines, render
from locum.files import starts_with

# The code of each operation, as in the Python target.
# The `locum_` functions treat NaN as NumPy does, and never give complex numbers.
_CODE = {
    "constant": "{table}",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} .* {1}",
    "divide": "{0} ./ {1}",
    "minimum": "locum_where({1} < {0} | isnan({1}), {1}, {0})",
    "maximum": "locum_where({1} > {0} | isnan({1}), {1}, {0})",
    **{op: f"{op}({{0}})" for op in ("exp", "sin", "tanh")},
    **{op: f"{op}(locum_positive({{0}}))" for op in ("log", "sqrt")},
    "less_equal": "double({0} <= {1})",
    "isnan": "double(isnan({0}))",
    "where": "locum_where({0} ~= 0, {1}, {2})",
    "matmul": "{0} * {table}",
    "columns": "{0}(:, {table} + 1)",
    "concatenate": "[{all}]",
    "row_sum": "sum({0}, 2)",
    "row_argmax": "locum_argmax({0})",
    "lookup": "reshape({table}({0} + 1), size({0}))",
    "pick": "{0}((1:size({0}, 1))' + size({0}, 1) * {1})",
}
_RESERVED = """break case catch classdef continue do else elseif end for function global if otherwise parfor
    persistent return spmd switch try until while unwind_protect end_try_catch end_unwind_protect endclassdef endfor
    endfunction endif endparfor endswitch endwhile nargin nargout true false Inf NaN T about"""

is_export = starts_with(rf"function [^\n]*\n% {BANNER} ".encode())


def files(contents: Contents) -> dict[str, bytes]:
    tables = Tables()
    functions = routines(contents, tables, _spell)
    numbers = [" ".join(map(_literal, category_numbers(each))) for each in contents.inputs]
    code = render("model.m", contents=contents, routines=functions, numbers=numbers, tables=map(_table, tables.arrays))
    _check_name(contents.stem, code)
    return {".m": code.encode()}


def _check_name(name: str, code: str) -> None:
    """MATLAB calls a function by its file's name, so that name has to work as it stands."""
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", name):
        hint = f"model_{identifier(name)}"[:63].rstrip("_")
        raise LocumError(
            f"MATLAB cannot call a file named {name!r}. Start with a letter, and use letters, digits and "
            f"underscores, as in {hint}.m."
        )
    calls = re.search(rf"^ .*(\b{name}\(|@{name}\b)", re.sub("'[^'\n]*'", "", code), re.MULTILINE)
    if calls or name in _RESERVED.split():
        raise LocumError(f"{name}.m would hide a name that MATLAB or the model needs. Use {name}_model.m.")


def _spell(step: Step, args: list[str]) -> str:
    return _CODE[step.op].format(*args, all=", ".join(args), table=f"T{{{(step.table or 0) + 1}}}")


def _literal(value: float) -> str:
    return repr(value).replace("inf", "Inf").replace("nan", "NaN")


def _table(array: np.ndarray) -> tuple[tuple[int, ...], list[str]]:
    matrix = np.atleast_2d(array)
    return matrix.shape, number_lines(matrix.T, " ", _literal)
