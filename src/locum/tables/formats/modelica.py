"""Modelica's tables as text, as Dymola and OpenModelica read them: `double name(rows, columns)`, then the rows."""

import re
from collections.abc import Iterator

from locum.errors import LocumError
from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A#1\b.*\n(?:#.*\n|\s)*+(?:double|float) +\w+ *\(")
_HEADER = r"^\s*(?:double|float) +(\w+) *\( *(\d+) +(\d+) *\)"


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content.replace(b",", b" ").replace(b";", b" "), _HEADER):
        name, rows, columns = re.findall(_HEADER, section.header)[0]
        if int(rows) != len(section.lines) or int(columns) > len(section.first_row.split()):
            raise LocumError(f"the table in line {section.line} does not have {rows} rows of {columns} values.")
        yield section.block([""] * int(columns), conditions={"table": name})
