"""Forward-mode differentiation of array expressions. The derivative is another expression."""

from collections.abc import Callable

import numpy as np

from locum.forms.expression import Expr, Operand, apply, concatenate, filled, in_order

# For each elementwise operation: what argument k, whose tangent is d, adds to the tangent of the node.
_CONTRIBUTIONS: dict[str, Callable[[Expr, int, Expr], Expr]] = {
    "add": lambda node, k, d: d,
    "subtract": lambda node, k, d: -d if k else d,
    "multiply": lambda node, k, d: d * node.args[1 - k],
    "divide": lambda node, k, d: (-d * node if k else d) / node.args[1],
    "exp": lambda node, k, d: d * node,
    "log": lambda node, k, d: d / node.args[0],
    "sqrt": lambda node, k, d: apply("where", node <= 0.0, 0.0, d / (node * 2.0)),  # zero at zero, as in the loops
    "sin": lambda node, k, d: d * apply("sin", node.args[0] + np.pi / 2),
    "tanh": lambda node, k, d: d * (1.0 - node * node),
}
_LINEAR = {"matmul", "columns", "row_sum", "pick"}
_PIECEWISE_CONSTANT = {"constant", "less_equal", "isnan", "row_argmax", "lookup"}


def tangent(result: Expr, x: Expr, dx: Expr) -> Expr:
    """The derivative of `result` as each row of `x` moves along its row of `dx`."""
    tangents: dict[Expr, Expr | None] = {x: dx}  # None stands for zero
    for node in in_order([result]):
        if node not in tangents:
            given = [tangents[arg] for arg in node.args]
            is_zero = node.op in _PIECEWISE_CONSTANT or not any(given)
            tangents[node] = None if is_zero else _rule(node, given, dx)
    return _broadcast(tangents[result], result.width, dx)


def _rule(node: Expr, given: list[Expr | None], dx: Expr) -> Expr | None:
    if node.op in _CONTRIBUTIONS:
        first, *others = (_CONTRIBUTIONS[node.op](node, k, d) for k, d in enumerate(given) if d)
        return sum(others, first)
    if node.op == "concatenate":
        return concatenate([_broadcast(d, arg.width, dx) for arg, d in zip(node.args, given, strict=True)])
    if node.op in _LINEAR:
        whole = _broadcast(given[0], node.args[0].width, dx)
        return Expr(node.op, node.width, (whole, *node.args[1:]), node.data) if given[0] else None
    a, b = node.args[-2:]
    da, db = (d or 0.0 for d in given[-2:])
    if node.op == "where":
        return _where(node.args[0], da, db)
    # On a tie, a clamped value keeps its slope, and min(t, −t) is the negative of max(t, −t).
    if node.op == "maximum":
        return _where(b <= a, da, db) if given[0] else _where(a <= b, db, da)
    assert node.op == "minimum", f"no tangent rule for {node.op}"
    return _where(b <= a, db, da) if given[1] else _where(a <= b, da, db)


def _where(condition: Expr, a: Operand, b: Operand) -> Expr | None:
    return apply("where", condition, a, b) if isinstance(a, Expr) or isinstance(b, Expr) else None


def _broadcast(d: Expr | None, width: int, dx: Expr) -> Expr:
    if d is None:
        return filled(dx, np.zeros(width))
    return d if d.width == width else d + np.zeros(width)
