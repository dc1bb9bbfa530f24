"""An array expression as a list of steps, which ONNX, NumPy, MATLAB and spreadsheets print in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.export.contents import Contents, Quantity
from locum.export.tangents import tangent
from locum.export.text import Tables
from locum.forms.expression import Expr, apply, in_order, variable

_BLOCK_NUMBERS = 2**16  # in the widest table of a block of rows


@dataclass(frozen=True)
class Step:
    """`op` on the results of the earlier steps `args`, and on the array numbered `table`."""

    op: str
    width: int
    args: tuple[int, ...]
    table: int | None


@dataclass(frozen=True)
class Program:
    """Steps in the order of evaluation, starting with the inputs. Common subexpressions are computed once."""

    steps: list[Step]
    results: list[int]

    @staticmethod
    def of(inputs: Sequence[Expr], results: Sequence[Expr], tables: Tables) -> Program:
        steps = [Step("input", node.width, (), None) for node in inputs]
        places = {node: k for k, node in enumerate(inputs)}
        known: dict[Step, int] = {}
        for node in in_order(results):
            if node not in places:
                table = None if node.data is None else tables.number(node.data)
                step = Step(node.op, node.width, tuple(places[arg] for arg in node.args), table)
                places[node] = known.setdefault(step, len(steps))
                if places[node] == len(steps):
                    steps.append(step)
        return Program(steps, [places[node] for node in results])

    @property
    def block_rows(self) -> int:
        """How many rows to take at once, so that any number of them needs bounded memory."""
        return max(_BLOCK_NUMBERS // max(step.width for step in self.steps), 16)

    def assignments(
        self, inputs: Sequence[str], spell: Callable[[Step, list[str]], str]
    ) -> tuple[list[tuple[str, str]], list[str]]:
        """The steps as (variable, expression) pairs of a script, and the variables that hold the results.

        A variable is reused once its value is no longer needed, which frees that memory. Constants get none.
        """
        last_use = {arg: k for k, step in enumerate(self.steps) for arg in step.args}
        last_use |= dict.fromkeys(self.results, len(self.steps))
        names, lines = list(inputs), []
        live: dict[int, str] = {}
        free: list[str] = []
        for k, step in self.computed():
            text = spell(step, [names[arg] for arg in step.args])
            free += [live.pop(arg) for arg in dict.fromkeys(step.args) if arg in live and last_use[arg] == k]
            if step.op != "constant":
                live[k] = free.pop() if free else f"v{len(live)}"
                lines.append((live[k], text))
            names.append(live.get(k, text))
        return lines, [names[k] for k in self.results]

    def computed(self) -> Iterator[tuple[int, Step]]:
        return ((k, step) for k, step in enumerate(self.steps) if step.op != "input")


@dataclass(frozen=True)
class Routine:
    """A function of a Python or MATLAB export: a quantity's values at `x`, or their derivative along `dx`."""

    name: str
    inputs: list[str]
    lines: list[tuple[str, str]]
    result: str
    block_rows: int


def routines(contents: Contents, tables: Tables, spell: Callable[[Step, list[str]], str]) -> dict[str, Any]:
    """For each quantity's name, the routines `values` and, where it has them, `slopes`."""
    return {quantity.name: dict(_routines(contents, quantity, tables, spell)) for quantity in contents.quantities}


def _routines(
    contents: Contents, quantity: Quantity, tables: Tables, spell: Callable[[Step, list[str]], str]
) -> Iterator[tuple[str, Routine]]:
    x, dx = variable(len(contents.inputs)), variable(len(contents.inputs))
    plain = quantity.form.express(x)
    (values,) = contents.nan_where_invalid(x, [plain])
    programs = {"values": (["x"], Program.of([x], [values], tables))}
    if quantity.differentiable:
        slopes = apply("where", apply("isnan", values), np.nan, tangent(plain, x, dx))
        programs["slopes"] = ["x", "dx"], Program.of([x, dx], [slopes], tables)
    for kind, (inputs, program) in programs.items():
        lines, (result,) = program.assignments(inputs, spell)
        yield kind, Routine(f"{quantity.name}_{kind}", inputs, lines, result, program.block_rows)
