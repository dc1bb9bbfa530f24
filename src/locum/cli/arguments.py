"""Arguments that several commands share, lists of names, and the files that results are written to."""

import csv
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from locum.errors import LocumError, NameIndex, listing
from locum.files import TABLE, FileKind, check_writable, replacing

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `locum fit`.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A TOML file that describes the study.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CsvFile = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
]

FailedValue = Annotated[
    list[str] | None,
    typer.Option(metavar="NUMBER|none", help="What a failed run has for a result, such as -999. Repeatable."),
]

Block = Annotated[
    str | None, typer.Option(metavar="N|all", help="Which of the file's tables to read. By default, the last.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook to read.")]
Separator = Annotated[str | None, typer.Option(metavar="CHAR", help="What separates cells, if in doubt.")]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark, if in doubt.")]
Missing = Annotated[
    list[str] | None, typer.Option(metavar="WORD", help="A word or number that means no value. Repeatable.")
]
Text = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns that hold categories, not numbers.")]


def failed_values(words: Sequence[str]) -> list[float] | str | None:
    """The words of `--failed-value` as `locum.fit` takes them: numbers, "auto", or None for `none`."""
    if len(words) == 1 and words[0].lower() in ("none", "false", "auto"):
        return "auto" if words[0].lower() == "auto" else None
    try:
        return [float(word) for word in words]
    except ValueError:
        raise LocumError(
            f"--failed-value takes numbers, or none, not {listing(words)}. Declare a word with --missing."
        ) from None


def select_names(
    texts: Sequence[str], known: Sequence[str], what: str = "column", taken: Collection[str] = ()
) -> list[str]:
    """The names, as `known` spells them, in lists such as `a,b,p_*`. Each comes once, in the order given.

    `*` stands for any text and `?` for any character, but a pattern skips the names that are `taken`. A known
    name is never read as a pattern or a list, so it may hold those marks or commas, as `Thrust (lbf, output)` does.
    """
    index, names = NameIndex(known, what), []
    longest = 1 + max((name.count(",") for name in known), default=0)
    for text in texts:
        parts, start = text.split(","), 0
        while start < len(parts):
            spans = (",".join(parts[start : start + count]) for count in range(longest, 1, -1))
            name = next((span for span in spans if span in index), parts[start]).strip()
            start += 1 + name.count(",")
            if name not in index and {"*", "?"} & set(name):
                names += _matching(name, [each for each in known if each not in taken], what)
            elif name:
                names.append(known[index.find(name)])
    return list(dict.fromkeys(names))


def _matching(pattern: str, known: Sequence[str], what: str) -> list[str]:
    literal_brackets = pattern.replace("[", "[[]").casefold()  # as in `p_* [Pa]`
    if names := [name for name in known if fnmatchcase(name.casefold(), literal_brackets)]:
        return names
    raise LocumError(f"No {what} matches {pattern!r}. Choose from: {listing(known, 20)}.")


def check_destination(path: Path | None, *sources: Path | None, kind: FileKind | None = None) -> None:
    """Refuse a result's path if it is one of the command's other files, or cannot take a file of this kind."""
    if path is None or path.is_char_device() or path.is_fifo():
        return
    for source in filter(None, sources):
        linked = os.path.exists(path) and os.path.exists(source) and path.samefile(source)
        if linked or os.path.realpath(path) == os.path.realpath(source):
            raise LocumError(f"Writing {path} would overwrite {source}. Choose another name.")
    if kind is not None:
        check_writable(path, kind)


def table_kind(description: str, accepts: Callable[[list[str]], bool]) -> FileKind:
    """The CSV files whose header `accepts` takes. So a table of runs is not replaced by one of another purpose."""

    def matches(path: Path) -> bool:
        if not TABLE.matches(path):
            return False
        with path.open(encoding="utf-8-sig", newline="") as stream:
            header, *rows = islice(filter(None, csv.reader(stream)), 2)
        return not rows or accepts(header)

    return FileKind(description, matches)


@contextmanager
def csv_destination(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".locum"):
        raise LocumError(f"The result is CSV, so {path} is a misleading name. End it in .csv.")
    else:
        with replacing(path, TABLE) as stream:
            yield stream
