"""Finding a command's outputs in what it printed or wrote.

The last value of an output counts, because earlier ones are starting values or steps. If that one is in doubt, the
run fails: a wrong result costs more than a run.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from locum.errors import LocumError, listing
from locum.execution.printed_table import Found, cells, in_last_row, is_numeric, require_whole
from locum.tables import spelling

# A value ends at a space, a bracket or a quote, or at a comma that is not between digits.
_WORD = r"""(?P<word>(?:[^\s,;"'()\[\]{}]|(?<=\d)[,'](?=\d))*)"""
_SPACED_EXPONENT = re.compile(r"(\d\.\d*|\.\d+) ?([eEdD]) ?([-+]?) ?(\d{1,3})(?![\w.]| *=)")
# What may follow a value and change its meaning: another number, a power of ten, an imaginary part, an exponent.
_MORE_OF_THE_NUMBER = re.compile(
    r"\s+[-+]?\.?\d|\s*[x×*·]\s*10|\s*[-+]\s*[\d.]+\s*[ij]\b|\s+[eEdD]\s*(?:[-+]|\d+\b(?!\.))"
)
# Words that mark a starting value, as in `initial cl = 0` and `cl = 0 (initial guess)`.
_BEFORE_A_START = re.compile(r"(?i)\b(?:initial|starting|start|guess)\b(?!.*\b(?:final|end|result)\b)")
_AFTER_A_START = re.compile(r"(?i)\W*(?:initial|starting|start|guess)(?: [a-z]+)?\W*")
# Not `diverged: false`. A run of null bytes is what a crash leaves at the end of a file.
_BREAKDOWN = re.compile(
    r"(?i)(?<!not )\b(?:diverged|aborted|fatal error|floating point exception)\b(?![\"']?\s*[=:]\s*(?:0|f|no))|\0"
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def read_outputs(
    content: bytes, source: str, outputs: Sequence[str] | Mapping[str, str], old: int = 0, deck: Iterable[str] = ()
) -> dict[str, float]:
    """The outputs, each by its pattern; or else from JSON, `name = value` lines, a table or bare numbers.

    Args:
        content: The printout.
        source: What messages call it.
        outputs: Names, or regular expressions by name.
        old: How many bytes at its start were there before the run.
        deck: The lines of the solver's input, which it may echo.
    """
    lines = _lines(content)
    ignored = set(range(len(_lines(content[:old])) - 1)) | _echoes(lines, deck)
    if isinstance(outputs, Mapping):
        printout = _Printout(lines, source, ignored)
        words = printout.words({name: printout.matched(pattern, name) for name, pattern in outputs.items()})
    elif not (words := _from_json("\n".join(lines), source, list(outputs))):
        printout = _Printout([_joined_exponents(line) for line in lines], source, ignored)
        words = printout.named(list(outputs))
    if missing := [name for name in outputs if words.get(name) is None]:
        empty = "" if content.strip() else " It is empty."
        raise LocumError(f"{source} holds no value for {listing(map(repr, missing))}.{empty}")
    return {name: _number(str(words[name]), name, source) for name in outputs}


@dataclass(frozen=True)
class _Printout:
    """`ignored` has the numbers of the lines that are not this run's results."""

    lines: list[str]
    source: str
    ignored: set[int]

    def named(self, names: list[str]) -> dict[str, str | None]:
        """Each output from a labelled value or from a table, whichever comes later."""
        labelled = {name: self._labelled(name, names) for name in names}
        last: dict[str, Found] = {}
        for name, values in labelled.items():
            after = values[-1].line + 1 if values else 0
            row = in_last_row([""] * after + self.lines[after:], name, self.source, numbers_only=bool(values))
            if found := [each for each in [*values, row] if each and each.line not in self.ignored]:
                last[name] = found[-1]
        bare = self._bare(names)
        if all(found.word is None for found in last.values()):
            return bare
        if all(values and values[-1] is last.get(name) for name, values in labelled.items()):
            self._require_whole_step(labelled)
            self._require_nothing_later(last, bare)
        return self.words(last)

    def words(self, values: Mapping[str, Found | None]) -> dict[str, str | None]:
        """The values as words, unless the solver says after them that it broke down, whatever its exit status."""
        found = {name: each for name, each in values.items() if each}
        end = max((each.line for each in found.values()), default=len(self.lines))
        if later := next(filter(_BREAKDOWN.search, self.lines[end + 1 :]), None):
            raise LocumError(f"After its last values, {self.source} has {later.strip()!r:.200}.")
        return {name: each.word for name, each in found.items()}

    def matched(self, pattern: str, name: str) -> Found | None:
        """The last match of the user's pattern, unless it cuts a number or a later value is spoilt."""
        text = "\n".join(self.lines)
        matches = list(re.finditer(pattern, text, re.MULTILINE))
        if not matches or matches[-1][1] is None:
            return None
        match = matches[-1]
        if (line := text.count("\n", 0, match.start(1))) in self.ignored:
            return None
        if (whole := _whole_number_around(match)) is not None:
            raise LocumError(
                f"The pattern for {name!r} takes {match[1]!r}, but {self.source} has {whole!r}. Let it take the "
                "whole number."
            )
        if later := _spoilt_after(match, several=len(matches) > 1):
            raise LocumError(f"The last value of {name!r} in {self.source} is spoilt or cut: {later.strip()!r:.200}.")
        if match.end(1) == len(text):
            require_whole([each[1] or "" for each in matches[-4:]], self.source)
        return Found(line, _joined_exponents(match[1]))

    def _labelled(self, name: str, names: list[str]) -> list[Found]:
        """The values after `name =` or `name:`, or alone on a line with the name.

        `final stress = 80` gives the stress, but `yield stress = 250` does not, and only the user can tell which
        is which. So the name must always come with the same words, or with the same value.
        """
        label = rf"{re.escape(name)}(?P<after> ?\[[^]]*\]| \([^)]*\))?"
        paired = rf"""(?<![\w./-])(?:(?P<before>[^\W\d]\w*) )?{label}["']?\s*[=:]\s*["']?{_WORD}"""
        alone = rf"^(?P<before>)\s*{label}[\s,;]+(?=[-+.\d*]|(?i:nan|inf)){_WORD}\s*(?:[^\W\d]\S*|\[.*\])?\s*$"
        mentions = [k for k, line in enumerate(self.lines) if name.lower() in line.lower() and k not in self.ignored]
        for flags in (re.NOFLAG, re.IGNORECASE):
            matches = [
                (k, match)
                for k in mentions
                for match in [*re.finditer(paired, self.lines[k], flags)] or re.finditer(alone, self.lines[k], flags)
                if f"{match['before']} {name}" not in names
            ]
            if matches:
                break
        results = [(k, match) for k, match in matches if not _is_starting_value(match)]
        # Starting values after the last result mean that the solver began again, unless that was called final.
        ended = results and (results[-1] == matches[-1] or "final" in results[-1][1].string.lower())
        matches = results if ended else []
        by_label = {f"{m['before'] or ''} {name}{m['after'] or ''}".strip(): m["word"] for _, m in matches}
        if len(set(by_label.values())) > 1:
            raise LocumError(
                f"{self.source} has {listing(map(repr, by_label))}. Say which is meant by naming the output so, "
                "or by a regular expression for each output."
            )
        found = [Found(k, match["word"]) for k, match in matches]
        if matches:
            line, match = matches[-1]
            rest = match.string[match.end("word") :]
            if _MORE_OF_THE_NUMBER.match(rest):
                found[-1] = Found(line, match["word"] + rest)
            elif line == len(self.lines) - 1 and not rest:
                require_whole([match["word"] for _, match in matches[-4:]], self.source)
        return found

    def _require_nothing_later(self, labelled: dict[str, Found], bare: dict[str, str | None]) -> None:
        """Refuse labelled values that look like starting values, since an empty table or bare numbers follow."""
        ending = cells(next(line for line in reversed(self.lines) if line.strip()))
        if 2 * len(labelled.keys() & set(ending)) > len(ending) > 1 and not any(map(is_numeric, ending)):
            raise LocumError(f"{self.source} begins a table, and has no row in it.")
        if len(bare) > 1 and bare != {name: each.word for name, each in labelled.items()}:
            raise LocumError(f"{self.source} has labelled values, and then others without labels.")

    def _require_whole_step(self, labelled: dict[str, list[Found]]) -> None:
        """Refuse outputs that were printed in turn at every step, when the last step has only the first ones."""
        first, *others = sorted(labelled, key=lambda name: (labelled[name][0].line, -len(labelled[name])))
        steps = labelled[first]
        for name in others:
            if len(labelled[name]) == len(steps) - 1 and steps[-1].word != steps[-2].word:
                triples = zip(steps, labelled[name], steps[1:], strict=False)
                if all(before.line <= value.line < after.line for before, value, after in triples):
                    raise LocumError(f"The last step in {self.source} has a value for {first!r} and none for {name!r}.")

    def _bare(self, names: list[str]) -> dict[str, str | None]:
        """The last line, if it is one number for each output and no header could give them another order."""
        filled = [k for k, line in enumerate(self.lines) if line.strip()]
        rows = [cells(self.lines[k]) for k in filled[-3:]]
        if not filled or filled[-1] in self.ignored:
            return {}
        mention = re.compile(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w|\s*[=:])")
        if len(names) > 1 and any(mention.search(self.lines[k]) for k in filled):
            return {}
        *earlier, last = rows
        if len(earlier) == 2 and len(earlier[0]) == len(earlier[1]) > len(last) and all(map(is_numeric, earlier[1])):
            return {}  # the cut row of a wider table
        if len(last) == 1 and len(filled) == len(names):  # one on each line
            last = [self.lines[k].strip() for k in filled]
        if len(last) == len(names) and all(is_numeric(cell) or cell.lower() in spelling.MISSING for cell in last):
            return dict(zip(names, last, strict=True))
        return {}


def _is_starting_value(match: re.Match[str]) -> bool:
    """Whether the words around a labelled value say that it is where the solver started from."""
    before, after = match.string[: max(match.start(), match.end("before"))], match.string[match.end("word") :]
    return any(
        (
            _BEFORE_A_START.search(before),
            _AFTER_A_START.fullmatch(after),
            _AFTER_A_START.fullmatch(match["after"] or ""),
        )
    )


def _joined_exponents(text: str) -> str:
    """`1.2 E+03` as `1.2E+03`."""
    return _SPACED_EXPONENT.sub(r"\1\2\3\4", text)


def _lines(content: bytes) -> list[str]:
    """The last is empty if the text has a final line end."""
    return re.split(r"\r\n|[\r\n]", _COLOUR_CODE.sub("", content.decode("utf-8-sig", "replace")))


def _echoes(lines: list[str], deck: Iterable[str]) -> set[int]:
    """The lines that first repeat a line of the input. A later repeat may be a result with the same value."""
    unseen = {" ".join(line.split()) for line in deck if re.search(r"[^\W\d].*\d", line)}
    echoes = set()
    for k, line in enumerate(lines if unseen else ()):
        if (words := " ".join(line.split())) in unseen:
            unseen.remove(words)
            echoes.add(k)
    return echoes


def _whole_number_around(match: re.Match[str]) -> str | None:
    """The number in the text, if the pattern's group took only a part of it, without its sign or its exponent."""
    text, (start, end) = match.string, match.span(1)
    before = re.search(r"(?:\d[\d.]*[eEdD])?(?:(?<![^\W\d])[-+−])?[\d.]*\Z", text[max(start - 40, 0) : start])
    comma = r"|,\d+" if match.end() == end and "." not in match[1] else ""
    after = re.match(rf"(?:\d*\.\d+|\d+{comma})?(?: ?[eEdD] ?[-+]? ?\d{{1,3}}(?![\w.])|[-+]\d{{3}}\b)?", text[end:])
    assert before and after
    whole = before[0] + match[1] + after[0]
    value = spelling.to_number(_joined_exponents(whole), ".")
    return whole if value is not None and whole != match[1] and value != spelling.to_number(match[1], ".") else None


def _spoilt_after(match: re.Match[str], several: bool) -> str | None:
    """A later line that begins like the matched ones, but which the pattern missed since it has no number."""
    label, rest = match.string[match.start() : match.start(1)].strip(), match.string[match.end() :]
    if not re.search(r"[^\W\d]", label):  # the pattern matches rows of a table
        following = "".join(rest.split("\n")[1:2])
        return following if several and re.match(r"\s*[-+]?\.?\d", following) else None
    similar = re.sub(r"\d+", r"\\d+", r"\s*".join(map(re.escape, label.split())))
    no_number = r"(?![ \t]*[-+]?\.?\d)" if label[-1] in "=:" else r"\s*(?:\*|[-+]?(?i:nan|inf)\b)"
    later = re.search(rf"(?<!\w){similar}{no_number}.*", rest)
    return later[0] if later else None


def _from_json(text: str, source: str, names: list[str]) -> dict[str, str | None]:
    """The outputs in a JSON document: a list of them, or the keys of their names that are least deeply nested."""
    try:
        document = json.loads(text)
    except ValueError:
        whole_or_last_line = (text, text.rstrip().rpartition("\n")[2])
        if any(re.match(r'\s*\{\s*"', each) and each.count("{") > each.count("}") for each in whole_or_last_line):
            raise LocumError(f"{source} breaks off within its JSON.") from None
        return {}
    if isinstance(document, list) and len(document) == len(names) and not isinstance(document[0], dict | list):
        document = dict(zip(names, document, strict=True))
    words: dict[str, str | None] = {}
    for name in names:
        by_path = {path: str(value) for path, value in _entries(document, ()) if path[-1].lower() == name.lower()}
        by_path = {path: word for path, word in by_path.items() if path[-1] == name} or by_path
        depth = min(map(len, by_path), default=0)
        nearest = {".".join(path): word for path, word in by_path.items() if len(path) == depth}
        if len(set(nearest.values())) > 1:
            raise LocumError(f"{source} has {listing(map(repr, nearest))}. Give a regular expression for {name!r}.")
        if nearest:
            words[name] = nearest.popitem()[1]
    return words


def _entries(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value in a JSON document, with the keys that lead to it. Of a list of steps, only the last counts."""
    if isinstance(node, list) and node:
        yield from _entries(node[-1], path)
    elif isinstance(node, dict):
        for key, value in node.items():
            yield (*path, key), value
            yield from _entries(value, (*path, key))


def _number(word: str, name: str, source: str) -> float:
    word = word.strip()
    word = word[:-1] if re.search(r"[.eE].*\d\.$", word) else word  # a sentence's full stop
    if word.lower().lstrip("+-") in ("nan", "inf", "infinity", "none", "null"):
        return math.nan
    value = None if spelling.reads_two_ways(word) and "," in word else spelling.to_number(word, ".")
    if not isinstance(value, float):
        raise LocumError(f"{source} gives {word[:80]!r} for {name!r}, which is not plainly one real number.")
    return value
