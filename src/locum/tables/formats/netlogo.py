"""The table output of NetLogo's BehaviorSpace: six lines about the experiment, then a row for each run and step."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.errors import LocumError
from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r'\A(?:\s*"?BehaviorSpace results|(?:.*\n){0,6}"?\[run number\].*\[step\])')


def read(content: bytes) -> Iterator[Block]:
    header = re.search(rb'(?m)^"?\[run number\]"?[,;]"?[^\d"].*', content)
    if header is None:
        raise LocumError("this output of NetLogo has no row for each run. Choose BehaviorSpace's table output.")
    for block in delimited_blocks(content[header.start() :], offset=content.count(b"\n", 0, header.start())):
        reporters = block.names[block.names.index("[step]") + 1 :] if "[step]" in block.names else []
        yield replace(block, identifiers=["[run number]"], results=reporters)
