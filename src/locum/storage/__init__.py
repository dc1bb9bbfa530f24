"""The model file. Reading one runs no code from it.

Saving turns objects into plain entries (`conversion`) and writes those to a zip (`archive`). Loading reads the
entries, brings those of an earlier format up to date (`migrations`), and builds the objects.
"""

import os
import zipfile
import zlib
from typing import Any

from locum.errors import LocumError
from locum.files import MODEL, replacing
from locum.storage.archive import NewerFormatError, read_archive, write_archive
from locum.storage.conversion import UnknownClassError, to_entries, to_objects
from locum.storage.migrations import migrate
from locum.storage.schema import VERSION

__all__ = ["read", "write"]

# What zipfile, json, NumPy and the records' own checks raise for contents that make no sense.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError),
)


def write(model: object, path: str | os.PathLike[str]) -> None:
    """Write a model file of the current format."""
    root = to_entries(model)
    with replacing(path, MODEL) as stream:
        write_archive(root, stream)


def read(path: str | os.PathLike[str]) -> Any:
    """The model in a file of the current format or an earlier one."""
    try:
        stream = open(os.fspath(path), "rb")  # noqa: SIM115  (apart, to tell a missing file from a damaged one)
    except OSError as error:
        raise LocumError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with stream:
            root, version = read_archive(stream)
        migrate(root, version)
        if root.kind != "Model":
            raise ValueError("it holds no model")
        return to_objects(root)
    except NewerFormatError as error:
        raise LocumError(
            f"{path} has format version {error}, from a newer locum; this one reads up to version {VERSION}. "
            "Upgrade locum to open it."
        ) from None
    except UnknownClassError as error:
        raise LocumError(f"Cannot load {path}: {error}") from None
    except _DAMAGE as error:
        reason = str(error).strip("\"'.")[:200]
        raise LocumError(f"{path} is not a locum model file, or is damaged or cut short ({reason}).") from error
