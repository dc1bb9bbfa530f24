"""Output files of PLUMED, whose names follow `#! FIELDS` and may be followed by lines of settings."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A#! FIELDS ")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, header=r"^#! FIELDS "):
        yield section.block(section.header.split()[2:])
