"""Prints a tree of forms as C, with one function for each form, and counts the working memory that it needs.

Each such function, a `Part`, has the signature `(n, t, x, dx, y, dy, work)`, and does what `Form.push` does for
n rows and t tangents. It takes the memory that it needs from the front of `work`, and passes on the rest.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.export.c_loops import Function, literal, translated
from locum.export.text import Tables, render
from locum.forms import Chain, Derived, Form, Primitive, Stack
from locum.forms.expression import Expr, variable

_ALIGNMENT = 8  # doubles in a cache line
_LEAST_COLUMNS = 6  # with fewer, `matrix_product` would leave most of a vector register empty
_SIGNATURE = "integer n, integer t, const double *x, const double *dx, double *y, double *dy, double *work"


def padded(count: int) -> int:
    """`count` rounded up to whole cache lines, as the C function `take` does."""
    return -(-count // _ALIGNMENT) * _ALIGNMENT


@dataclass(frozen=True)
class Part:
    """The C function of one form. `work(n, t)` is the number of doubles that a call needs."""

    name: str
    work: Callable[[int, int], int]


class Parts:
    """Collects the C for forms that are called with at most `rows` rows. What is shared is written once."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.tables = Tables()
        self.functions: dict[Any, Function] = {}
        self.loops: set[str] = set()
        self._multiplies = False
        self._by_body: dict[str, Part] = {}
        self._by_form: dict[Form, Part] = {}

    def of(self, form: Form) -> Part:
        if form not in self._by_form:
            self._by_form[form] = self._build(form)
        return self._by_form[form]

    def sources(self) -> list[str]:
        """The loops and their helpers, then the parts, each after what it calls."""
        loops = [
            each.source("LOOP", "*RESTRICT ") if each.name in self.loops else each.source("HELPER")
            for each in self.functions.values()
        ]
        parts = [f"static void {part.name}({_SIGNATURE})\n{{\n{body}\n}}" for body, part in self._by_body.items()]
        return [render("matrix_product.c").rstrip()] * self._multiplies + loops + parts

    def _build(self, form: Form) -> Part:
        if isinstance(form, Derived):
            return self.of(form.lowered)
        if isinstance(form, Chain):
            return self._chain(form)
        if isinstance(form, Stack):
            return self._stack(form)
        if isinstance(form, Primitive):
            return self.of(form.route) if form.route else self._matrix_product(form) or self._primitive(form)
        raise LocumError(f"C cannot hold the form {type(form).__name__}, which has no loop. Export to .py.")

    def _add(self, form: Form, lines: list[str], work: Callable[[int, int], int]) -> Part:
        lines = [f"/* {type(form).__name__}: {form.n_in} to {form.n_out} */", *lines]
        indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8, "break_on_hyphens": False}
        body = "\n".join(textwrap.fill(line, 110, **indents) for line in lines)  # type: ignore[arg-type]
        return self._by_body.setdefault(body, Part(f"part{len(self._by_body)}", work))

    def _with_buffers(self, form: Form, parts: list[Part], widths: list[int], calls: list[str]) -> Part:
        """A part that holds values `v0`, `v1`… and tangents `d0`, `d1`… of the given widths."""
        buffers = [
            f"double *v{k} = take(&work, n * {width}), *d{k} = take(&work, n * {width} * t);"
            for k, width in enumerate(widths)
        ]

        def work(n: int, t: int) -> int:
            return sum(padded(n * w) + padded(n * w * t) for w in widths) + max(p.work(n, t) for p in parts)

        return self._add(form, buffers + calls, work)

    def _chain(self, form: Chain) -> Part:
        parts = [self.of(link) for link in form.links]
        between = [link.n_out for link in form.links[:-1]]
        places = ["x, dx", *(f"v{k % 2}, d{k % 2}" for k in range(len(between))), "y, dy"]
        calls = [f"{part.name}(n, t, {places[k]}, {places[k + 1]}, work);" for k, part in enumerate(parts)]
        return self._with_buffers(form, parts, [max(between[k::2]) for k in range(min(len(between), 2))], calls)

    def _stack(self, form: Stack) -> Part:
        parts = [self.of(member) for member in form.members]
        calls, first = [], 0
        for member, part in zip(form.members, parts, strict=True):
            calls.append(f"{part.name}(n, t, x, dx, v0, d0, work);")
            calls.append(f"place(n, t, {member.n_out}, v0, d0, {first}, {form.n_out}, y, dy);")
            first += member.n_out
        return self._with_buffers(form, parts, [max(member.n_out for member in form.members)], calls)

    def _matrix_product(self, form: Primitive) -> Part | None:
        """A call of the blocked matrix product, if the form's expression is just `x @ matrix + row`."""
        match form.express(variable(form.n_in)) if form.n_out >= _LEAST_COLUMNS else None:
            case Expr("add", _, (Expr("matmul", _, (Expr("input"),), matrix), Expr("constant", _, _, row))):
                table = np.zeros((form.n_in + 1, padded(form.n_out)))
                table[:-1, : form.n_out], table[-1:, : form.n_out] = matrix, row
                tables = f"{self._as_c(table[:-1])}, {self._as_c(table[-1])}"
                call = f"matrix_product(n, t, {form.n_in}, {form.n_out}, x, dx, y, dy, {tables});"
                self._multiplies = True
                return self._add(form, ["(void)work;", call], lambda n, t: 0)
        return None

    def _primitive(self, form: Primitive) -> Part:
        loop = translated(type(form).loop, self.functions)
        self.loops.add(loop.name)
        arguments: list[tuple[Any, tuple[Any, ...]]] = [
            ("x", ("n", form.n_in)),
            ("dx", ("n", form.n_in, "t")),
            ("y", ("n", form.n_out)),
            ("dy", ("n", form.n_out, "t")),
            *((each, np.shape(each)) for each in form.arguments),
        ]
        lines = []
        single, block = form.scratch(1), form.scratch(self.rows)
        for k, shapes in enumerate(zip(single, block, strict=True)):
            sizes = tuple(a if a == b else f"(n == 1 ? {a} : {b})" for a, b in zip(*shapes, strict=True))
            lines.append(f"double *s{k} = take(&work, {' * '.join(map(str, sizes))});")
            arguments.append((f"s{k}", sizes))
        passed = [
            self._as_c(arguments[each.position][0])
            if each.axis is None
            else str(arguments[each.position][1][each.axis])
            for each in loop.parameters
        ]
        unused = [name for name in ("x", "dx", "work", *(f"s{k}" for k in range(len(single)))) if name not in passed]
        lines += [" ".join(f"(void){name};" for name in unused), f"fill(dy, n * {form.n_out} * t, 0.0);"]
        lines.append(f"{loop.name}({', '.join(passed)});")
        return self._add(form, lines, lambda n, t: sum(padded(prod(s)) for s in (single if n == 1 else block)))

    def _as_c(self, argument: Any) -> str:
        if isinstance(argument, str):
            return argument
        if isinstance(argument, np.ndarray):
            return f"table{self.tables.number(argument.ravel())}"
        return literal(float(argument)) if isinstance(argument, float) else str(int(argument))
