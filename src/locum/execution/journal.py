"""The journal: a line of JSON for each thing that happens in a study, on disk before the study goes on."""

import itertools
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from locum.errors import LocumError
from locum.execution.outcome import Outcome
from locum.execution.supervisor import STATE
from locum.inputs import InputSpace, Variable

FORMAT = "locum journal"
VERSION = 1

_OPENING = json.dumps({"format": FORMAT})[:-1].encode()


class Journal:
    """What a study has done. Without a `path` it is kept in memory alone.

    `points` has the inputs of every run that is planned or made, by its number, and `outcomes` what those
    that ended gave. A run that is set aside leaves both. `rounds` has each fit's record, by the runs it had.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.entries: list[dict[str, Any]] = []
        self.points: dict[int, list[Any]] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.started: set[int] = set()
        self.rounds: dict[int, dict[str, Any]] = {}
        self.next_number = 0
        self._lock = threading.RLock()
        self._length = 0  # of the file's sound part
        self._closed = False
        self.whole = True  # whether the file has all the entries

    @property
    def header(self) -> dict[str, Any]:
        return self.entries[0]

    @property
    def home(self) -> Path | None:
        """The folder of the runs' own files. It moves with the journal."""
        folder = self.header["folder"]
        return None if self.path is None or folder is None else Path(os.path.normpath(self.path.parent / folder))

    def ended(self) -> dict[int, Outcome]:
        """The outcomes so far, in the order in which they came."""
        with self._lock:
            return dict(self.outcomes)

    def unfinished(self) -> list[int]:
        with self._lock:
            return [number for number in self.points if number not in self.outcomes]

    def plan(self, points: Sequence[list[Any]]) -> list[int]:
        """A batch is one line, so that a crash leaves all of it or none."""
        numbers = list(range(self.next_number, self.next_number + len(points)))
        self._record({"event": "plan", "runs": numbers, "x": list(points)})
        return numbers

    def start(self, number: int) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._record({"event": "start", "run": number, "time": now})

    def end(self, number: int, outcome: Outcome) -> None:
        fields = {name: value for name, value in asdict(outcome).items() if value != ""}
        self._record({"event": "end", "run": number} | fields)

    def set_aside(self, numbers: Sequence[int]) -> None:
        if numbers:
            self._record({"event": "set aside", "runs": list(numbers)})

    def note_fit(self, record: dict[str, Any]) -> None:
        if self.rounds.get(record["runs"]) != record:
            self._record({"event": "fit"} | record)

    def _record(self, entry: dict[str, Any]) -> None:
        with self._lock:
            if self._closed:  # by now another study may hold the file
                raise LocumError("The study has ended.")
            self._apply(entry)
            if self.path is not None:
                self._append(self.path, _line(entry))

    def _append(self, path: Path, data: bytes) -> None:
        try:
            with path.open("ab") as stream:
                if stream.tell() > self._length:  # a torn line
                    stream.truncate(self._length)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            self.whole = False
            raise LocumError(f"Cannot write the journal {path}: {error.strerror or error}.") from error
        self._length += len(data)

    def _apply(self, entry: dict[str, Any]) -> None:
        match entry["event"] if self.entries else "header":
            case "plan":
                if {len(x) for x in entry["x"]} != {len(self.header["inputs"])}:
                    raise ValueError("a point does not fit the inputs")
                self.points |= dict(zip(entry["runs"], entry["x"], strict=True))
                self.next_number = max(self.next_number, max(entry["runs"]) + 1)
            case "start":
                self.started.add(entry["run"])
            case "end":
                if entry["run"] not in self.points:
                    raise ValueError("the run was never planned")
                y = None if entry["y"] is None else Outcome.of(entry["y"], 0.0).y
                if y is None and not entry.get("error"):
                    raise ValueError("the run has neither outputs nor an error")
                self.outcomes[entry["run"]] = Outcome(
                    y, str(entry.get("error", "")), float(entry["seconds"]), str(entry.get("folder", ""))
                )
            case "set aside":
                for number in entry["runs"]:
                    del self.points[number]
                    self.outcomes.pop(number, None)
            case "fit":
                self.rounds[int(entry["runs"])] = {key: entry[key] for key in entry if key != "event"}
        self.entries.append(entry)

    def as_bytes(self) -> bytes:
        with self._lock:
            return b"".join(map(_line, self.entries))

    @staticmethod
    def read(path: Path) -> Journal:
        """Read a journal without changing or locking it."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise LocumError(f"Cannot read the journal {path}: {error.strerror}.") from error
        if not _OPENING.startswith(content.rstrip(b"\0")[: len(_OPENING)]):
            raise LocumError(f"{path} is not a locum journal. It is left as it is; choose another name.")
        journal, lines = Journal(path), content.splitlines(keepends=True)
        for count, line in enumerate(lines, 1):
            try:
                entry = json.loads(line) if line.strip() else None
            except ValueError as error:
                if count == len(lines):
                    break
                raise _damaged(path, count, error) from error
            try:
                if count == 1:
                    _check_header(entry, path)
                if entry is not None:
                    journal._apply(entry)
            except (LookupError, TypeError, ValueError) as error:
                raise error if isinstance(error, LocumError) else _damaged(path, count, error) from None
            journal._length += len(line)
        return journal


@contextmanager
def opened(path: Path | None, study: Mapping[str, Any], home: Path | None) -> Iterator[Journal]:
    """The journal of `study`, new or resumed, for this caller alone. A new one takes `home` for its runs'
    folders, or a name like it if another study has."""
    journal = Journal(path)
    with _locked(path):
        if path is not None and path.exists():
            journal = Journal.read(path)
        if not journal.entries:
            folder = None if home is None or path is None else _relative(_claimed(home), path.parent)
            journal._record({"format": FORMAT, "version": VERSION, **study, "folder": folder})
        elif path is not None:
            _require_same(journal.header, study, path)
            if path.read_bytes()[journal._length - 1] != ord("\n"):
                journal._append(path, b"\n")
        try:
            yield journal
        finally:
            with journal._lock:
                journal._closed = True


def is_journal(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(len(_OPENING)) == _OPENING
    return False


def describe(space: InputSpace) -> list[dict[str, Any]]:
    """The inputs, as the header has them."""
    return [{"name": str(axis.name)} | _described(axis) for axis in space.variables]


def _described(axis: Variable) -> dict[str, Any]:
    """Computed numbers are rounded, since another machine may differ in the last digits."""
    marginal = axis.marginal
    if axis.categories:
        return {"categories": list(axis.categories)}
    if marginal.values is None:
        parameters = {key: float(f"{value:.13g}") for key, value in marginal.parameters.items()}
        return {"distribution": marginal.family} | parameters
    quantiles = marginal.ppf(np.arange(1, 21) / 21 - 1e-3)
    return {"distribution": marginal.family, "quantiles": [float(f"{value:.6g}") for value in quantiles]}


@contextmanager
def _locked(path: Path | None) -> Iterator[None]:
    if path is None:
        yield
        return
    if path.is_dir():
        raise LocumError(f"The journal {path} is a folder. Give a file name, such as runs.jsonl.")
    lock = FileLock(f"{path}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise LocumError(f"The journal {path} is in use by a study that is still running.") from None
    except OSError as error:
        raise LocumError(f"Cannot write the journal {path}: {error.strerror or error}.") from error
    try:
        yield
    finally:
        lock.release()


def _claimed(home: Path) -> Path:
    """A study never takes over another's folders, whose results it would mistake for its own."""
    for count in itertools.count(1):
        folder = home.with_name(home.name + f"-{count}" * (count > 1))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.glob("run-[0-9]*")) and not (folder / STATE).exists():
                (folder / STATE).mkdir()
                break
        except OSError as error:
            raise LocumError(f"Cannot make the runs' folder {folder}: {error.strerror}.") from error
    return folder


