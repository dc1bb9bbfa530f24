"""The set-up of a simulator as plain data that a journal can hold, and the differences between two set-ups.

A set-up has an entry for each kind of thing that decides a run's outputs. Most entries are tables of digests by
name, so that a change can be named without keeping the content. None in place of a digest marks an item that the
simulator itself changes, such as a log.
"""

import hashlib
import json
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from locum.errors import LocumError, listing

type Setup = dict[str, Any]

CODE = f"code in Python {sys.version_info.major}.{sys.version_info.minor}"  # bytecode differs between versions

# For each kind that is a table: what messages call one of its items.
_ITEMS = {
    "templates": "the template",
    "files": "the file",
    "programs": "the program",
    "named files": "the file",
    "environment": "the environment variable",
    CODE: "the code of",
    "parameters": "the parameter",
    "constants": "the value of",
}
# Items of these kinds cannot be seen from every machine or in every call, so their absence is no change.
_NOT_ALWAYS_VISIBLE = ("programs", "named files", CODE, "constants")
HOW_OUTPUTS_ARE_READ = ("outputs", "output_file")
_NOT_CONTENT = ("__pycache__", ".git", ".DS_Store", "Thumbs.db")


@dataclass(frozen=True)
class Change:
    """One difference between two set-ups. `name` is the item's, or the kind's if that has no items."""

    kind: str
    name: str
    description: str

    def is_among(self, names: Collection[str]) -> bool:
        return self.name in names or self.kind in names


def changes_between(old: Setup, new: Setup) -> list[Change]:
    """Kinds that the old set-up did not record, as those of early journals, cannot be compared."""
    changes = []
    for kind, before in old.items():
        after = new.get(kind)
        if kind in _ITEMS and after is not None:
            names = before.keys() & after.keys() if kind in _NOT_ALWAYS_VISIBLE else before.keys() | after.keys()
            names -= {name for name in before if before[name] is None}
            for name in sorted(name for name in names if before.get(name) != after.get(name)):
                verb = "is new" if name not in before else "is gone" if name not in after else "has changed"
                changes.append(Change(kind, name, f"{_ITEMS[kind]} {name!r} {verb}"))
        elif _plain(kind, before) != _plain(kind, after) and (kind in new or not isinstance(before, dict)):
            description = f"the {kind} was {json.dumps(before):.300} and is now {json.dumps(after):.300}"
            changes.append(Change(kind, kind, description))
    return changes


def _plain(kind: str, value: Any) -> Any:
    """Outputs are matched by name, so their order is no change."""
    return sorted(value) if kind == "outputs" and isinstance(value, list) else value


def refusal(changes: list[Change], journal: Path | None) -> LocumError:
    """The error that names the changes, and both ways to go on."""
    names = [change.name if len(changes) <= 4 else change.kind for change in changes]
    names = list(dict.fromkeys(names))
    flags = " ".join(f"--harmless {json.dumps(name, ensure_ascii=False)}" for name in names)
    return LocumError(
        f"The runs in {journal or 'this study'} were made with another set-up: "
        f"{listing(change.description for change in changes)}. If that does not affect the results, resume with "
        f"harmless={names!r} (on the command line, {flags}). Otherwise undo the change, or start a new journal."
    )


def run_key(inputs: dict[str, Any], setup: Setup) -> str:
    """A digest that two runs share only if the solver is given the same."""
    return digest([inputs, {kind: each for kind, each in setup.items() if kind not in HOW_OUTPUTS_ARE_READ}])


def digest(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@lru_cache(1024)
def secret_digest(text: str, salt: str) -> str:
    """A digest that is slow to compute, so that a short secret cannot be found by trying many."""
    return hashlib.scrypt(ascii(text).encode(), salt=salt.encode(), n=2**13, r=8, p=1, dklen=10).hex()


def file_digest(path: Path) -> str:
    """The digest of a file's content. It is read again only when its size or its times have changed."""
    try:
        status = path.stat()
        return _content_digest(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        return f"unreadable: {error.strerror}"


@lru_cache(2**16)
def _content_digest(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:20]


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or all files in the folder but for caches and editors' backups."""
    if not path.is_dir():
        yield path
        return
    for each in sorted(path.iterdir()):
        if each.name not in _NOT_CONTENT and not each.name.endswith(("~", ".swp")):
            yield from files_under(each)
