"""Writing results safely: a file of another kind is never replaced, and a failed write leaves the earlier one whole."""

import csv
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from locum.errors import LocumError

type PathLike = str | os.PathLike[str]

_HEAD_BYTES = 4096
_SAMPLE_ROWS = 20
_NUMBER = re.compile(r"[-+.\de]+")


@dataclass(frozen=True)
class FileKind:
    """A kind of file that locum writes. `matches` tells from an existing file's content whether it is one."""

    description: str
    matches: Callable[[Path], bool]


def starts_with(signature: bytes) -> Callable[[Path], bool]:
    """A test of whether a file's first bytes match the regular expression `signature`."""

    def matches(path: Path) -> bool:
        with path.open("rb") as stream:
            return re.match(signature, stream.read(_HEAD_BYTES), re.DOTALL) is not None

    return matches


def _is_report(path: Path) -> bool:
    return starts_with(rb"\s*<!DOCTYPE html>")(path) and b'<p class="note">Made with locum ' in path.read_bytes()


def _is_csv(path: Path) -> bool:
    """Whether the first rows all have the header's number of fields."""
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            header, *rows = filter(None, islice(csv.reader(stream), _SAMPLE_ROWS))
    except ValueError, csv.Error:
        return False
    if len(header) == 1:  # any text without commas would pass, so more evidence is needed
        named_or_numeric = path.suffix.lower() == ".csv" or (rows and all(_NUMBER.fullmatch(row[0]) for row in rows))
        return bool(named_or_numeric) and not re.search("[;\t]", header[0])
    is_json = header[0].startswith("{")
    return not is_json and all(len(row) == len(header) for row in rows)


MODEL = FileKind("a locum model", starts_with(rb"PK\x03\x04.{26}model\.json"))  # a zip's first member
REPORT = FileKind("a report that locum wrote", _is_report)
TABLE = FileKind("a comma-separated table", _is_csv)


def check_writable(path: PathLike, kind: FileKind) -> None:
    """Refuse a path that cannot be written, or that holds a file of another kind. Call it before long work."""
    if _is_device(path):
        return
    target = Path(os.path.realpath(path))
    with writing(path):
        if target.is_dir():
            raise LocumError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not target.parent.is_dir():
            raise LocumError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
        if not os.access(target.parent, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise LocumError(f"Cannot write {path}: permission denied.")
        if target.exists() and target.stat().st_size and not kind.matches(target):
            raise LocumError(
                f"Writing {path} would overwrite a file that is not {kind.description}. "
                "Choose another name, or move that file away."
            )


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Within this block, an error of the operating system, such as a full disk, is reported as one about `path`."""
    try:
        yield
    except OSError as error:
        raise LocumError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: PathLike, kind: FileKind) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` in one step, once the block has ended without error."""
    check_writable(path, kind)
    with writing(path), _spool(path) if _is_device(path) else _draft(Path(os.path.realpath(path))) as stream:
        yield stream
        _flush_to_disk(stream)


def write_together(contents: Mapping[Path, bytes], kind: FileKind) -> None:
    """Write several files. None is replaced until all of them are on the disk."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            stream = drafts.enter_context(replacing(path, kind))
            stream.write(content)
            _flush_to_disk(stream)


@contextmanager
def _draft(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _spool(device: PathLike) -> Iterator[BinaryIO]:
    """A temporary file that is then copied to a device. A zip's writer needs to seek, which a device cannot."""
    with tempfile.TemporaryFile() as spool:
        yield cast(BinaryIO, spool)
        spool.seek(0)
        with open(device, "wb") as stream:
            shutil.copyfileobj(spool, stream)


def _is_device(path: PathLike) -> bool:
    """Whether this is a pipe or a device such as /dev/null, which is written to and never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def _flush_to_disk(stream: BinaryIO) -> None:
    stream.flush()
    os.fsync(stream.fileno())
