"""Listings of Ansys Mechanical APDL, such as those of PRNSOL: pages that repeat their header, then the extremes."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\*{5} +POST1 .* LISTING +\*{5}| SOLUTIONS? PER (?:NODE|ELEMENT)|LIST ALL SELECTED NODES")
_HEADER = r"^\s*(NODE|ELEM)(\s+[A-Z][\w/]*)+\s*$"
_END = r"^\s*((MINIMUM|MAXIMUM|TOTAL) .*VALUES|\*{3,} +[A-Z]|ELEMENT=|PRINT |LIST |LOAD STEP)"


def read(content: bytes) -> Iterator[Block]:
    conditions: dict[str, str] = {}
    for section in sections(content, _HEADER, _END):
        conditions = conditions | section.stated(
            TIME=r"\bTIME= *(\S+)",
            FREQ=r"\bFREQ= *(\S+)",
            STEP=r"LOAD STEP= *(\d+)",
            SUBSTEP=r"SUBSTEP= *(\d+)",
            ELEMENT=r"ELEMENT= *(\d+)",
        )
        names = section.header.split()
        yield section.block(names, conditions=conditions, identifiers=names[:1])
