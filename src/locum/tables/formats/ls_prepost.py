"""Curves of LS-DYNA as LS-PrePost saves them: the titles of the plot and its axes, then each curve's points."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\ACurveplot *\n(?:.*\n){3,5}.*#pts=")


def read(content: bytes) -> Iterator[Block]:
    names = [line.decode().strip() for line in content.split(b"\n", 4)[2:4]]
    # A curve's name is often a number, and its line would then pass for a row.
    for section in sections(re.sub(rb"(?m)^(?=.*#pts=)", b"curve ", content), header="#pts=", end="^endcurve"):
        curve = section.header.removeprefix("curve ").partition("#pts=")[0].strip()
        yield section.block(names, conditions={"curve": curve}, results=names[1:])
