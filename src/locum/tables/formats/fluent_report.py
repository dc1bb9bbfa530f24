"""Report files of Ansys Fluent: two title lines, the quoted names in brackets, and a row for each step."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r'\A\s*(?:".*\n\s*){0,2}\(".*" "')


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, header=r'^\s*\("', end=r'^\s*"'):
        names = re.findall(r'"([^"]*)"', section.header)
        if "flow-time" in names:  # the time step only counts the rows
            yield section.block(names, identifiers=names[:1], results=set(names[1:]) - {"flow-time"})
        else:
            yield section.block(names, results=names[1:])
