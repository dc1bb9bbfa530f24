"""XY plot files of Ansys Fluent: the labels of the axes, then each curve in brackets."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r'\A\s*(?:\(title .*\s*)?\(labels "')


def read(content: bytes) -> Iterator[Block]:
    names = ["x", "y"]
    for section in sections(content, header=r"^\s*\(\(xy/", end=r"^\s*\)"):
        if labels := section.stated(x=r'^\s*\(labels "(.*)" +"', y=r'^\s*\(labels ".*" +"(.*)"'):
            names = list(labels.values())
        curve = re.findall(r'xy/key/label "(.*?)"', section.header)
        yield section.block(names, conditions={"curve": "".join(curve)}, results=names[1:])
