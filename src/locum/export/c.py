"""The C target: one source file that needs only libm, and its header."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.export.c_forms import Parts, padded
from locum.export.c_loops import literal
from locum.export.contents import Contents, Quantity
from locum.export.names import distinct, identifier
from locum.export.text import BANNER, number_lines, render
from locum.files import starts_with

_BLOCK_NUMBERS = 2**15  # the widest table of a block of rows then stays in the second-level cache
_BLOCK_ROWS = 256

is_export = starts_with(rf"/\* {BANNER} ".encode())


@dataclass(frozen=True)
class _PublicFunction:
    """A function of the header. It calls `part` on blocks of `rows` points, and needs `work` doubles."""

    name: str
    quantity: Quantity
    part: str
    rows: int
    gradient: bool
    work: int


def files(contents: Contents) -> dict[str, bytes]:
    header, source = sources(contents)
    return {".c": source.encode(), ".h": header.encode()}


def sources(contents: Contents, block_rows: int = _BLOCK_ROWS) -> tuple[str, str]:
    """The header and the source. The source repeats the header, so that it compiles under any file name."""
    parts, prefix, d = Parts(block_rows), contents.prefix, len(contents.inputs)
    entries = []
    for quantity in contents.quantities:
        part = parts.of(quantity.form)
        for t in (0, d) if quantity.differentiable else (0,):
            rows = min(max(_BLOCK_NUMBERS // (quantity.form.width * (1 + t)), 1), block_rows)
            work = padded(1) + padded(rows * d * t) + max(part.work(rows, t), part.work(1, t))
            name = f"{prefix}_{quantity.gradient_name if t else quantity.name}"
            entries.append(_PublicFunction(name, quantity, part.name, rows, t > 0, work))
    shared = {"contents": contents, "prefix": prefix, "entries": entries}
    header = render("model.h", **shared, **_constants(contents, prefix.upper()))
    arrays = parts.tables.arrays
    long_integers = any(array.dtype.kind != "f" and abs(array).max(initial=0) >= 2**31 for array in arrays)
    source = render(
        "model.c",
        **shared,
        header=header,
        long_integers=long_integers,
        tables=map(_table, arrays),
        parts=parts.sources(),
    )
    return header, source


def _constants(contents: Contents, macro: str) -> dict[str, object]:
    """The names of the header's constants: the positions of inputs, of outputs and of categories."""
    inputs = _identifiers([each.name for each in contents.inputs])
    categories = [
        [f"{macro}_IS_{name}_{label}" for label in _identifiers(each.categories)]
        for name, each in zip(inputs, contents.inputs, strict=True)
    ]
    unique = iter(distinct(name for names in categories for name in names))
    return {
        "inputs": [f"{macro}_X_{name}" for name in inputs],
        "outputs": [f"{macro}_Y_{name}" for name in _identifiers(contents.outputs)],
        "levels": [[next(unique) for _ in names] for names in categories],
    }


def _identifiers(names: Sequence[str]) -> list[str]:
    """A name with no ASCII letter or digit becomes its position."""
    return distinct(names, lambda name: identifier(name) or str(names.index(name)))


def _table(array: np.ndarray) -> tuple[str, list[str]]:
    kind, spell = ("double", literal) if array.dtype.kind == "f" else ("table_integer", repr)
    return kind, number_lines(array if kind == "double" else array.astype(np.int64), ", ", spell) or ["0"]
