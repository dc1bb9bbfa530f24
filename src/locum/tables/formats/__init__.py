"""Readers of solvers' own formats, one module for each.

A module has a `SIGNATURE`, which is searched for in the start of a file, and a function `read`, which turns the
file's content (UTF-8, with `\\n` line ends) into blocks. Every module in this folder is found without being listed.
"""

import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Protocol, cast

from locum.tables.blocks import Block

_SEARCHED_BYTES = 4096


class Format(Protocol):
    SIGNATURE: re.Pattern[str]

    def read(self, content: bytes) -> Iterable[Block]: ...


def format_of(content: bytes) -> Format | None:
    """The format whose signature the file bears, if any."""
    start = content[:_SEARCHED_BYTES].decode(errors="replace")
    return next((each for each in _formats() if each.SIGNATURE.search(start)), None)


@cache
def _formats() -> list[Format]:
    return [cast(Format, import_module(f"{__name__}.{module.name}")) for module in pkgutil.iter_modules(__path__)]
