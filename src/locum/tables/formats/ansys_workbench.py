"""Design points of Ansys Workbench: CSV whose comments describe the parameters, and say when results went stale."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r'\A\s*"?#(?s:.*)[,;\t] ?"?P\d+ - ')
_DESCRIPTION = re.compile(r'[,;\t] ?"?(P\d+) - (.*?)"?(?=[,;\t] ?"?P\d+ - |[,;\s]*$)')
# How Workbench ends the descriptions of output parameters. The file does not mark them otherwise.
_RESULT = re.compile(r".* (?:Maximum|Minimum|Average|Reported Frequency|Load Multiplier)(?: \[.*\])?")


def read(content: bytes) -> Iterator[Block]:
    lines = enumerate(content.decode().split("\n"), start=1)
    comments = {number: text for number, text in lines if text.startswith(("#", '"#'))}
    invalidations = [number for number, text in comments.items() if "invalidated" in text.lower()]
    descriptions = {number: found for number, text in comments.items() if (found := _DESCRIPTION.findall(text))}
    for block in delimited_blocks(content):
        stated = (pair for number, pairs in descriptions.items() if number < block.lines[0] for pair in pairs)
        labels = {name: label for name, label in stated if name in block.names}
        results = [name for name, label in labels.items() if _RESULT.fullmatch(label)]
        yield replace(block, labels=labels, results=results, identifiers=["Name"], invalidations=invalidations)
