"""Tables in text files, whole or piece by piece."""

from collections.abc import Iterator
from io import BufferedReader

from locum.errors import LocumError
from locum.tables.delimited import delimited_blocks
from locum.tables.formats import format_of
from locum.tables.table import Reading, Table, naming_file

_PIECE_BYTES = 2**24


def text_table(content: bytes, source: str, reading: Reading) -> Table:
    """The table in `content`, read by its format's reader if it has a signature, or else by the general one."""
    with naming_file(source):
        content = _as_utf8(content)
        known = format_of(content)
        blocks = list(known.read(content)) if known else []
        return Table.of(blocks or delimited_blocks(content, reading.separator), source, reading)


def text_pieces(stream: BufferedReader, source: str, reading: Reading) -> Iterator[Table]:
    """One table as several, so that a delimited file of any length is read in bounded memory."""
    content = stream.read(_PIECE_BYTES)
    if not stream.peek(1) or b"\0" in content[:100] or format_of(content):  # UTF-16 cannot be cut at a byte
        yield text_table(content + stream.read(), source, reading)
        return
    header, lines_before = b"", 0  # each later piece is read under the first one's header
    names = None
    while content:
        cut = _last_row_end(content) if stream.peek(1) else len(content)
        with naming_file(source):
            offset = lines_before - _count_lines(header)
            blocks = delimited_blocks(_as_utf8(header + content[:cut]), reading.separator, offset)
            table = Table.of(blocks, source, reading)
            if names is None:
                names = blocks[0].names
                header = b"".join(content[:cut].splitlines(keepends=True)[: table.lines[0] - 1])
            if any(block.names != names for block in blocks) or (
                len(blocks) > 1 and reading.block not in (None, "all")
            ):
                raise LocumError("the file holds several tables, and is too long for that. Keep one in it.")
        yield table
        lines_before += _count_lines(content[:cut])
        content = content[cut:] + stream.read(_PIECE_BYTES)


def _count_lines(content: bytes) -> int:
    return content.count(b"\n") or content.count(b"\r")


def _last_row_end(content: bytes) -> int:
    end = b"\n" if b"\n" in content else b"\r"
    cut = content.rfind(end) + 1
    if b'"' in content and content.count(b'"', 0, cut) % 2:  # inside a quoted cell of several lines
        cut = content.rfind(end, 0, content.rfind(b'"', 0, cut)) + 1 or cut
    return cut or len(content)


def _as_utf8(content: bytes) -> bytes:
    """The file as Arrow takes it: UTF-8, with one kind of line end."""
    if not content:
        raise LocumError("the file is empty.")
    if not content.isascii():
        from bs4 import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
        content = (text or "").encode(errors="replace")
    if b"\0" in content[:1000].partition(b"\n")[0].strip(b"\0"):
        raise LocumError("this is not a text table. Save it as CSV (UTF-8), xlsx or Parquet.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
