"""The journal: a line of JSON for each thing that happens in a study, on disk before the study goes on."""

import json
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from locum.errors import LocumError
from locum.execution.fingerprints import Setup, run_key
from locum.execution.outcome import Outcome
from locum.execution.simulator import Run

FORMAT = "locum journal"
VERSION = 1

_OPENING = json.dumps({"format": FORMAT})[:-1].encode()


class Journal:
    """What a study has done. It is safe to use from several threads.

    Attributes:
        path: Its file. Without one, it is kept in memory alone.
        inputs: The inputs' descriptions, by name.
        home: The folder of the runs' own files, which moves with the journal.
        setup: The simulator's set-up.
        salt: What the set-up's secret digests are salted with. Early journals have none.
        fits: The record of each fit, by the number of runs that it had.
        discarded: The runs that were set aside, by number.
        saved: False once an entry could not be written to the file.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.entries: list[dict[str, Any]] = []
        self.inputs: dict[str, dict[str, Any]] = {}
        self.home: Path | None = None
        self.setup: Setup = {}
        self.salt = ""
        self.fits: dict[int, dict[str, Any]] = {}
        self.discarded: dict[int, Run] = {}
        self.next_number = 0
        self.saved = True
        self._runs: dict[int, Run] = {}
        self._lock = threading.RLock()
        self._length = 0  # of the file, without a torn last line
        self._line_is_open = False
        self._closed = False

    def __len__(self) -> int:
        """How many runs are planned, under way or ended."""
        return len(self._runs)

    def __getitem__(self, number: int) -> Run:
        return self._runs[number]

    def runs(self) -> list[Run]:
        """All runs that count, by number, so that their order does not depend on which ended first."""
        with self._lock:
            return [self._runs[number] for number in sorted(self._runs)]

    def outcomes(self) -> dict[int, Outcome]:
        return {run.number: run.outcome for run in self.runs() if run.outcome}

    def unfinished(self) -> list[Run]:
        return [run for run in self.runs() if run.outcome is None]

    @property
    def has_results(self) -> bool:
        return any(not outcome.error for outcome in self.outcomes().values())

    def begin(self, inputs: list[dict[str, Any]], setup: Setup, salt: str, folder: str | None) -> None:
        """Write the header."""
        header = {"simulator": setup, "salt": salt, "inputs": inputs, "folder": folder}
        self._record({"format": FORMAT, "version": VERSION} | header)

    def change_setup(self, setup: Setup, salt: str) -> None:
        self._record({"event": "set-up", "simulator": setup, "salt": salt})

    def plan(self, points: Sequence[Mapping[str, Any]]) -> list[int]:
        """Give numbers to new runs. A batch is one line, so that a crash leaves all of it or none."""
        numbers = list(range(self.next_number, self.next_number + len(points)))
        self.replan(dict(zip(numbers, points, strict=True)))
        return numbers

    def replan(self, points: Mapping[int, Mapping[str, Any]]) -> None:
        """Record the inputs of runs by their numbers. This corrects a run, or brings back one that was set aside."""
        if points:
            rows = [[point[name] for name in self.inputs] for point in points.values()]
            self._record({"event": "plan", "runs": list(points), "x": rows})

    def start(self, number: int) -> Run:
        """A run that is taken up again keeps its key, and so finds its files even after a harmless change."""
        run, now = self[number], datetime.now(UTC).isoformat(timespec="milliseconds")
        key = run.key or run_key(run.inputs, self.setup)
        self._record({"event": "start", "run": number, "time": now, "key": key})
        return self[number]

    def end(self, number: int, outcome: Outcome) -> None:
        fields = {name: value for name, value in asdict(outcome).items() if value != ""}
        self._record({"event": "end", "run": number} | fields)

    def set_aside(self, numbers: Sequence[int]) -> None:
        """These runs no longer count, towards the model or the budget."""
        if numbers:
            self._record({"event": "set aside", "runs": list(numbers)})

    def record_fit(self, record: dict[str, Any]) -> None:
        if self.fits.get(record["runs"]) != record:
            self._record({"event": "fit"} | record)

    def close(self) -> None:
        """Refuse further entries, since another study may now open the file."""
        with self._lock:
            self._closed = True

    def as_bytes(self) -> bytes:
        with self._lock:
            return b"".join(map(_line, self.entries))

    @staticmethod
    def read(path: Path) -> Journal:
        """Read a journal without changing or locking it. A torn last line is left out."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise LocumError(f"Cannot read the journal {path}: {error.strerror}.") from error
        if not _OPENING.startswith(content.rstrip(b"\0")[: len(_OPENING)]):
            raise LocumError(f"{path} is not a locum journal. It is left as it is; choose another name.")
        journal, lines = Journal(path), content.splitlines(keepends=True)
        for count, line in enumerate(lines, 1):
            try:
                if line.strip():
                    journal._apply(json.loads(line))
            except LocumError:
                raise
            except (LookupError, TypeError, ValueError) as error:
                if count == len(lines) and isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
                    break
                message = f"Line {count} of the journal {path} is damaged ({error}). Mend or delete that line."
                raise LocumError(message) from None
            journal._length += len(line)
            journal._line_is_open = not line.endswith(b"\n")
        return journal

    def _record(self, entry: dict[str, Any]) -> None:
        with self._lock:
            if self._closed:
                raise LocumError("The study has ended.")
            self._apply(entry)
            if self.path is not None:
                self._append(self.path, b"\n" * self._line_is_open + _line(entry))

    def _append(self, path: Path, data: bytes) -> None:
        try:
            with path.open("ab") as stream:
                if stream.tell() > self._length:
                    stream.truncate(self._length)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            self.saved = False
            raise LocumError(f"Cannot write the journal {path}: {error.strerror or error}.") from error
        self._length += len(data)
        self._line_is_open = False

    def _apply(self, entry: dict[str, Any]) -> None:
        """Bring the state up to date with one entry. Events that this version does not know are skipped."""
        match entry["event"] if self.entries else "header":
            case "header":
                self._apply_header(entry)
            case "set-up":
                self.setup, self.salt = dict(entry["simulator"]), str(entry["salt"])
            case "plan":
                for number, row in zip(entry["runs"], entry["x"], strict=True):
                    run = self._runs.get(number) or self.discarded.pop(number, None) or Run(number, {})
                    self._runs[number] = replace(run, inputs=dict(zip(self.inputs, row, strict=True)))
                    self.next_number = max(self.next_number, number + 1)
            case "start" if entry["run"] in self._runs:
                self._runs[entry["run"]] = replace(self[entry["run"]], key=str(entry.get("key", "")))
            case "end":
                if entry["run"] not in self._runs:
                    raise ValueError("the run was never planned")
                self._runs[entry["run"]] = replace(self[entry["run"]], outcome=_outcome(entry))
            case "set aside":
                self.discarded |= {number: self._runs.pop(number) for number in entry["runs"]}
            case "fit":
                self.fits[int(entry["runs"])] = {key: entry[key] for key in entry if key != "event"}
        self.entries.append(entry)

    def _apply_header(self, header: dict[str, Any]) -> None:
        if header["version"] > VERSION:
            raise LocumError(
                f"{self.path} has journal version {header['version']}, from a newer locum; this one reads up to "
                f"version {VERSION}. Upgrade locum to open it."
            )
        self.inputs = {str(each["name"]): each for each in header["inputs"]}
        self.setup, self.salt = dict(header["simulator"]), str(header.get("salt", ""))
        if self.path is not None and header["folder"] is not None:
            self.home = Path(os.path.normpath(self.path.parent / header["folder"]))


def is_journal(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(len(_OPENING)) == _OPENING
    return False


def _outcome(entry: dict[str, Any]) -> Outcome:
    y = None if entry["y"] is None else Outcome.of(entry["y"], 0.0).y
    if y is None and not entry.get("error"):
        raise ValueError("the run has neither outputs nor an error")
    return Outcome(y, str(entry.get("error", "")), float(entry["seconds"]), str(entry.get("folder", "")))


def _line(entry: Mapping[str, Any]) -> bytes:
    return json.dumps(entry, allow_nan=False).encode() + b"\n"
