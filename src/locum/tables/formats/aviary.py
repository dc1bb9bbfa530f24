"""Data files of NASA's Aviary, whose names say what a column is, as in `Thrust (lbf, output)`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r"\A(?:#.*\n|\s)*+.*[(, ]output\)", re.IGNORECASE)
_OUTPUT = re.compile(r".*[(, ]output\)", re.IGNORECASE)


def read(content: bytes) -> Iterator[Block]:
    for block in delimited_blocks(content):
        yield replace(block, results=[name for name in block.names if _OUTPUT.fullmatch(name)])
