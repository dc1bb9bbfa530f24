"""XY reports of Abaqus/CAE: a column X, and curves whose long names are wrapped over several lines."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A\s*\n(?: {8,}[^\s\d].*\n){0,6} {8,}X {2,}\S.*\n *\n +-?\d")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(
        content, header=r"^ {8,}X {2,}\S", end=r"^\s*(?i:minimum|maximum|total)\b|^ {20,}[A-Za-z_]"
    ):
        start = max(i for i, line in enumerate(["", *section.above]) if not line.strip())
        yield section.block(section.aligned_names([*section.above[start:], section.header]))
