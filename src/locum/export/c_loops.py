"""Translates a form's loop to a C99 function. docs/forms.md lists the Python that a loop may use.

An array becomes a pointer and the lengths of its axes: `centres`, `centres_n0`, `centres_n1`. A function
takes only the parameters that it uses.
"""

import ast
import builtins
import inspect
import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NoReturn

from numba.extending import is_jitted

from locum.errors import LocumError
from locum.export.names import distinct, identifier
from locum.numerics import jit
from locum.numerics.arrays import AXES

INT, FLOAT = "integer", "double"

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/", ast.Mod: "%"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_LIBM = """acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh erf erfc exp exp2 expm1 fabs
    hypot lgamma log log10 log1p log2 pow sin sinh sqrt tan tanh"""
# For each built-in function, its C on floats and the kind of the result. Templates define the rest.
_FUNCTIONS: dict[Any, tuple[str, str]] = {
    **{getattr(math, name): (f"{name}({{}})", FLOAT) for name in _LIBM.split()},
    math.isnan: ("(isnan({}) != 0)", INT),
    math.isinf: ("(isinf({}) != 0)", INT),
    math.isfinite: ("(isfinite({}) != 0)", INT),
    math.floor: ("((integer)floor({}))", INT),
    math.ceil: ("((integer)ceil({}))", INT),
    jit.exp: ("clamped_exp({})", FLOAT),
    int: ("((integer)({}))", INT),
    float: ("((double)({}))", FLOAT),
    abs: ("fabs({})", FLOAT),
}
# Keywords of C and C++ that Python allows as names, macros of common compilers, and the templates' own names.
_RESERVED = """auto bool case catch char const default delete do double enum explicit export extern float friend goto
    inline int long namespace new operator private public register restrict short signed sizeof static struct switch
    template this throw typedef union unsigned using virtual void volatile
    far linux near small unix
    integer lane_sums lane_start table_integer"""
_UNUSABLE = {*_RESERVED.split(), *_LIBM.split(), "floor", "ceil", "squared"}


@dataclass(frozen=True)
class Parameter:
    """The Python function's parameter number `position`, or the length of its `axis`."""

    position: int
    axis: int | None
    declaration: str


@dataclass(frozen=True)
class Function:
    """A translated function. `written` holds the positions of the arrays that it writes to."""

    name: str
    parameters: tuple[Parameter, ...]
    written: frozenset[int]
    returns: str
    body: str

    def source(self, qualifier: str, pointer: str = "*") -> str:
        listed = ", ".join(each.declaration.replace("*", pointer) for each in self.parameters) or "void"
        head = f"{qualifier} {self.returns} {self.name}({listed})"
        return "\n".join([*textwrap.wrap(head, 110, subsequent_indent=" " * 8), "{", self.body, "}"])


def literal(value: float) -> str:
    """A number as C reads it back exactly."""
    return repr(value).replace("inf", "INFINITY").replace("nan", "NAN")


def translated(function: Callable[..., Any], done: dict[Any, Function]) -> Function:
    """A compiled function in C. It is added to `done`, after the functions that it calls."""
    if function not in done:
        done[function] = _Printer(inspect.unwrap(function), done).function()
    return done[function]


