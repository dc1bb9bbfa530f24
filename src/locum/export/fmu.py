"""The FMU target: FMI 2.0 for co-simulation and model exchange, around the C target's code."""

import hashlib
import io
import re
import uuid
import zipfile
from collections.abc import Sequence
from pathlib import Path

from locum.export import c
from locum.export.contents import Contents
from locum.export.fmu_binary import compile_library
from locum.export.names import distinct, identifier, printable
from locum.export.text import BANNER, render

_DESCRIPTION = "modelDescription.xml"
_QUOTABLE = re.compile(r"[\w !#$%&()*+,./:;<=>?@\[\]^{|}~-]+", re.ASCII)  # what a quoted identifier may hold
_MODELICA_KEYWORDS = """algorithm and annotation block break class connect connector constant constrainedby der discrete
    each else elseif elsewhen encapsulated end enumeration equation expandable extends external false final flow for
    function if import impure in initial inner input loop model not operator or outer output package parameter partial
    protected public pure record redeclare replaceable return stream then true type when while within"""


def files(contents: Contents, *, binary: bool = True) -> dict[str, bytes]:
    """An FMU with the source and, with `binary`, a library, which needs a C compiler."""
    prefix = contents.prefix
    _, model = c.sources(contents, block_rows=1)
    guid = f"{{{uuid.UUID(bytes=hashlib.sha256(model.encode()).digest()[:16])}}}"
    source = render("fmu.c", contents=contents, prefix=prefix, guid=guid, model=model)
    members = {_DESCRIPTION: _description(contents, guid).encode(), f"sources/{prefix}.c": source.encode()}
    if binary:
        platform, suffix, library = compile_library(source)
        members[f"binaries/{platform}/{prefix}{suffix}"] = library
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)  # undated, so that one model gives one file
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return {".fmu": stream.getvalue()}


def is_export(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f'generationTool="{BANNER} '.encode() in archive.read(_DESCRIPTION)
    except zipfile.BadZipFile, KeyError:
        return False


def _description(contents: Contents, guid: str) -> str:
    """Variables and types share one space of names, in which `time` is the standard's independent variable."""
    names = distinct(["time", *contents.columns], printable)[1:]
    types = [f"Categories_of_{identifier(names[j]) or j}" for j in contents.categorical]
    return render(
        _DESCRIPTION,
        contents=contents,
        guid=guid,
        names=names,
        types=dict(zip(contents.categorical, distinct([*names, *types])[len(names) :], strict=True)),
        items=[_item_names(each.categories) for each in contents.inputs],
    )


def _item_names(categories: Sequence[str]) -> list[str]:
    """Importers write these into Modelica code, so each is an identifier: plain, or else in single quotes."""

    def quotable(label: str) -> str:
        return label if _QUOTABLE.fullmatch(label) else identifier(label) or "_"

    def is_plain(name: str) -> bool:
        return name.isidentifier() and name not in _MODELICA_KEYWORDS.split()

    return [name if is_plain(name) else f"'{name}'" for name in distinct(categories, quotable)]
