"""Grace's xvg files, as GROMACS writes them: the names are the legends and the labels of the axes."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A(?:[#@].*\n|\s)*?@ *(?:title +\"|xaxis +label|TYPE +xy)")


def read(content: bytes) -> Iterator[Block]:
    found = list(sections(content, header=r"^\s*[@&]"))  # & ends a set of rows
    commands = "\n".join(line for section in found for line in [*section.above, section.header])
    axes = dict(re.findall(r'@ *([xy])axis +label +"(.*)"', commands))
    legends = dict(re.findall(r'@ *(?:s|legend string )(\d+) +(?:legend +)?"(.*)"', commands))
    several_sets = re.search(r"(?m)^\s*&", commands) is not None
    for number, section in enumerate(found):
        count = len(section.first_row.split()) - 1
        names = [axes.get("y", "y")] if count == 1 else [f"column{i + 2}" for i in range(count)]
        if not several_sets and len(legends) == count:
            names = list(legends.values())
        conditions = {"set": legends.get(str(number), f"s{number}")} if several_sets else {}
        yield section.block([axes.get("x", "x"), *names], conditions=conditions, results=names)
