"""CSV files of EnergyPlus, in which a row ends early if its last variables are reported less often."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r"\ADate/Time,[^,\n]*\]\(")


def read(content: bytes) -> Iterator[Block]:
    lines = content.split(b"\n")
    commas = lines[0].count(b",")
    padded = b"\n".join(line + b"," * (commas - line.count(b",")) for line in lines[:-1]) + b"\n" + lines[-1]
    for block in delimited_blocks(padded, ","):
        yield replace(block, identifiers=block.names[:1])
