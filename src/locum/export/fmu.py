"""The FMU target: FMI 2.0 for co-simulation and model exchange, around the C target's code."""

import hashlib
import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
import zipfile
from pathlib import Path

from locum.errors import LocumError
from locum.export import c
from locum.export.contents import Contents
from locum.export.names import distinct, printable
from locum.export.text import render

# FMI 2.0's folder for each system, before its word size, and the suffix of a library there.
_PLATFORMS = {"linux": ("linux", ".so"), "darwin": ("darwin", ".dylib"), "win32": ("win", ".dll")}
_SOURCES_ONLY = "or pass binary=False (--no-binary) for an FMU of sources, which the importing tool compiles."


def files(contents: Contents, *, binary: bool = True) -> dict[str, bytes]:
    """The sources, and with `binary` a library for this platform, which needs a C compiler."""
    prefix = c.prefix_of(contents)
    _, model = c.sources(contents, prefix, block_rows=1)
    names = distinct(map(printable, [*(each.name for each in contents.inputs), *contents.labels]))
    shared = {
        "contents": contents,
        "prefix": prefix,
        "guid": f"{{{uuid.UUID(bytes=hashlib.sha256(model.encode()).digest()[:16])}}}",
    }
    source = render("fmu.c", **shared, model=model)
    types = distinct([*names, *(f"{names[j]} categories" for j in contents.categorical)])[len(names) :]
    description = render(
        "modelDescription.xml",
        **shared,
        names=names,
        types=dict(zip(contents.categorical, types, strict=True)),
        items=[distinct(map(printable, each.categories)) for each in contents.inputs],
    )
    members = {"modelDescription.xml": description.encode(), f"sources/{prefix}.c": source.encode()}
    if binary:
        members |= _binary(prefix, source)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)  # undated, so that one model gives one file
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return {".fmu": stream.getvalue()}


def _binary(prefix: str, source: str) -> dict[str, bytes]:
    compiler = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix") or [
        next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    ]
    if sys.platform not in _PLATFORMS:
        raise LocumError(f"FMI 2.0 has no place for a {sys.platform} binary. Export on Linux, {_SOURCES_ONLY}")
    if not shutil.which(compiler[0]):
        raise LocumError(
            f"An FMU's binary needs GCC or Clang, and {compiler[0]!r} was not found. "
            f"Install one or set CC, {_SOURCES_ONLY}"
        )
    system, suffix = _PLATFORMS[sys.platform]
    flags = ["-std=c99", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", *shlex.split(os.environ.get("CFLAGS", ""))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source, "utf-8")
        command = [*compiler, *flags, "model.c", "-o", f"model{suffix}", "-lm"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if run.returncode:
            raise LocumError(f"{compiler[0]} failed: {run.stderr.strip()[-600:]}\nSet CC to another, {_SOURCES_ONLY}")
        library = Path(folder, f"model{suffix}").read_bytes()
    return {f"binaries/{system}{64 if sys.maxsize > 2**32 else 32}/{prefix}{suffix}": library}
