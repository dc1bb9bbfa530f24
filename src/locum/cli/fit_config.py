"""What `locum fit` is asked to do: a TOML file's settings, overridden by the command line's."""

import inspect
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from locum.cli.arguments import failed_values
from locum.errors import LocumError, find_name
from locum.model import fit
from locum.tables import Reading
from locum.techniques import technique_class
from locum.training import Technique

FIT_OPTIONS = [name for name in inspect.signature(fit).parameters if name not in ("x", "y", "executor", "progress")]
_TABLE_OPTIONS = [field.name for field in fields(Reading)]
_KEYS = [*FIT_OPTIONS, *_TABLE_OPTIONS, "outputs", "cv_by", "scheduler"]
_FOLDS = {"cv", "cv_by"}
_LISTS = ("outputs", "inputs", "cv_by", "text", "missing", "failed_value")


def read_settings(path: Path | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, under the names of `locum.fit`'s options.

    `base` is a path. `inputs` is a list of names, and what the file says about them is under `distributions`.
    """
    settings = {_KEYS[find_name(key, _KEYS, "setting")]: value for key, value in read_toml(path).items()}
    if isinstance(settings.get("inputs"), dict):
        settings["distributions"] = {name: spec for name, spec in settings["inputs"].items() if spec != {}}
        settings["inputs"] = list(settings["inputs"])
    if path is not None and "base" in settings:
        settings["base"] = path.parent / str(settings["base"])
    given = {key: value for key, value in given.items() if key in _KEYS and value not in (None, (), [])}
    if given.keys() & _FOLDS:  # either option overrides both
        settings = {key: value for key, value in settings.items() if key not in _FOLDS}
    settings |= given
    for key in settings.keys() & _LISTS:
        values = settings[key] if isinstance(settings[key], list | tuple) else [settings[key]]
        settings[key] = [str(value) for value in values]
    settings = with_nones(settings)
    if "failed_value" in settings:
        settings["failed_value"] = failed_values(settings["failed_value"])
    if str(settings.get("cv")).isdecimal():
        settings["cv"] = int(settings["cv"])
    if settings.keys() >= _FOLDS:
        raise LocumError("Give either cv or cv_by, not both.")
    settings["technique"] = technique_from(settings.get("technique", "auto"))
    return settings


def with_nones(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with None where `cv` or `transform` is false or "none", since TOML has no None."""
    words = {key: str(settings[key]).lower() for key in settings.keys() & {"cv", "transform"}}
    return {**settings, **{key: None for key, word in words.items() if word in ("false", "none")}}


def reading_in(settings: Mapping[str, Any]) -> Reading:
    return Reading(**{key: settings[key] for key in _TABLE_OPTIONS if key in settings})


def read_toml(path: Path | None) -> dict[str, Any]:
    try:
        return {} if path is None else tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise LocumError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise LocumError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def technique_from(spec: object) -> Technique:
    """A technique from its name, or from a table of its name and options, which may hold further techniques."""
    options = dict(spec) if isinstance(spec, dict) else {"name": spec}
    if not isinstance(name := options.pop("name", None), str):
        raise LocumError('A technique is a name such as "gp", or a table with a name and its options.')
    kind = technique_class(name)
    known = [field.name for field in fields(kind)]
    what = f"option of {kind.name} named"
    return kind(**{known[find_name(key, known, what)]: _option(value) for key, value in options.items()})


def _option(value: object) -> object:
    if isinstance(value, list):
        return tuple(map(_option, value))
    return technique_from(value) if isinstance(value, dict) and "name" in value else value
