"""Dump files of LAMMPS: a table of atoms for each time step."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A\s*ITEM: (?:TIME|UNITS)")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, header=r"^ITEM: (ATOMS|ENTRIES) ", end=r"^ITEM:"):
        conditions = section.stated(timestep=r"^ITEM: TIMESTEP\s+(\d+)")
        yield section.block(section.header.split()[2:], conditions=conditions, identifiers=["id"])
