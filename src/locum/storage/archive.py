"""The bytes of a model file: a zip of `model.json`, which lists the entries, and `arrays.bin`."""

import json
import math
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np

import locum
from locum import limits
from locum.errors import LocumError
from locum.storage.entries import Entry, entries_under
from locum.storage.schema import FORMAT, VERSION

_MANIFEST = "model.json"
_ARRAYS = "arrays.bin"
_MANIFEST_BYTES = 2**28
_MOST_ENTRIES = 10_000_000  # counting a shared entry each time that it is used
_MOST_DEPTH = 100
_DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}


class NewerFormatError(Exception):
    """The file comes from a later locum. The message is its format version."""


def write_archive(root: Entry, stream: BinaryIO) -> None:
    encoder = _Encoder(root)
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"locum {locum.__version__}",
        "arrays": [{"dtype": array.dtype.str, "shape": array.shape} for array in encoder.arrays],
        "objects": encoder.objects,
    }
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    if sum(array.nbytes for array in encoder.arrays) > limits.MODEL_FILE_BYTES or len(text) > _MANIFEST_BYTES:
        raise LocumError(
            f"A model file holds {limits.MODEL_FILE_BYTES >> 30} GB of numbers and "
            f"{_MANIFEST_BYTES >> 20} MB of text at most. "
            "Pass runs=False, or fit many outputs with output_mode='joint'."
        )
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as member:
            for array in encoder.arrays:
                member.write(_bytes_of(array))


def read_archive(stream: BinaryIO) -> tuple[Entry, int]:
    """The file's last entry, which holds the others, and its format version."""
    with zipfile.ZipFile(stream) as archive:
        manifest = json.loads(_member(archive, _MANIFEST, _MANIFEST_BYTES))
        if manifest["format"] != FORMAT or manifest["version"] < 1:
            raise ValueError("it is of another format")
        if manifest["version"] > VERSION:
            raise NewerFormatError(manifest["version"])
        arrays = _split_arrays(manifest["arrays"], _member(archive, _ARRAYS, limits.MODEL_FILE_BYTES))
    return _Decoder(manifest["objects"], arrays).entries[-1], manifest["version"]


class _Encoder:
    """Lists the entries as JSON values, and the arrays that they refer to. Equal arrays are listed once."""

    def __init__(self, root: Entry) -> None:
        self.arrays: list[np.ndarray] = []
        self._array_positions: dict[tuple[Any, ...], int] = {}
        self._positions = {entry: k for k, entry in enumerate(entries_under(root))}
        self.objects = [
            {"kind": entry.kind, "fields": {name: self._encode(value) for name, value in entry.fields.items()}}
            for entry in self._positions
        ]

    def _encode(self, value: Any) -> Any:
        match value:
            case Entry():
                return {"object": self._positions[value]}
            case np.ndarray():
                return {"array": self._position_of(np.asarray(value, _DTYPES[value.dtype.kind], order="C"))}
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case list():
                return [self._encode(item) for item in value]
            case tuple():
                return {"tuple": self._encode(list(value))}
            case dict():
                return {"dict": [self._encode(list(pair)) for pair in value.items()]}
            case range():
                return {"range": [value.start, value.stop, value.step]}
        return value

    def _position_of(self, array: np.ndarray) -> int:
        key = array.shape, array.dtype.str, zlib.crc32(_bytes_of(array))
        earlier = self._array_positions.get(key)
        if earlier is None or _bytes_of(self.arrays[earlier]) != _bytes_of(array):
            self._array_positions[key] = len(self.arrays)
            self.arrays.append(array)
        return self._array_positions[key]


class _Decoder:
    """Reads the entries in order. Each can refer only to earlier ones, so there are no cycles."""

    def __init__(self, objects: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
        self.entries: list[Entry] = []
        self._arrays = arrays
        sizes: dict[Entry, int] = {}
        depths: dict[Entry, int] = {}
        for each in objects:
            self._held: list[Entry] = []
            entry = Entry(each["kind"], {name: self._decode(value) for name, value in each["fields"].items()})
            sizes[entry] = 1 + sum(sizes[held] for held in self._held)
            depths[entry] = 1 + max((depths[held] for held in self._held), default=0)
            if sizes[entry] > _MOST_ENTRIES or depths[entry] > _MOST_DEPTH:
                raise ValueError("its forms are nested too deeply")
            self.entries.append(entry)

    def _decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "object":
            self._held.append(self.entries[content])
            return self.entries[content]
        if tag == "array":
            return self._arrays[content]
        if tag == "range":
            return range(*content)
        return {"float": float, "tuple": tuple, "dict": dict}[tag](self._decode(content))


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _split_arrays(listed: list[dict[str, Any]], data: bytes) -> list[np.ndarray]:
    arrays, start = [], 0
    for each in listed:
        if each["dtype"] not in _DTYPES.values() or min(each["shape"], default=0) < 0:
            raise ValueError("an array of an unknown kind")
        array = np.frombuffer(data, each["dtype"], math.prod(each["shape"]), start).reshape(each["shape"]).copy()
        array.flags.writeable = False
        arrays.append(array)
        start += array.nbytes
    return arrays


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    size = archive.getinfo(name).file_size
    if size > limit:
        raise ValueError(f"{name} is over the limit of {limit >> 20} MB")
    limits.require_memory(2.0 * size, "It", "Use a larger machine")
    with archive.open(name) as member:
        return member.read(size)
