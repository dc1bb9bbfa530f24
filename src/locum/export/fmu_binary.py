"""Compiling an FMU's source, and finding the platform that the library is for."""

import os
import platform
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from locum.errors import LocumError

_SOURCES_ONLY = "or pass binary=False (--no-binary) for an FMU of sources, which the importing tool compiles."

# FMI 2.0's folder for each processor code in a library's header. Its names say nothing of processors but x86.
_ELF_FOLDERS = {3: "linux32", 62: "linux64"}
_PE_FOLDERS = {0x14C: "win32", 0x8664: "win64"}
_ELF_ARM64 = 183


def compile_library(source: str) -> tuple[str, str, bytes]:
    """The library's folder under `binaries`, its suffix, and its bytes. `CC` may be a cross compiler."""
    compiler, *arguments = _compiler()
    flags = ["-std=c99", "-O2", "-shared", "-fvisibility=hidden", "-DLOCUM_NO_FMI_HEADERS"]
    flags += [] if sys.platform == "win32" else ["-fPIC"]
    flags += shlex.split(os.environ.get("CFLAGS", ""))
    with tempfile.TemporaryDirectory() as folder:
        code, library = Path(folder, "model.c"), Path(folder, "model.so")
        code.write_text(source, "utf-8")
        command = [compiler, *arguments, *flags, code.name, "-o", library.name, "-lm"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if run.returncode or not library.exists():
            raise LocumError(f"{compiler} failed: {run.stderr.strip()[-600:]}\nSet CC to another, {_SOURCES_ONLY}")
        content = library.read_bytes()
    return *_platform_of(content), content


def _compiler() -> list[str]:
    given = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    name, *arguments = given or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    if (found := shutil.which(name)) is None:
        raise LocumError(
            f"An FMU's binary needs GCC or Clang, and {name!r} was not found. Install one or set CC, {_SOURCES_ONLY}"
        )
    return [os.path.abspath(found), *arguments]


def _platform_of(library: bytes) -> tuple[str, str]:
    """The folder and suffix, from the library's ELF, PE or Mach-O header."""
    if library.startswith(b"\x7fELF"):
        (machine,) = struct.unpack_from("<H", library, 18)
        if machine in _ELF_FOLDERS:
            return _ELF_FOLDERS[machine], ".so"
        if machine == _ELF_ARM64 and platform.machine() == "aarch64":  # where importers on such a machine look
            return "linux64", ".so"
    elif library.startswith(b"MZ"):
        (header,) = struct.unpack_from("<I", library, 60)
        (machine,) = struct.unpack_from("<H", library, header + 4)
        if machine in _PE_FOLDERS:
            return _PE_FOLDERS[machine], ".dll"
    elif library.startswith((b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")):  # for one processor, or universal
        return "darwin64", ".dylib"
    raise LocumError(
        "The compiler built a library for another platform than FMI 2.0 has a folder for. "
        f"Set CC to a compiler for Windows or Linux on x86, or for macOS, {_SOURCES_ONLY}"
    )
