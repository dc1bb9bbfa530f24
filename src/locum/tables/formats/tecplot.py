"""Tecplot's ASCII format, after the Tecplot 360 Data Format Guide. Each zone is a block, with a row for each node.

If a zone has cell-centred variables, it has a row for each cell, and the other variables are averaged over the
cell's nodes.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locum.errors import LocumError, listing
from locum.tables.arrow import cast_or_none, words_of
from locum.tables.blocks import Block, left_out
from locum.tables.rows import split_at_spaces
from locum.tables.sections import Section, sections

SIGNATURE = re.compile(
    r"""(?i)\A(?:.*\n){0,20} *variables *[=\s\\]*["']"""  # quoted names, or the first record after the title
    r"|\A(?:\s|(?:#|title\b|filetype\b).*\n)*+(?:variables\s*=|zone,? +\w+ *=)"
)
_RECORD = r"(?i)^\s*(title|filetype|variables|zone|text|geometry|customlabels|datasetauxdata|varauxdata)\b"
_SETTING = re.compile(r'(auxdata\s+)?([\w.]+)\s*=\s*("(?:\\.|[^"\\])*"|\([^)]*\)|\[[^\]]*\]|[^\s,]+)', re.IGNORECASE)
_NAME = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|([^\s,\\]+)""")
_REPEAT = re.compile(r"\b(\d{1,8})\*(\S+)")
_CORNERS = {"LINESEG": 2, "TRIANGLE": 3, "QUADRILATERAL": 4, "TETRAHEDRON": 4, "BRICK": 8}
_OLDER_KEYS = {"F": "DATAPACKING", "ET": "ZONETYPE", "N": "NODES", "E": "ELEMENTS"}


@dataclass(frozen=True)
class _Zone:
    columns: Sequence[pa.ChunkedArray]
    lines: np.ndarray  # of the nodes' values, or of the cells' if some variable is cell-centred
    shape: tuple[int, ...]  # the nodes along K, J and I, or their number in a finite-element zone
    connectivity: pa.Array | None  # None in an ordered zone
    centred: set[int]


def read(content: bytes) -> Iterator[Block]:
    names: list[str] = []
    zones: list[_Zone] = []
    for section in sections(content, _RECORD, keep_empty=True):
        record = " ".join([section.header, *section.below]).strip()
        settings, conditions = _settings(record if record.upper().startswith("ZONE") else "")
        if record.upper().startswith("VARIABLES"):
            names = ["".join(groups).strip() for groups in _NAME.findall(record[len("VARIABLES") :].lstrip(" \t="))]
        if not (settings or len(section.lines)) or record.upper().startswith(("TEXT", "GEOMETRY")):
            continue
        if not names and len(section.lines):
            names = [f"V{i + 1}" for i in range(len(section.first_row.replace(",", " ").split()))]
        try:
            zones.append(zone := _zone(section, settings, len(names), zones))
            columns = _at_cells(zone, settings) if zone.centred else zone.columns
        except LocumError as error:
            raise LocumError(f"the Tecplot zone in line {section.line} {error}") from None
        notices = left_out(section.unread)
        if zone.centred and (nodal := [name for i, name in enumerate(names) if i not in zone.centred]):
            notices.append(f"some variables are CELLCENTERED, so {listing(nodal)} are averaged over each cell.")
        if len(zone.lines):
            yield Block(
                names=names,
                cells=columns,
                lines=zone.lines,
                conditions=conditions,
                unread=section.unread,
                notices=notices,
            )


def _settings(record: str) -> tuple[dict[str, str], dict[str, str]]:
    """A zone's settings in capitals, and its conditions: its time, its auxiliary data and its title."""
    found = [(auxiliary, key, value.strip('"').strip()) for auxiliary, key, value in _SETTING.findall(record)]
    settings = {_OLDER_KEYS.get(key.upper(), key.upper()): value for auxiliary, key, value in found if not auxiliary}
    conditions = {"time": settings.get("SOLUTIONTIME", "")}
    conditions |= {key: value for auxiliary, key, value in found if auxiliary} | {"zone": settings.get("T", "")}
    return {key: value.upper() for key, value in settings.items()}, conditions


