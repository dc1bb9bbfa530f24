"""SPICE's raw files in ASCII: a list of variables, then each point's number and its values, one on a line."""

import re
from collections.abc import Iterator

import pyarrow as pa

from locum.errors import LocumError
from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\ATitle:(?:.*\n){1,6}Flags: ")


def read(content: bytes) -> Iterator[Block]:
    if b"\nBinary:" in content:
        raise LocumError("this is a binary raw file of SPICE. Save it in ASCII, or export the waveforms as text.")
    for section in sections(content, header=r"^Values:", end=r"^Title:"):
        names = re.findall(r"(?m)^\s+\d+\s+(\S+)", "\n".join(section.above))
        rows = [row.split() for row in section.rows.to_pylist()]
        if not names or [len(row) for row in rows] != [2, *[1] * (len(names) - 1)] * (len(rows) // len(names)):
            raise LocumError(f"the points below line {section.line} do not have one value for each variable.")
        # A complex value is written `real,imaginary`.
        values = [row[-1].replace(",", "+").replace("+-", "-") + "j" * ("," in row[-1]) for row in rows]
        cells = [pa.chunked_array([values[i :: len(names)]]) for i in range(len(names))]
        yield Block(names=names, cells=cells, lines=section.lines[:: len(names)], results=names[1:])
