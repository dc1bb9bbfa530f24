"""The dat files of CalculiX: a table for each quantity, set and time, whose title lists the components."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

_TITLE = r"^ *([a-z][a-z ]*?) *(?:\((.*)\))? *for ?set +(\S+) +and time +(\S+)"
SIGNATURE = re.compile(_TITLE, re.MULTILINE)
_IDENTIFIERS = ("node", "elem", "element", "integ.pnt.")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, _TITLE, end=r"^\s*[A-Za-z]"):
        quantity, components, group, time = SIGNATURE.findall(section.header)[0]
        names = [name.strip() for name in (components or quantity).split(",")]
        if len(section.first_row.split()) == len(names) + 1 and names[0] not in _IDENTIFIERS:
            names.insert(0, "node")
        conditions = {"time": time, "set": group, "quantity": quantity}
        yield section.block(names, conditions=conditions, identifiers=_IDENTIFIERS)
