"""The f06 files of Nastran: real vectors at grid points, such as displacements, over any number of pages."""

import re
from collections.abc import Iterator

from locum.errors import LocumError
from locum.tables.blocks import Block
from locum.tables.sections import sections

_HEADER = r"POINT ID\. +TYPE +T1"
SIGNATURE = re.compile(rf"{_HEADER}|(?i:nastran|n a s t r a n) .* PAGE +\d")


def read(content: bytes) -> Iterator[Block]:
    if b"C O M P L E X" in content:
        raise LocumError("this f06 file of Nastran has complex results, which take two lines each. Export them as CSV.")
    # The first character of a line controls the printer: 1 starts a page, and 0 skips a line.
    content = re.sub(rb"(?m)^(?:1(?! +[GS] +[-\d])|0)(?= |$)", b" ", content)
    conditions: dict[str, str] = {}
    for section in sections(content, _HEADER, end=r"^\s*[A-Z*]"):
        conditions = conditions | section.stated(
            quantity=r"((?:[A-Z-] {1,3}){8,}[A-Z]) *(?:$|\. +\d+ *$)",
            subcase=r"SUBCASE +(\d+)",
            time=r"TIME = *(\S+)",
            mode=r"N O \. +(\d+)",
        )
        names = re.split(r"\s{2,}", section.header.strip())
        yield section.block(names, conditions=conditions, identifiers=names[:2])
