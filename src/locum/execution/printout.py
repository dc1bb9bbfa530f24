"""Finding a command's outputs in what it printed or wrote. The last value counts: earlier ones are steps."""

import json
import math
import re
from collections.abc import Mapping, Sequence

from locum.errors import LocumError, find_name, listing
from locum.tables import Reading, spelling
from locum.tables.text import text_table

# A value ends at a space, a bracket or a quote, or at a comma that is not between digits.
_WORD = r"""((?:[^\s,;"'()\[\]{}]|(?<=\d),(?=\d))*)"""


def read_outputs(content: bytes, source: str, outputs: Sequence[str] | Mapping[str, str]) -> dict[str, float]:
    """By each output's pattern; or else from JSON, `name = value` lines, a table or bare numbers."""
    text, names = content.decode("utf-8-sig", "replace"), list(outputs)
    if isinstance(outputs, Mapping):
        words = {name: _last(pattern, text) for name, pattern in outputs.items()}
    else:
        words = _from_json(text, names) or _labelled(text, source, names)
        if all(word is None for word in words.values()):
            words = _bare(text, names) or _last_row(content, source, names)
    if missing := [name for name in names if words.get(name) is None]:
        ending = f"It ends: {text.strip()[-300:]!r}" if text.strip() else "It is empty."
        raise LocumError(f"{source} holds no value for {listing(map(repr, missing))}. {ending}")
    return {name: _number(str(words[name]), name, source) for name in names}


def _last(pattern: str, text: str) -> str | None:
    return next(reversed(re.findall(pattern, text, re.MULTILINE)), None)


def _from_json(text: str, names: list[str]) -> dict[str, str | None]:
    try:
        content = json.loads(text)
    except ValueError:
        return {}
    if isinstance(content, list) and len(content) == len(names):
        content = dict(zip(names, content, strict=True))
    if isinstance(content, dict) and set(names) <= set(content):
        return {name: str(content[name]) for name in names}
    return {}


def _labelled(text: str, source: str, names: list[str]) -> dict[str, str | None]:
    return {name: _after_label(text, source, name, names) for name in names}


def _after_label(text: str, source: str, name: str, names: list[str]) -> str | None:
    """`final stress = 80` gives the stress, but `yield stress = 250` does not, and only the user can tell
    which is which. So the name must always come after the same word, or after none."""
    label = re.escape(name)
    paired = rf"""(?<![\w./-])(?:([^\W\d]\w*) )?{label}["']?[ \t]*[=:][ \t]*["']?{_WORD}"""
    alone = rf"^()[ \t]*{label}[ \t,;]+(?=[-+.\d*]|(?i:nan|inf)){_WORD}[ \t\r]*$"
    for pattern in (paired, alone, f"(?i){paired}", f"(?i){alone}"):
        found = [pair for pair in re.findall(pattern, text, re.MULTILINE) if f"{pair[0]} {name}" not in names]
        last = {f"{before} {name}".strip(): word for before, word in found}
        if len(set(last.values())) > 1:
            raise LocumError(
                f"{source} has {listing(map(repr, last))}. Say which is meant by naming the output so, or "
                "by a regular expression for each output."
            )
        if found:
            return found[-1][1]
    return None


def _bare(text: str, names: list[str]) -> dict[str, str | None]:
    """The last line, if it is one number for each output and no header could say otherwise."""
    *earlier, last = text.strip().splitlines() or [""]
    cells = re.split(r"[\s,;]+", last.strip(" \t[]()"))
    mention = re.compile(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    if len(names) > 1 and any(map(mention.search, earlier)):
        return {}
    if len(cells) == 1 and len(names) > 1:  # one on each line
        cells = text.split()
    numbers = all(spelling.is_number(cell) or cell.lower() in spelling.MISSING for cell in cells)
    return dict(zip(names, cells, strict=True)) if last and numbers and len(cells) == len(names) else {}


def _last_row(content: bytes, source: str, names: list[str]) -> dict[str, str | None]:
    try:
        table = text_table(content, source, Reading())
        columns = [table.as_written(find_name(name, table.names)) for name in names]
    except LocumError:
        return {}
    return {name: str(column[-1].as_py()) for name, column in zip(names, columns, strict=True)}


def _number(word: str, name: str, source: str) -> float:
    word = word.strip()
    word = word[:-1] if re.search(r"[.eE].*\d\.$", word) else word  # a sentence's full stop
    if word.lower().lstrip("+-") in ("nan", "inf", "infinity", "none", "null"):
        return math.nan
    value = None if spelling.reads_two_ways(word) and "," in word else spelling.to_number(word, ".")
    if not isinstance(value, float):
        raise LocumError(f"{source} gives {word[:80]!r} for {name!r}, which is not plainly one real number.")
    return value