def _relative(folder: Path, start: Path) -> str:
    folder = folder.resolve()
    return (folder.relative_to(start) if folder.is_relative_to(start) else folder).as_posix()


def _line(entry: Mapping[str, Any]) -> bytes:
    return json.dumps(entry, allow_nan=False).encode() + b"\n"


def _check_header(header: Any, path: Path) -> None:
    if header["version"] > VERSION:
        raise LocumError(
            f"{path} has journal version {header['version']}, from a newer locum; this one reads up to "
            f"version {VERSION}. Upgrade locum to open it."
        )
    sound = isinstance(header["simulator"], dict) and isinstance(header["folder"], str | None)
    if not (sound and all(isinstance(each["name"], str) for each in header["inputs"])):
        raise ValueError("the header is incomplete")


def _damaged(path: Path, line: int, error: Exception) -> LocumError:
    return LocumError(f"Line {line} of the journal {path} is damaged ({error}). Mend or delete that line.")


def _require_same(header: Mapping[str, Any], study: Mapping[str, Any], path: Path) -> None:
    then, now = (
        {"inputs": [each["name"] for each in side["inputs"]]}
        | {f"input {each['name']!r}": each for each in side["inputs"]}
        | side["simulator"]
        for side in (header, study)
    )
    for key in then:
        if then[key] != now.get(key):
            raise LocumError(
                f"{path} is the journal of a different study: it has {key} {json.dumps(then[key]):.300}, and "
                f"this one has {json.dumps(now.get(key, 'none')):.300}. Name another journal. If the earlier "
                f"runs still hold, give {path.name} as its start."
            )
