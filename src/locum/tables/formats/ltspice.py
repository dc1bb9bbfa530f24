"""Waveforms that LTspice exports from a stepped simulation: one header, and a line that names each step."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"\A.*\t.*\nStep Information:")
_PREFIXES = {"f": -15, "p": -12, "n": -9, "u": -6, "µ": -6, "m": -3, "k": 3, "meg": 6, "g": 9, "t": 12}
_SCALED = re.compile(r"([-+]?[\d.]+)(meg|[fpnuµmkgt])")


def read(content: bytes) -> Iterator[Block]:
    names = content.partition(b"\n")[0].decode().strip().split("\t")
    for section in sections(content, header=r"^Step Information:"):
        conditions = {name: _number(value) for name, value in re.findall(r"(\S+)=(\S+)", section.header)}
        yield section.block(names, conditions=conditions, results=names[1:])


def _number(value: str) -> str:
    """SPICE's `4.7K` as `4.7e3`."""
    scaled = _SCALED.fullmatch(value.lower())
    return f"{scaled[1]}e{_PREFIXES[scaled[2]]}" if scaled else value
