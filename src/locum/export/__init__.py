"""Exporting a model for use without locum. A target reads only forms, so it works for every technique."""

import inspect
import os
from importlib import import_module
from itertools import compress
from pathlib import Path
from typing import Any

from locum.errors import LocumError, listing
from locum.export.contents import Contents
from locum.files import FileKind, check_writable, write_together, writing
from locum.model import Model, require_model

__all__ = ["TARGETS", "export"]

# A target is a module with two functions. `files(contents, **options)` gives the bytes to write under each suffix,
# and `is_export(path)` tells whether an existing file is one that it wrote.
TARGETS = {".c": "c", ".fmu": "fmu", ".onnx": "onnx", ".m": "matlab", ".py": "python", ".xlsx": "xlsx"}
EXTRAS = ("std", "margin", "failure_probability")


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
    require_model(model, "export")
    contents = Contents.of(model, Path(path).stem, list(compress(EXTRAS, (std, margin, failure_probability))))
    return write(contents, Path(path), **options)


def write(contents: Contents, path: Path, **options: Any) -> list[Path]:
    """Write `contents` for the target that the path's suffix names."""
    suffix = path.suffix.lower()
    if suffix not in TARGETS:
        raise LocumError(f"Cannot export to {path.name!r}: its suffix picks the target. Use {listing(TARGETS)}.")
    target = import_module(f"{__name__}.{TARGETS[suffix]}")
    known = [*EXTRAS, *list(inspect.signature(target.files).parameters)[1:]]
    if unknown := [name for name in options if name not in known]:
        raise LocumError(f"An export to {suffix} has no option {listing(unknown)}. It takes {listing(known)}.")
    kind = FileKind("an earlier export by locum", target.is_export)
    check_writable(path, kind)
    with writing(path):  # a target may need temporary files
        made = target.files(contents, **options)
    files = {path if each == suffix else path.with_suffix(each): content for each, content in made.items()}
    write_together(files, kind)
    return list(files)
