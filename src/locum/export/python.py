"""The Python target: one module that needs only NumPy."""

import numpy as np

from locum.export.contents import Contents, category_numbers
from locum.export.program import Step, routines
from locum.export.text import BANNER, Tables, number_lines, render
from locum.files import starts_with

# The code of each operation. `{0}`, `{1}`… are its arguments, `{all}` lists them, and `{table}` is its array.
_CODE = {
    "constant": "{table}",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    **{op: f"np.{op}({{all}})" for op in ("minimum", "maximum", "exp", "log", "sqrt", "sin", "tanh")},
    "less_equal": "({0} <= {1}) * 1.0",
    "isnan": "np.isnan({0}) * 1.0",
    "where": "np.where({0} != 0, {1}, {2})",
    "matmul": "{0} @ {table}",
    "columns": "{0}[:, {table}]",
    "concatenate": "np.hstack([{all}])",
    "row_sum": "{0}.sum(axis=1, keepdims=True)",
    "row_argmax": "{0}.argmax(axis=1)[:, None] * 1.0",
    "lookup": "{table}[{0}.astype(int)]",
    "pick": "np.take_along_axis({0}, {1}.astype(int), axis=1)",
}

is_export = starts_with(f'"""{BANNER} '.encode())


def files(contents: Contents) -> dict[str, bytes]:
    tables = Tables()
    functions = routines(contents, tables, _spell)
    arrays = [(array.shape, array.dtype.kind, number_lines(array, " ")) for array in tables.arrays]
    numbers = [[n if np.isfinite(n) else None for n in category_numbers(each)] for each in contents.inputs]
    return {".py": render("model.py", contents=contents, routines=functions, tables=arrays, numbers=numbers).encode()}


def _spell(step: Step, args: list[str]) -> str:
    return _CODE[step.op].format(*args, all=", ".join(args), table=f"_T[{step.table}]")
