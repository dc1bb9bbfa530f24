"""A study file: the arguments of `locum.adapt`, in TOML. Its paths start from its own folder."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from locum.cli.fit_config import read_toml, technique_from, with_nones
from locum.errors import LocumError, find_name
from locum.model import load
from locum.studies import Command, adapt
from locum.studies.settings import FIT_OPTIONS

_ONLY_IN_PYTHON = ("simulator", "vectorized", "acquisition", "executor", "progress", "options")
_KEYS = [name for name in inspect.signature(adapt).parameters if name not in _ONLY_IN_PYTHON]
_KEYS += [*FIT_OPTIONS, "command", "scheduler"]
_COMMAND_KEYS = [name for name in inspect.signature(Command).parameters if name != "here"]


def read_study(path: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """The file's settings, overridden by those `given` on the command line. `command` stays a table."""
    settings = {_KEYS[find_name(key, _KEYS, "setting")]: value for key, value in read_toml(path).items()}
    if not isinstance(settings.get("inputs"), dict):
        raise LocumError(f"{path} needs a table [inputs], with a line such as: mach = [0.3, 0.85]")
    settings.setdefault("journal", f"{path.stem}.jsonl")
    for key in settings.keys() & {"journal", "start", "base"}:
        if not isinstance(settings[key], str):
            raise LocumError(f"{path}: {key} must be a file name, not {settings[key]!r}.")
        settings[key] = path.parent / settings[key]
    if "base" in settings:
        settings["base"] = load(settings["base"])
    if "technique" in settings:
        settings["technique"] = technique_from(settings["technique"])
    return with_nones(settings) | {key: value for key, value in given.items() if value is not None}


def command_from(table: object, outputs: Any, path: Path) -> Command:
    """The outputs may be named in the command's table, or above it."""
    entries: dict[str, Any] = table if isinstance(table, dict) else {"arguments": table}
    what = "setting of [command] named"
    options = {_COMMAND_KEYS[find_name(key, _COMMAND_KEYS, what)]: value for key, value in entries.items()}
    if options.get("arguments") is None:
        raise LocumError(f'{path} needs a table [command], with a line such as: arguments = ["solver", "{{mach}}"]')
    return Command(**({"outputs": outputs} if outputs else {}) | options, here=path.parent)
