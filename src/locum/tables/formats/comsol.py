"""COMSOL's tables and data exports as text: comments, of which the last has the names in columns of fixed width."""

import re
from collections.abc import Iterator
from itertools import pairwise

from locum.errors import LocumError
from locum.tables.blocks import Block
from locum.tables.sections import Section, sections
from locum.tables.spelling import is_unit

# Comments right above a row that is not CSV. Either they describe the model, or the row has COMSOL's width of 25.
SIGNATURE = re.compile(
    r"\A\s*(?:(?:%.*\n)*?% (?:Model|Version|Table|Description): .*\n(?:%.*\n)++|(?:%.*\n)++(?=\S+  )(?=.{24} \S))"
    r"[-\d][^,;\n]*\n"
)
_NAME_END = re.compile(r"(\)|[=:] ?[-+]?[\d.][-+.\deE]*( [^\s,=]+)?)$")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, header=r"^\s*%"):
        if re.fullmatch(r"% (Grid|Coordinates|Data|Elements)( \(.*)?", section.header.strip()):
            raise LocumError(
                f"line {section.line} starts a section of COMSOL's Grid or Sectionwise format, which is no table. "
                "Export the data in the Spreadsheet format."
            )
        yield section.block(_names(section))


def _names(section: Section) -> list[str]:
    """Names are padded to the width of a column. One that fills it is followed by a single space."""
    starts = [cell.start() for cell in re.finditer(r"\S+", section.first_row)]
    names = re.split(r"\s{2,}|\t", section.header.lstrip("% ").rstrip())
    if len(names) >= len(starts):
        return names
    width = min(later - earlier for earlier, later in pairwise(starts))
    for shortest in (width - 3, 1):  # the first name shares its column with the comment mark
        if len(split := [name for text in names for name in _split(text, shortest)]) == len(starts):
            return split
    return words if len(words := " ".join(names).split()) == len(starts) else names


def _split(text: str, shortest: int) -> Iterator[str]:
    """Cut where a name of at least this length can end: after its unit, a point's number or a parameter's value."""
    name, *words = text.split(" ")
    for word, following in pairwise([*words, ""]):
        ended = _NAME_END.search(name) and name.count("(") == name.count(")")
        # `V` is a unit in `V0=5 V`, but starts the next name in `t=5 V (V)`.
        unit = name[-1].isdigit() and is_unit(word.rstrip(",")) and not following.startswith(("(", "@"))
        if len(name) >= shortest and ended and not unit and not word.startswith(("(", "@")):
            yield name
            name = word
        else:
            name += f" {word}"
    yield name
