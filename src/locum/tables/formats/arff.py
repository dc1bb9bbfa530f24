"""Weka's ARFF files, in which OpenML publishes its tables: a line for each column, then the rows as CSV."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block, block_of
from locum.tables.rows import split_rows

SIGNATURE = re.compile(r"\A(?:%.*\n|\s)*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|(\S+))""")


def read(content: bytes) -> Iterator[Block]:
    head, *data = re.split(r"(?im)^@data", content.decode(), maxsplit=1)
    lines = "".join(data).replace("'", '"').split("\n")
    if rows := [row for row in split_rows(lines, ",", head.count("\n")) if not row.is_comment]:
        yield block_of(["".join(groups) for groups in _ATTRIBUTE.findall(head)], rows, ",")
