"""Field output reports of Abaqus/CAE: a table for each frame and part, which ends in extremes and totals."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A(?:.*\n)*? *+(?:Field Output [Rr]eport|(?:Label +(?:Pt +)?)?@Loc 1)(?s:.*)\n *-{20}")
_END = r"^\s*(Minimum|Maximum|Total|Field Output|\*{20})"
_LOCATION = re.compile(r" @Loc \d+$")
_IDENTIFIERS = ("Node Label", "Element Label", "Int Pt")


def read(content: bytes) -> Iterator[Block]:
    conditions: dict[str, str] = {}
    for section in sections(content, header=r"^\s*-{20,}\s*$", end=_END):
        conditions = conditions | section.stated(
            odb=r"^\s*ODB: (.*)",
            step=r"^\s*Step: (.*)",
            time=r"^\s*Frame: .*Step Time = *(\S+)",
            frame=r"^\s*Frame: (.*)",
            region=r"^\s*Field Output reported .* for (?:part|region): (.*)",
        )
        start = max(i for i, line in enumerate(["", *section.above]) if not line.strip() or ": " in line)
        located = section.aligned_names(section.above[start:])
        names = [_LOCATION.sub("", name) for name in located]
        # A shell has each variable at several section points, which only the location tells apart.
        names = [name if names.count(name) == 1 else full for name, full in zip(names, located, strict=True)]
        yield section.block(names, conditions=conditions, identifiers=_IDENTIFIERS)