def _zone(section: Section, settings: dict[str, str], width: int, earlier: Sequence[_Zone]) -> _Zone:
    values, lines = _values(section)
    locations = re.findall(r"(\[[^\]]*\]|\d+)\s*=\s*CELLCENTERED", settings.get("VARLOCATION", ""))
    centred = set(_variables(" ".join(locations), width))
    shared = _shared(settings, width, earlier)
    stored = [i for i in range(width) if i not in {*shared, *_variables(settings.get("PASSIVEVARLIST", ""), width)}]
    if not stored:
        raise LocumError("has no variables of its own.")
    widths = set(np.unique_counts(lines).counts.tolist()) if settings.keys().isdisjoint(["I", "NODES"]) else set()
    if len(widths) == 1 and widths != {len(stored)}:
        raise LocumError(f"has {min(widths)} values in each line for {len(stored)} VARIABLES. Put each name in quotes.")
    shape, cells = _sizes({"I": str(math.ceil(len(values) / len(stored))), "J": "1", "K": "1"} | settings)
    sizes = [cells if i in centred else math.prod(shape) for i in range(width)]
    total = sum(sizes[i] for i in stored)
    connectivity = _connectivity(values, total, cells, settings, earlier)
    if _packed_by_point(settings, centred, lines[:total], len(stored)):
        positions = [np.arange(k, total, len(stored)) for k in range(len(stored))]
    else:
        positions = np.split(np.arange(total), np.cumsum([sizes[i] for i in stored])[:-1])
    columns = shared | {i: pa.chunked_array([values.take(where)]) for i, where in zip(stored, positions, strict=True)}
    rows = cells if centred else math.prod(shape)
    if any(len(column) != sizes[i] for i, column in columns.items()):
        raise LocumError("shares variables with a zone of another size.")
    return _Zone(
        columns=[columns.get(i, pa.chunked_array([pa.repeat("", sizes[i])])) for i in range(width)],
        lines=lines[next((where for where in positions if len(where) == rows), np.zeros(rows, int))],
        shape=shape,
        connectivity=connectivity,
        centred=centred,
    )


def _has_elements(settings: dict[str, str]) -> bool:
    return "FE" in settings.get("DATAPACKING", "") + settings.get("ZONETYPE", "") or "ELEMENTS" in settings


def _corners(settings: dict[str, str]) -> int:
    """The nodes of an element, or 0 for polygons and polyhedra, which have any number."""
    return _CORNERS.get(settings.get("ZONETYPE", "").removeprefix("FE"), 0)


def _sizes(settings: dict[str, str]) -> tuple[tuple[int, ...], int]:
    """The shape of the nodes, and the number of cells. Older files give nodes and elements as I and J."""
    if _has_elements(settings):
        settings = {"NODES": settings["I"], "ELEMENTS": settings["J"]} | settings
        return (_count(settings, "NODES"),), _count(settings, "ELEMENTS")
    shape = tuple(_count(settings, axis) for axis in "KJI")
    return shape, math.prod(max(nodes - 1, 1) for nodes in shape)


def _connectivity(
    values: pa.Array, total: int, cells: int, settings: dict[str, str], earlier: Sequence[_Zone]
) -> pa.Array | None:
    """What follows the `total` values of the variables: nothing, or the numbers of each element's nodes."""
    rest, elements = len(values) - total, _has_elements(settings)
    if rest == 0 and elements and earlier:
        return _earlier_zone(earlier, settings.get("CONNECTIVITYSHAREZONE", "")).connectivity
    if rest == 0 or (rest > 0 and elements and _corners(settings) in (0, rest / max(cells, 1))):
        return values[total:] if elements else None
    raise LocumError(
        f"has {len(values)} values, but its sizes call for {total}"
        f"{' and the connectivity of its elements' * elements}. Check its header, and that the file is whole."
    )


def _values(section: Section) -> tuple[pa.Array, np.ndarray]:
    """All of a zone's values in order, and the line of each. `3*0.5` stands for three values."""
    rows = section.rows
    if pc.any(pc.match_substring_regex(rows, r"[*,]|\d-\d*\.")).as_py():
        rows = pc.replace_substring(rows, ",", " ")
        if pc.any(pc.match_substring_regex(rows, r"\*|\d-\d*\.")).as_py():
            texts = (_REPEAT.sub(lambda each: f" {each[2]}" * int(each[1]), row) for row in rows.to_pylist())
            rows = pa.chunked_array([[" ".join(split_at_spaces(text)) for text in texts]], pa.string())
    words = words_of(rows)
    return pc.list_flatten(words).combine_chunks(), np.repeat(section.lines, pc.list_value_length(words).to_numpy())


