"""The files that OpenFOAM's function objects write: forces, probes and the like, with vectors in brackets."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow.compute as pc

from locum.errors import LocumError
from locum.tables.blocks import Block, wrong_width
from locum.tables.sections import Section, sections

# The list of probes, or a header padded as OpenFOAM pads it, or comments above a row with a vector.
SIGNATURE = re.compile(r"\A# Probe 0 \(|\A(?:#.*\n|\n)*#(?: *Time {4,}\t|.*\n *[-\d.].*\s\(+[-\d]\S* +[-\d])")
_HEADER = r"^#\s*Time(\s*$|\s+[^\s:=])"
_NAME = re.compile(r"[^\s(]*\([^)]*\)\S*|\S+")
_VALUE = re.compile(r"\((?:\s*\([^()]*\))+\s*\)|\([^()]*\)|\S+")  # a list of vectors, a vector or a scalar
_COMPONENTS = {3: "x y z", 6: "xx xy xz yy yz zz", 9: "xx xy xz yx yy yz zx zy zz"}
_OUTSIDE_MESH = r"-1(\.0*)?e\+300"  # the value of a probe that is in no cell


def read(content: bytes) -> Iterator[Block]:
    for section in list(sections(content, _HEADER)) or sections(content, header="^#"):
        names, rows = _names(section), section.rows
        if "(" in section.first_row:
            rows = pc.replace_substring(pc.replace_substring(rows, "(", " "), ")", " ")
        if "e+300" in section.first_row:
            rows = pc.replace_substring_regex(rows, _OUTSIDE_MESH, "nan")
        yield replace(section, rows=rows).block(names, results=names[1:])


def _names(section: Section) -> list[str]:
    """A name for each number in a row. The header has one for each scalar, vector or list of vectors."""
    header = section.header.lstrip("# ")
    values = _VALUE.findall(re.sub(r"\((\(\(.*\)\))\)", r"\1", section.first_row))  # old releases add a bracket
    names = ["Time"] if header.startswith("Probe") else _NAME.findall(header)
    if all(map(str.isdecimal, names[1:])):  # the probes' numbers are here, or on the line above
        numbers = names[1:] or section.stated(numbers=r"^#\s*Probe((?:\s+\d+)+)\s*$").get("numbers", "").split()
        names = ["Time", *(f"probe{number}" for number in numbers or range(len(values) - 1))]
    if len(values) != len(names) == len(section.first_row.split()):  # each component has its own name
        return names
    for spelling in (names, re.split(r"\s*\t\s*", header.strip())):  # names between tabs may hold spaces
        if len(spelling) == len(values):
            return [each for name, value in zip(spelling, values, strict=True) for each in _expanded(name, value)]
    raise LocumError(wrong_width(section.lines[0], len(values), len(names)))


def _expanded(name: str, value: str) -> list[str]:
    """`U` gives `U_x` and so on; `forces(pressure viscous)` gives `forces_pressure_x` and so on."""
    if not value.startswith("("):
        return [name]
    vectors = re.findall(r"\(([^()]*)\)", value)
    stem, _, inner = name.partition("(")
    parts = re.findall(r"[^\s,()]+", inner)
    if len(vectors) > 1:
        parts = parts if len(parts) == len(vectors) else [str(i) for i in range(len(vectors))]
        pairs = zip(parts, vectors, strict=True)
        return [each for part, vector in pairs for each in _expanded(f"{stem}_{part}", f"({vector})")]
    size = len(vectors[0].split()) if vectors else 1
    if not stem and len(parts) == size:
        return parts
    return [f"{name}_{part}" for part in (_COMPONENTS[size].split() if size in _COMPONENTS else range(size))]
