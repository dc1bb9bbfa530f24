"""What the targets share: the rendering of templates, and tables of numbers that read back exactly."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from locum import __version__
from locum.export import names
from locum.limits import require_memory

BANNER = "Written by locum"  # by this, a later export knows that it may replace the file

_BYTES_FOR_A_NUMBER = 120  # at the peak, while it is a Python float, a string and part of the file
_LINE = 100


class Tables:
    """The constant arrays of an export, numbered from 0. Equal arrays share a number."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._numbers: dict[tuple[str, tuple[int, ...], bytes], int] = {}
        self._size = 0

    def number(self, array: np.ndarray) -> int:
        key = array.dtype.kind, array.shape, array.tobytes()
        if key not in self._numbers:
            self._size += array.size
            remedy = "Leave out std, or fit a smaller model."
            require_memory(self._size * _BYTES_FOR_A_NUMBER, "Writing this model", remedy)
            self._numbers[key] = len(self.arrays)
            self.arrays.append(array)
        return self._numbers[key]


def number_lines(array: np.ndarray, separator: str, spell: Callable[[Any], str] = repr) -> list[str]:
    """The entries, a few to a line. `repr` gives the shortest digits that read back to the same bits."""
    words = list(map(spell, array.ravel().tolist()))
    count = _LINE // (max(map(len, words), default=0) + len(separator))
    return [separator.join(words[start : start + count]) for start in range(0, len(words), count)]


def render(template: str, **values: Any) -> str:
    return str(_environment().get_template(f"{template}.jinja").render(**values))


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("locum.export"),
        autoescape=jinja2.select_autoescape(["xml.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filters = (names.printable, names.c_comment, names.c_string, names.matlab_string, repr)
    environment.filters |= {function.__name__: function for function in filters}
    environment.globals |= {"banner": f"{BANNER} {__version__}", "zip": zip}
    return environment
