"""Arguments that several commands share, and checks that are due before any long work."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from locum.errors import LocumError
from locum.files import TABLE, replacing

if TYPE_CHECKING:
    from locum.tables import Reading

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `locum fit`.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A TOML file that describes the study.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CsvFile = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
]

FailedValue = Annotated[
    float | None, typer.Option(metavar="NUMBER", help="What a failed run has in every output, such as -1.")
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
Text = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column of categories, not numbers. Repeatable.")
]


def reading_of(**given: Any) -> Reading:
    from locum.tables import Reading

    return Reading(**{option: value for option, value in given.items() if value is not None})


def split_names(texts: Sequence[str] | None, known: Sequence[str] = ()) -> list[str]:
    """The names in `a,b` lists. A known name may hold commas itself, as `Thrust (lbf, output)` does."""
    folded = {name.casefold() for name in known}
    names = []
    for text in texts or ():
        parts = text.split(",")
        while parts:
            spans = range(len(parts), 1, -1)
            span = next((n for n in spans if ",".join(parts[:n]).strip().casefold() in folded), 1)
            names.append(",".join(parts[:span]).strip())
            parts = parts[span:]
    return [name for name in names if name]


def check_destination(path: Path | None, *sources: Path | None) -> None:
    """Refuse a result's path if it cannot be written, or if it is one of the command's other files."""
    if path is None:
        return
    target = Path(os.path.realpath(path))
    if target.is_char_device() or target.is_fifo():
        return
    for source in filter(None, sources):
        if target == Path(os.path.realpath(source)) or (
            os.path.exists(target) and os.path.exists(source) and target.samefile(source)
        ):
            raise LocumError(f"Writing {path} would overwrite {source}. Choose another name.")
    if target.is_dir():
        raise LocumError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise LocumError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise LocumError(f"Cannot write {path}: permission denied.")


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