class _Printer:
    """Walks one function's syntax tree, and tracks which names hold integers and which floats."""

    def __init__(self, python: Callable[..., Any], done: dict[Any, Function]) -> None:
        self.python, self.done = python, done
        self.tree = _definition(python)
        self.annotations = {a.arg: ast.unparse(a.annotation or a) for a in self.tree.args.args}
        self.arrays = {name: kind for name, kind in self.annotations.items() if kind in AXES}
        self.kinds = {a.arg: self.kind(a.annotation or a) for a in self.tree.args.args if a.arg not in self.arrays}
        self.locals: dict[str, str] = {}
        self.counters: list[str] = []
        self.used: set[tuple[str, int | None]] = set()
        self.written: set[str] = set()

    def refuse(self, node: Any, why: str = "is not in the Python that loops may use") -> NoReturn:
        line = self.python.__code__.co_firstlineno + node.lineno - 1
        raise LocumError(
            f"The loop {self.python.__name__} cannot be written as C: `{ast.unparse(node).splitlines()[0]}` "
            f"(line {line} of {self.python.__module__}) {why}. See docs/forms.md."
        )

    def kind(self, annotation: ast.AST) -> str:
        kinds = {"int": INT, "bool": INT, "float": FLOAT, "None": "void"}
        return kinds.get(ast.unparse(annotation)) or self.refuse(annotation, "needs a known annotation")

    def function(self) -> Function:
        body = self.block(self.tree.body)
        declared = [f"    {kind} {_name(name)} = 0;" for name, kind in self.locals.items()]
        declared += [f"    (void){_name(name)};" for name in self.locals if (name, None) not in self.used]
        parameters = []
        for position, name in enumerate(self.annotations):
            for axis in (None, *range(AXES.get(self.annotations[name], 0))):
                if (name, axis) in self.used or (axis is None and name in self.written):
                    parameters.append(Parameter(position, axis, self.declaration(name, axis)))
        name = identifier(f"{self.python.__module__.rpartition('.')[2]}_{self.python.__name__}")
        return Function(
            distinct([*(each.name for each in self.done.values()), name])[-1],
            tuple(parameters),
            frozenset(k for k, name in enumerate(self.annotations) if name in self.written),
            self.kind(self.tree.returns) if self.tree.returns else "void",
            "\n".join(declared + body),
        )

    def declaration(self, name: str, axis: int | None) -> str:
        if axis is not None:
            return f"{INT} {name}_n{axis}"
        if name not in self.arrays:
            return f"{self.kind(ast.Name(self.annotations[name]))} {_name(name)}"
        element = "table_integer" if self.arrays[name].startswith("Int") else FLOAT
        return f"{'const ' * (name not in self.written)}{element} *{_name(name)}"

    def block(self, statements: list[ast.stmt]) -> list[str]:
        return [f"    {line}" for statement in statements for line in self.statement(statement)]

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Expr(ast.Constant(str())) | ast.Pass():
                return []
            case ast.Expr(ast.Call() as call):
                return [f"{self.text(call)};"]
            case ast.Assign([target], value):
                text, kind = self.expression(value)
                return [f"{self.target(target, kind)} = {text};"]
            case ast.AugAssign(target, ast.Add() | ast.Sub() | ast.Mult() as op, value):
                text, kind = self.expression(value)
                self.expression(target)
                return [f"{self.target(target, kind)} {_ARITHMETIC[type(op)]}= {text};"]
            case ast.AugAssign(target, op, value):
                changed = ast.copy_location(ast.BinOp(target, op, value), node)
                return self.statement(ast.Assign([target], changed))
            case ast.If(test, body, orelse):
                lines = [f"if ({self.text(test)}) {{", *self.block(body)]
                if len(orelse) == 1 and isinstance(orelse[0], ast.If):
                    first, *rest = self.statement(orelse[0])
                    return [*lines, f"}} else {first}", *rest]
                return [*lines, *(["} else {", *self.block(orelse)] if orelse else []), "}"]
            case ast.While(test, body, []):
                return [f"while ({self.text(test)}) {{", *self.block(body), "}"]
            case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), limits, []), _, []):
                return self.for_loop(node, counter, limits)
            case ast.Return(value):
                return [f"return {self.text(value)};" if value else "return;"]
            case ast.Continue() | ast.Break():
                return [f"{ast.unparse(node)};"]
        self.refuse(node)

    def for_loop(self, node: ast.For, counter: str, limits: list[ast.expr]) -> list[str]:
        texts = [self.text(limit) for limit in limits]
        start, stop, step = ["0", *texts, "1"] if len(texts) == 1 else [*texts, "1"][:3]
        self.target(ast.copy_location(ast.Name(counter), node), INT, declare=False)
        i = _name(counter)
        if _mentions(node.iter, counter):
            self.refuse(node, "uses its own counter in its range")
        self.counters.append(counter)
        body = self.block(node.body)
        match node.body:
            case [ast.AugAssign(ast.Name(total), ast.Add() | ast.Sub() as op, term)] if (
                step == "1" and self.kinds[total] == FLOAT and not _mentions(term, total)
            ):
                sign = _ARITHMETIC[type(op)]
                lines = [f"ADD_UP({_name(total)}, {sign}=, {i}, {start}, {stop}, {self.text(term)});"]
            case _:
                up, down = f"{i} < {i}_end", f"{i} > {i}_end"
                going = up if step.isdecimal() else f"({step}) > 0 ? {up} : {down}"
                lines = [f"for ({INT} {i} = {start}, {i}_end = {stop}; {going}; {i} += {step}) {{", *body, "}"]
        del self.kinds[self.counters.pop()]  # Python would keep its last value, and C does not
        return lines

    def target(self, node: ast.expr, kind: str, declare: bool = True) -> str:
        if isinstance(node, ast.Subscript):
            self.written.add(ast.unparse(node.value))
            return self.text(node)
        if not isinstance(node, ast.Name) or node.id in self.arrays or node.id in self.counters:
            self.refuse(node, "cannot be assigned to")
        if declare and node.id not in self.annotations:
            self.locals.setdefault(node.id, kind)
        known = self.kinds.setdefault(node.id, self.locals.get(node.id, kind))
        if (known, kind) == (INT, FLOAT) or (known == FLOAT and not declare):
            self.refuse(node, "holds both integers and floats")
        if node.id in self.annotations:
            self.used.add((node.id, None))
        return _name(node.id)

    def text(self, node: ast.expr) -> str:
        return self.expression(node)[0]

    def operand(self, node: ast.expr) -> tuple[str, str]:
        text, kind = self.expression(node)
        simple = isinstance(node, ast.Name | ast.Constant | ast.Subscript | ast.Call | ast.Attribute)
        return text if simple and not text.startswith("-") else f"({text})", kind

    def expression(self, node: ast.expr) -> tuple[str, str]:
        """C text, and whether it is an integer or a float."""
        match node:
            case ast.Name(name) if name in self.kinds:
                self.used |= set() if name in self.counters else {(name, None)}
                return _name(name), self.kinds[name]
            case ast.Constant() | ast.Name() | ast.Attribute() if isinstance(value := self.value(node), Real):
                return (str(int(value)), INT) if isinstance(value, Integral) else (literal(float(value)), FLOAT)
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int(axis))):
                return self.array_part(node, name, axis), INT
            case ast.Subscript(ast.Name(name), index):
                return self.entry(node, name, index.elts if isinstance(index, ast.Tuple) else [index])
            case ast.UnaryOp(ast.USub() | ast.Not() as op, value):
                text, kind = self.operand(value)
                return (f"-{text}", kind) if isinstance(op, ast.USub) else (f"!{text}", INT)
            case ast.BinOp(left, ast.Pow(), ast.Constant(2)):
                text, kind = self.operand(left)
                return f"squared({text})" if kind == FLOAT else f"{text} * {text}", kind
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                (a, b), kind = _joined([self.operand(left), self.operand(right)])
                if isinstance(op, ast.Div) and kind == INT:
                    return f"(double){a} / (double){b}", FLOAT
                if kind == INT or not isinstance(op, ast.FloorDiv | ast.Mod):
                    return f"{a} {_ARITHMETIC[type(op)]} {b}", kind
            case ast.BoolOp(op, values):
                joint = " && " if isinstance(op, ast.And) else " || "
                return joint.join(self.operand(value)[0] for value in values), INT
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self.operand(side)[0] for side in (left, *others)]
                tests = (f"{sides[k]} {_COMPARISONS[type(op)]} {sides[k + 1]}" for k, op in enumerate(ops))
                return " && ".join(tests), INT
            case ast.IfExp(test, body, orelse):
                (a, b), kind = _joined([self.operand(body), self.operand(orelse)])
                return f"{self.operand(test)[0]} ? {a} : {b}", kind
            case ast.Call(callee, arguments, []):
                return self.call(node, self.value(callee), arguments)
        self.refuse(node)

    def value(self, node: ast.expr) -> Any:
        """What a literal, or a name of the loop's module, stands for."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name not in self.python.__code__.co_varnames:
                return (vars(builtins) | self.python.__globals__).get(name)
            case ast.Attribute(owner, name) if inspect.ismodule(module := self.value(owner)):
                return vars(module).get(name)
        return None

    def array_part(self, node: ast.expr, array: str, axis: int | None) -> str:
        """The C name of an array's pointer, or of the length of its `axis`."""
        if array not in self.arrays or (axis or 0) >= AXES[self.arrays[array]]:
            self.refuse(node, "needs an array parameter")
        self.used.add((array, axis))
        return _name(array) if axis is None else f"{array}_n{axis}"

    def entry(self, node: ast.expr, array: str, indices: list[ast.expr]) -> tuple[str, str]:
        pointer = self.array_part(node, array, None)
        places, kind = _joined([self.operand(index) for index in indices])
        if kind != INT or len(places) != AXES[self.arrays[array]] or any(p[:2] == "(-" for p in places):
            self.refuse(node, "needs an integer from 0 up on every axis")
        place = places[0]
        for axis, index in enumerate(places[1:], 1):
            place = f"{place if axis == 1 else f'({place})'} * {self.array_part(node, array, axis)} + {index}"
        if self.arrays[array].startswith("Int"):
            return f"((integer){pointer}[{place}])", INT
        return f"{pointer}[{place}]", FLOAT

    def call(self, node: ast.expr, callee: Any, arguments: list[ast.expr]) -> tuple[str, str]:
        if callee in _FUNCTIONS or callee in (min, max):
            texts, kind = _joined([self.expression(argument) for argument in arguments])
            if callee in (min, max):
                text = texts[0]
                for other in texts[1:]:
                    text = f"{callee.__name__}_{kind}({text}, {other})"
                return text, kind
            if kind == INT and callee in (abs, int):
                return f"{'abs_integer' * (callee is abs)}({texts[0]})", INT
            if len(texts) != 1 + (callee in (math.atan2, math.copysign, math.hypot, math.pow)):
                self.refuse(node)
            pattern, kind = _FUNCTIONS[callee]
            return pattern.format(", ".join(texts)), kind
        if not is_jitted(callee) or len(arguments) != len(inspect.signature(callee).parameters):
            self.refuse(node)
        function = translated(callee, self.done)
        self.written |= {ast.unparse(arguments[position]) for position in function.written}
        passed = [
            self.array_part(node, ast.unparse(arguments[each.position]), each.axis)
            if each.axis is not None or "*" in each.declaration
            else self.text(arguments[each.position])
            for each in function.parameters
        ]
        return f"{function.name}({', '.join(passed)})", function.returns


def _definition(python: Callable[..., Any]) -> ast.FunctionDef:
    try:
        source = inspect.getsource(python)
    except OSError:
        raise LocumError(f"The C export needs the source of {python.__name__}. Define it in a file.") from None
    match ast.parse(textwrap.dedent(source)).body:
        case [ast.FunctionDef(python.__name__) as definition]:
            return definition
    raise LocumError(f"{python.__module__} has changed on disk since it was imported. Restart Python.")


def _name(name: str) -> str:
    return f"{name}_" if name in _UNUSABLE else name


def _mentions(node: ast.AST, name: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))


def _joined(operands: list[tuple[str, str]]) -> tuple[list[str], str]:
    return [text for text, _ in operands], FLOAT if any(kind == FLOAT for _, kind in operands) else INT
