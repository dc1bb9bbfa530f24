"""Profile files of Ansys Fluent: each profile lists all values of one field, then all of the next."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from locum.errors import LocumError
from locum.tables.blocks import Block

_PROFILE = r"\(\(([\w.:-]+)\s+(?:(?:point|line|mesh|radial|axial|transient)\s+)?\d+[\d\s]*\)"
SIGNATURE = re.compile(rf"\A\s*{_PROFILE}")


def read(content: bytes) -> Iterator[Block]:
    before, *parts = re.split(f"({_PROFILE})", content.decode())
    line = 1 + before.count("\n")
    for header, title, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        fields = [words for field in re.findall(r"\(([^()]*)\)", body) if (words := field.split())]
        if len(set(map(len, fields))) != 1 or len(fields[0]) < 2 or body.count("(") != len(fields):
            raise LocumError(f"the fields of the profile in line {line} are cut short, or differ in length.")
        # The first field's values stand for the rows.
        first = body[: body.index(")")].split("\n")
        lines = np.repeat(line + np.arange(len(first)), [len(text.replace("(", " ").split()) for text in first])[1:]
        cells = [pa.chunked_array([field[1:]]) for field in fields]
        yield Block(names=[field[0] for field in fields], cells=cells, lines=lines, conditions={"profile": title})
        line += (header + body).count("\n")
