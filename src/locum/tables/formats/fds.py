"""CSV files of the Fire Dynamics Simulator, which has the units above the names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r'\A *"?s"? *,.*\n *"?(?:FDS )?Time"? *,')


def read(content: bytes) -> Iterator[Block]:
    first, _, rest = content.partition(b"\n")
    units = [unit.strip(' "') for unit in first.decode().split(",")]
    for block in delimited_blocks(rest, ",", offset=1):
        yield replace(block, units=dict(zip(block.names, units, strict=False)), results=block.names[1:])
