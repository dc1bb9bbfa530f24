"""The model file: a zip of `model.json` and plain arrays. Reading one runs no code from it."""

import json
import math
import os
import zipfile
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError
from locum.files import replacing
from locum.forms import Record, all_forms
from locum.inputs import Marginal
from locum.modelling.options import Options
from locum.modelling.recipe import StoredTechnique
from locum.training import Technique

FORMAT = "locum model"
VERSION = 1

_MANIFEST = "model.json"
_ARRAYS = "arrays.bin"
_MANIFEST_BYTES = 2**28
_ENTRIES = 10_000_000  # values in the manifest's tree, counting a shared one each time that it is used
_DEPTH = 100
_DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError),
)


class _Writer:
    """Flattens a value into a list of objects and a list of arrays. What is shared is written once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        self._seen: dict[Any, tuple[Any, dict[str, int]]] = {}

    def encoded(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encoded(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encoded(list(value))}
        if isinstance(value, range):
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, dict):
            return {"dict": [[self.encoded(key), self.encoded(item)] for key, item in value.items()]}
        if id(value) not in self._seen:
            reference = self._array(value) if isinstance(value, np.ndarray) else self._object(value)
            self._seen[id(value)] = value, reference  # holding the value keeps its id from being reused
        return self._seen[id(value)][1]

    def _array(self, array: np.ndarray) -> dict[str, int]:
        if array.dtype.kind not in _DTYPES:
            raise LocumError(f"A model file cannot hold an array of {array.dtype}.")
        plain = np.asarray(array, _DTYPES[array.dtype.kind], order="C")
        key = plain.shape, plain.dtype.str, zlib.crc32(plain.reshape(-1).view(np.uint8).data)
        if key not in self._seen or self._seen[key][0].tobytes() != plain.tobytes():
            self.arrays.append(plain)
            self._seen[key] = plain, {"array": len(self.arrays) - 1}
        return self._seen[key][1]

    def _object(self, value: Any) -> dict[str, int]:
        if isinstance(value, Technique):
            options = {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
            try:
                _Writer().encoded(options)
            except LocumError:
                return self.encoded(StoredTechnique(value.name, None))
            return self.encoded(StoredTechnique(value.name, options))
        ours = type(value).__module__.startswith("locum.")
        if not (ours and isinstance(value, Record | Marginal | Options)):
            raise LocumError(f"A model file cannot hold a {type(value).__name__}. Build fits from locum's forms.")
        parts = {field.name: self.encoded(getattr(value, field.name)) for field in fields(value)}
        self.objects.append({"kind": type(value).__name__, "fields": parts})
        return {"object": len(self.objects) - 1}


def write(root: Record, path: str | os.PathLike[str]) -> None:
    from locum import __version__

    writer = _Writer()
    writer.encoded(root)
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"locum {__version__}",
        "arrays": [{"dtype": array.dtype.str, "shape": array.shape} for array in writer.arrays],
        "objects": writer.objects,
    }
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    if sum(a.nbytes for a in writer.arrays) > limits.MODEL_FILE_BYTES or len(text) > _MANIFEST_BYTES:
        raise LocumError(
            f"A model file holds {limits.MODEL_FILE_BYTES >> 30} GB of numbers and "
            f"{_MANIFEST_BYTES >> 20} MB of text at most. "
            "Pass runs=False, or fit many outputs with output_mode='joint'."
        )
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as member:
            for array in writer.arrays:
                member.write(array.reshape(-1).view(np.uint8).data)


class _Reader:
    """Rebuilds the objects in order. Each refers only to earlier ones, and checks itself as it is made."""

    def __init__(self, manifest: dict[str, Any], data: bytes) -> None:
        self.arrays, start = [], 0
        for entry in manifest["arrays"]:
            if entry["dtype"] not in _DTYPES.values() or min(entry["shape"], default=0) < 0:
                raise ValueError("an array of an unknown kind")
            array = np.frombuffer(data, entry["dtype"], math.prod(entry["shape"]), start)
            self.arrays.append(array.reshape(entry["shape"]).copy())
            self.arrays[-1].flags.writeable = False
            start += array.nbytes
        all_forms()
        own = {name: kind for name, kind in Record.kinds.items() if kind.__module__.startswith("locum.")}
        kinds: dict[str, Any] = own | {"Marginal": Marginal, "Options": Options}
        self.objects: list[tuple[Any, int, int]] = []
        for entry in manifest["objects"]:
            self.size, self.depth = 1, 0
            parts = {name: self.decoded(part) for name, part in entry["fields"].items()}
            if self.size > _ENTRIES or self.depth > _DEPTH:
                raise ValueError("its forms are nested beyond reason")
            made = kinds[entry["kind"]](**parts)
            self.objects.append((made, self.size, self.depth + 1))

    def decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decoded(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "object":
            made, size, depth = self.objects[content]
            self.size, self.depth = self.size + size, max(self.depth, depth)
            return made
        if kind == "array":
            return self.arrays[content]
        if kind == "range":
            return range(*content)
        return {"float": float, "tuple": tuple, "dict": dict}[kind](self.decoded(content))


def read(path: str | os.PathLike[str], expected: type) -> Any:
    try:
        stream = open(os.fspath(path), "rb")  # noqa: SIM115  (apart, to tell a missing file from a damaged one)
    except OSError as error:
        raise LocumError(f"Cannot read {path}: {error.strerror}.") from error
    with stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                manifest = json.loads(_member(archive, _MANIFEST, _MANIFEST_BYTES))
                if manifest["format"] != FORMAT or manifest["version"] < 1:
                    raise ValueError("it is of another format")
                if manifest["version"] <= VERSION:
                    return _root(manifest, _member(archive, _ARRAYS, limits.MODEL_FILE_BYTES), expected)
        except _DAMAGE as error:
            reason = str(error).strip("\"'.")[:200]
            raise LocumError(f"{path} is not a locum model file, or is damaged or cut short ({reason}).") from error
    raise LocumError(
        f"{path} has format version {manifest['version']}, from a newer locum; this one reads up to version "
        f"{VERSION}. Upgrade locum to open it."
    )


def _root(manifest: dict[str, Any], data: bytes, expected: type) -> Any:
    with np.errstate(all="ignore"):  # a check on tampered numbers fails; it need not warn as well
        root = _Reader(manifest, data).objects[-1][0]
    if not isinstance(root, expected):
        raise ValueError("it holds no model")
    return root


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    size = archive.getinfo(name).file_size
    if size > limit:
        raise ValueError(f"{name} is over the limit of {limit >> 20} MB")
    limits.require_memory(2.0 * size, "It", "Use a larger machine")
    with archive.open(name) as member:
        return member.read(size)
