"""What can be seen of a Python function: its code, and the values that are bound into it."""

import dis
import inspect
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import Any, Protocol, runtime_checkable

import numpy as np

from locum.execution.fingerprints import Setup, digest, secret_digest


@runtime_checkable
class Configured(Protocol):
    """A callable whose results depend on a table of settings, as those of a UM-Bridge model do."""

    config: Mapping[str, Any]


def function_setup(function: Any, salt: str) -> Setup:
    """The function's name, the `parameters` that `functools.partial` gave it, and the `code` and numeric
    `constants` of the function and of those that it calls in its own module."""
    parameters = {}
    while isinstance(function, partial):
        for key, value in [*enumerate(function.args), *function.keywords.items()]:
            with suppress(TypeError, ValueError):  # only plain data can be compared between processes
                parameters[str(key)] = secret_digest(json.dumps(value, sort_keys=True), salt)
        function = function.func
    code: dict[str, str] = {}
    values: dict[str, Any] = {}
    name = getattr(function, "__name__", type(function).__name__)
    body, owner = function if inspect.isroutine(function) else function.__call__, None
    if inspect.ismethod(body):
        body, owner = body.__func__, body.__self__
    if isinstance(body, FunctionType) and not (body.__module__ or "").startswith("locum."):
        values = dict(getattr(owner, "__dict__", {}))
        for each in _functions_used(body, []):
            # Bytecode can be compared only within one version of Python.
            label = f"{each.__name__} (Python {sys.version_info.major}.{sys.version_info.minor})"
            code[label] = digest([code.get(label), _instructions(each.__code__)])
            values |= _values_used(each)
    constants = {key: float(value) for key, value in values.items() if _is_number(value)}
    if isinstance(function, Configured):
        parameters |= {str(key): secret_digest(repr(value), salt) for key, value in function.config.items()}
    return {"function": name, "parameters": parameters, "code": code, "constants": constants}


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool) and abs(value) < 1e38
    )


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
