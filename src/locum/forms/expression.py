"""Array expressions: the description of a form from which ONNX, NumPy, MATLAB and spreadsheets are printed.

Every value is a table of floats with a row for each query point. A constant is one row, and a table of one
column is broadcast to any width. Conditions and positions are floats too: 0 or 1, and whole numbers from 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.numerics.arrays import Matrix

type Operand = "Expr | np.ndarray | float"

# The whole set of operations, defined by what NumPy does. `data` is the node's fixed array.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "constant": lambda data: data,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "tanh": np.tanh,
    "less_equal": lambda a, b: (a <= b) * 1.0,
    "isnan": lambda a: np.isnan(a) * 1.0,
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
    "matmul": lambda a, data: a @ data,
    "columns": lambda a, data: a[:, data],
    "concatenate": lambda *parts: np.hstack(parts),
    "row_sum": lambda a: a.sum(axis=1, keepdims=True),
    "row_argmax": lambda a: a.argmax(axis=1, keepdims=True) * 1.0,
    "lookup": lambda position, data: data[position.astype(int)],
    "pick": lambda a, position: np.take_along_axis(a, position.astype(int), axis=1),
}


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """One node: `op` applied to `args` (and `data`), giving `width` columns."""

    op: str
    width: int
    args: tuple[Expr, ...] = ()
    data: np.ndarray | None = None

    __array_ufunc__ = None  # so that `array * expr` comes here

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("divide", other, self)

    def __neg__(self) -> Expr:
        return self * -1.0

    def __le__(self, other: Any) -> Expr:
        return apply("less_equal", self, other)

    def __ge__(self, other: Any) -> Expr:
        return apply("less_equal", other, self)

    def __matmul__(self, matrix: Matrix) -> Expr:
        return Expr("matmul", matrix.shape[1], (self,), np.asarray(matrix, float))

    __radd__ = __add__
    __rmul__ = __mul__

    def columns(self, which: Sequence[int] | np.ndarray) -> Expr:
        chosen = np.asarray(which, np.int64)
        if np.array_equal(chosen, np.arange(self.width)):
            return self
        return Expr("columns", len(chosen), (self,), chosen)

    def row_sum(self) -> Expr:
        return Expr("row_sum", 1, (self,))

    def row_argmax(self) -> Expr:
        """The position of each row's first greatest entry."""
        return Expr("row_argmax", 1, (self,))

    def pick(self, position: Expr) -> Expr:
        """For each row, its own entries at that row's positions."""
        return Expr("pick", position.width, (self, position))


def variable(width: int) -> Expr:
    """The query points, at the root of every expression."""
    return Expr("input", width)


def constant(value: Operand) -> Expr:
    if isinstance(value, Expr):
        return value
    row = np.asarray(value, float).reshape(1, -1)
    return Expr("constant", row.shape[1], (), row)


def apply(op: str, *operands: Operand) -> Expr:
    """An operation that acts entry by entry. One operand at least must depend on the query."""
    args = tuple(map(constant, operands))
    return Expr(op, max(arg.width for arg in args), args)


def concatenate(parts: Sequence[Expr]) -> Expr:
    """The parts' columns side by side. Every part must depend on the query; `filled` makes a constant do so."""
    if len(parts) == 1:
        return parts[0]
    return Expr("concatenate", sum(part.width for part in parts), tuple(parts))


def filled(like: Expr, row: np.ndarray | float) -> Expr:
    """The same `row` for every query point, whatever the query holds."""
    return apply("isnan", like.columns([0])) * 0.0 + row


def lookup(table: np.ndarray, position: Expr) -> Expr:
    """Entries of a fixed flat table. Positions must be valid for any query, NaN included."""
    return Expr("lookup", position.width, (position,), np.asarray(table, float).ravel())


def in_order(results: Sequence[Expr]) -> list[Expr]:
    """Every node under `results`, once, each after those it uses."""
    ordered: dict[Expr, None] = {}
    pending = [(result, False) for result in reversed(results)]
    while pending:
        node, ready = pending.pop()
        if ready:
            ordered[node] = None
        elif node not in ordered:
            pending += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(ordered)


def evaluate(result: Expr, x: Matrix) -> Matrix:
    """Run an expression on NumPy."""
    values: dict[Expr, Matrix] = {}
    with np.errstate(all="ignore"):  # `where` computes both of its branches
        for node in in_order([result]):
            operands = [values[arg] for arg in node.args] + ([] if node.data is None else [node.data])
            values[node] = x if node.op == "input" else OPERATIONS[node.op](*operands)
    return values[result]
