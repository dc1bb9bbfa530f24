"""Models for use without locum. Each target is written against the forms, never against a technique."""

import inspect
import os
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from locum.errors import LocumError, listing
from locum.export.contents import Contents
from locum.export.text import BANNER
from locum.files import replacing
from locum.model import Model

__all__ = ["TARGETS", "export"]

# A target is a module whose `files(contents, **options)` gives the bytes to write under each suffix.
TARGETS = {".c": "c", ".fmu": "fmu", ".onnx": "onnx", ".m": "matlab", ".py": "python", ".xlsx": "xlsx"}


def export(
    model: Model,
    path: str | os.PathLike[str],
    *,
    std: bool = False,
    margin: bool = False,
    failure_probability: bool = False,
    **options: Any,
) -> list[Path]:
    """Write the model, and return the files written. They appear together or not at all.

    Args:
        path: Its suffix picks the target: .c (with a header), .fmu, .onnx, .m, .py or .xlsx.
        std: Add the error bar. A Gaussian process's grows with the square of its runs.
        margin: Add the distance to the edge of the training data, which is positive inside.
        failure_probability: Add the probability that a run fails, after `failed="predict"`.
        options: The target's own; see docs/export.md.
    """
    asked = {"std": std, "margin": margin, "failure_probability": failure_probability}
    contents = Contents.of(model, Path(path).stem, [name for name, wanted in asked.items() if wanted])
    return write(contents, Path(path), **options)


def write(contents: Contents, path: Path, **options: Any) -> list[Path]:
    suffix = path.suffix.lower()
    made = _target(path, options)(contents, **options)
    paths = [path if each == suffix else path.with_suffix(each) for each in made]
    for each in paths:
        _check_replaceable(each, asked=each == path)
    with ExitStack() as drafts:
        for each, content in zip(paths, made.values(), strict=True):
            stream = drafts.enter_context(replacing(each))
            stream.write(content)
            stream.flush()
            if each.is_file() or not each.exists():  # a full disk then shows before any file is replaced
                os.fsync(stream.fileno())
    return paths


def _target(path: Path, options: dict[str, Any]) -> Callable[..., dict[str, bytes]]:
    suffix = path.suffix.lower()
    if suffix not in TARGETS:
        raise LocumError(f"Cannot export to {path.name!r}: its suffix picks the target. Use {listing(TARGETS)}.")
    files: Callable[..., dict[str, bytes]] = import_module(f"{__name__}.{TARGETS[suffix]}").files
    known = [*list(inspect.signature(export).parameters)[2:-1], *list(inspect.signature(files).parameters)[1:]]
    if unknown := [name for name in options if name not in known]:
        raise LocumError(f"An export to {suffix} has no option {listing(unknown)}. It takes {listing(known)}.")
    return files


def _check_replaceable(path: Path, asked: bool) -> None:
    """A file that the user did not name, such as a header, replaces only one of an earlier export."""
    if path.is_dir():
        raise LocumError(f"Cannot write {path}: it is a folder. Choose another name.")
    if not asked and path.is_file() and not (os.access(path, os.R_OK) and BANNER.encode() in path.read_bytes()):
        raise LocumError(
            f"The export would replace {path}, which locum did not write. Move it, or choose another name."
        )
