"""What can be seen of a Python function: its code, and the values that are bound into it."""

import dis
import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any, Protocol, runtime_checkable

import numpy as np

from locum.execution.fingerprints import CODE, Setup, digest, secret_digest

_LARGEST_ARRAY = 10_000


@runtime_checkable
class Configured(Protocol):
    """A callable whose results depend on a table of settings, as those of a UM-Bridge model do."""

    config: Mapping[str, Any]


def function_setup(function: Any, salt: str) -> Setup:
    """The function's name, the parameters that are bound to it, and the code and the numeric constants of the
    function and of those that it calls in its own module."""
    bound: list[tuple[Any, Any]] = []
    while isinstance(function, partial):
        bound += [*enumerate(function.args), *function.keywords.items()]
        function = function.func
    if isinstance(function, Configured):
        bound.append(("config", function.config))
    parameters = {}
    for name, value in bound:
        with suppress(TypeError, ValueError):  # only plain data can be compared between processes
            parameters[str(name)] = secret_digest(json.dumps(value, sort_keys=True, default=_as_list), salt)
    code, values = _code_and_values(function if inspect.isroutine(function) else function.__call__)
    return {
        "function": getattr(function, "__name__", type(function).__name__),
        "parameters": parameters,
        CODE: code,
        "constants": {name: float(value) for name, value in values.items() if _is_number(value)},
    }


def _code_and_values(routine: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """A digest of each function by name, and the values that they read. A method also has its object's."""
    owner = routine.__self__ if isinstance(routine, MethodType) else None
    function = routine.__func__ if isinstance(routine, MethodType) else routine
    if not isinstance(function, FunctionType) or (function.__module__ or "").startswith("locum."):
        return {}, {}
    code: dict[str, str] = {}
    values = dict(getattr(owner, "__dict__", {}))
    for each in _functions_used(function, []):
        code[each.__name__] = digest([code.get(each.__name__), _instructions(each.__code__)])
        values |= _values_used(each)
    return code, values


def _as_list(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic) or value.size > _LARGEST_ARRAY:
        raise TypeError("not plain data")
    return value.tolist()


def _is_number(value: Any) -> bool:
    """Booleans are left out: they switch such things as printing more often than they change a result."""
    number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return number and -1e38 < value < 1e38


def _functions_used(function: FunctionType, found: list[FunctionType]) -> list[FunctionType]:
    found.append(function)
    for value in [*_values_used(function).values(), vars(function).get("__wrapped__")]:
        if isinstance(value, FunctionType) and value.__module__ == function.__module__ and value not in found:
            _functions_used(value, found)
    return found


def _values_used(function: FunctionType) -> dict[str, Any]:
    """Its global variables, the variables of its closure, and the defaults of its parameters."""
    code = function.__code__
    values = {name: function.__globals__[name] for name in _global_names(code) if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            values[name] = cell.cell_contents
    defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
    return values | dict(defaults) | (function.__kwdefaults__ or {})


@lru_cache
def _global_names(code: CodeType) -> list[str]:
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    return names + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _global_names(inner)]


@lru_cache
def _instructions(code: CodeType) -> list[Any]:
    """The bytecode with its operands, which comments, docstrings and layout do not change."""

    def operand(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _instructions(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    steps = [each for each in dis.get_instructions(code) if each.opname != "NOP"]
    return [[each.opname, None if each.jump_target is not None else operand(each.argval)] for each in steps]
