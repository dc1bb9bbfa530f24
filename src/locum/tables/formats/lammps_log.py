"""The log of LAMMPS, with a table of thermodynamic output for each run."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A\s*LAMMPS \(\d+ \w+ \d{4}")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, header=r"^\s*(Step|Time)(\s+[A-Za-z][^\s=:]*)+\s*$", end=r"^Loop time"):
        names = section.header.split()
        yield section.block(names, results=names[1:])