def _packed_by_point(settings: dict[str, str], centred: set[int], lines: np.ndarray, width: int) -> bool:
    """Tecplot's releases differ in the default, so without DATAPACKING each node must start a line."""
    by_point = "POINT" in settings.get("DATAPACKING", "")
    if centred and by_point:
        raise LocumError("has CELLCENTERED variables, which need DATAPACKING=BLOCK.")
    if centred or "DATAPACKING" in settings:
        return by_point
    if (within := np.flatnonzero(lines[width::width] == lines[width - 1 : -1 : width])).size:
        raise LocumError(
            f"does not have {width} values for each node near line {lines[within[0] * width]}. Look for a missing "
            "value, or state DATAPACKING=POINT or BLOCK."
        )
    return True


def _shared(settings: dict[str, str], width: int, earlier: Sequence[_Zone]) -> dict[int, pa.ChunkedArray]:
    """The columns that VARSHARELIST, or the older D, takes from earlier zones."""
    lists = re.findall(r"(\[[^\]]*\])(?:\s*=\s*(\d+))?", settings.get("VARSHARELIST", ""))
    shared = {
        i: zone for variables, zone in [*lists, (settings.get("D", ""), "")] for i in _variables(variables, width)
    }
    return {i: _earlier_zone(earlier, zone).columns[i] for i, zone in shared.items()}


def _earlier_zone(earlier: Sequence[_Zone], number: str) -> _Zone:
    """The zone with that number, or else the previous one."""
    position = int(number) if number.isdecimal() else len(earlier)
    if not 1 <= position <= len(earlier):
        raise LocumError("shares data with a zone that does not precede it.")
    return earlier[position - 1]


def _variables(text: str, width: int) -> list[int]:
    """The positions in a list such as `[1,3-5]`."""
    spans = re.findall(r"(\d+)(?:\s*-\s*(\d+))?", text)
    return [i for i in range(width) if any(int(first) <= i + 1 <= int(last or first) for first, last in spans)]


def _count(settings: dict[str, str], key: str) -> int:
    if not settings.get(key, "").isdecimal():
        raise LocumError(f"needs a whole number for {key}.")
    return int(settings[key])


def _at_cells(zone: _Zone, settings: dict[str, str]) -> list[pa.ChunkedArray]:
    def averaged(column: pa.ChunkedArray) -> pa.ChunkedArray:
        numbers = cast_or_none(pc.replace_substring_regex(column, "[dD]", "e"), pa.float64())
        if numbers is None:
            raise LocumError("has CELLCENTERED variables, and values at its nodes that are not numbers.")
        values = numbers.to_numpy().reshape(zone.shape)
        if zone.connectivity is not None:
            return pa.chunked_array([_element_means(values, zone, settings)]).cast(pa.string())
        for axis in np.flatnonzero(np.array(zone.shape) > 1):
            values = (np.delete(values, 0, axis) + np.delete(values, -1, axis)) / 2
        return pa.chunked_array([values.ravel()]).cast(pa.string())

    return [column if i in zone.centred else averaged(column) for i, column in enumerate(zone.columns)]


def _element_means(values: np.ndarray, zone: _Zone, settings: dict[str, str]) -> np.ndarray:
    corners = _corners(settings)
    numbers = cast_or_none(zone.connectivity, pa.int64())
    nodes = np.array([]) if numbers is None else numbers.to_numpy() - 1
    if not corners or len(nodes) != corners * len(zone.lines) or not np.isin(nodes, np.arange(len(values))).all():
        raise LocumError("has CELLCENTERED variables, but no list of each element's nodes. Save them as NODAL.")
    nodes = np.sort(nodes.reshape(-1, corners))
    distinct = np.diff(nodes, prepend=-1) > 0  # a triangle may be stored as a quadrilateral with a node repeated
    return np.average(values[nodes], axis=1, weights=distinct)
