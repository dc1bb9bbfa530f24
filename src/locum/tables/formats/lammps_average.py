"""Averages that LAMMPS writes in blocks (ave/chunk, ave/histo, ave/time): a line for each time step, then its rows."""

import re
from collections.abc import Iterator

from locum.errors import LocumError
from locum.tables.blocks import Block, block_of
from locum.tables.rows import SPACES, split_rows

SIGNATURE = re.compile(r"\A(?:#.*\n)?# Time[sS]tep Number-of-(?:chunks|rows|bins).*\n#.*\n\s*\d+ \d+\s")


def read(content: bytes) -> Iterator[Block]:
    lines = split_rows(content.decode().split("\n"), SPACES)
    names = [row.cells for row in lines if row.is_comment][-1]
    rows, start = [row for row in lines if not row.is_comment], 0
    while start < len(rows):
        step, *counts = rows[start].cells
        if not (counts and counts[0].isdecimal() and 0 < int(counts[0]) < len(rows) - start):
            raise LocumError(f"line {rows[start].line} does not give a time step and the number of rows below it.")
        end = start + 1 + int(counts[0])
        yield block_of(names, rows[start + 1 : end], SPACES, conditions={"timestep": step}, identifiers=names[:1])
        start = end
