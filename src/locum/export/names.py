"""Users' names as identifiers, comments and literals, so that in any target they stay text."""

import re
import unicodedata
from collections.abc import Iterable


def identifier(text: str) -> str:
    """ASCII letters, digits and single underscores: `Débit (m³/s)` becomes `Debit_m3_s`. It may be empty."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall("[A-Za-z0-9]+", plain))


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after any that repeats an earlier one."""
    given = list(names)
    reserved = set(given)
    chosen: dict[str, None] = {}
    for name in given:
        candidate, count = name, 1
        while candidate in chosen or (count > 1 and candidate in reserved):
            count += 1
            candidate = f"{name}_{count}"
        chosen[candidate] = None
    return list(chosen)


def printable(text: str) -> str:
    """The text on one line and never empty, with no control or direction-changing characters."""
    return "".join(c if c.isprintable() else " " for c in text).strip() or "_"


def c_comment(text: str) -> str:
    """Text that can neither end a C comment, open one, nor form a trigraph."""
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", printable(text))


def c_string(text: str) -> str:
    """A C literal of the text's UTF-8 bytes."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in _bytes(text))
    return f'"{"".join(plain)}"'


def matlab_string(text: str) -> str:
    """A MATLAB expression for the text, whatever encoding the file is read in."""
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return f"native2unicode(uint8([{' '.join(map(str, _bytes(text)))}]), 'UTF-8')"


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
