"""Exports of Ansys CFD-Post and profiles of CFX: a [Name] and its [Data] as CSV, perhaps followed by the mesh."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r"\A(?:#.*\n|\s)*+\[Name\]")


def read(content: bytes) -> Iterator[Block]:
    before, *parts = re.split(rb"(?m)^\[([A-Z][\w ]*)\][ ,;\t]*$", content)
    offset, location = before.count(b"\n"), ""
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title == b"Name":
            location = body.decode().strip(" ,;\t\n")
        elif title == b"Data":
            for block in delimited_blocks(body, offset=offset):
                yield replace(block, conditions={"location": location}, identifiers=["Node Number"])
        offset += body.count(b"\n")
