"""Users' names written as identifiers, comments and string literals, so that no target reads them as code."""

import re
import unicodedata
from collections.abc import Callable, Iterable


def identifier(text: str) -> str:
    """ASCII letters, digits and single underscores: `Débit (m³/s)` becomes `Debit_m3_s`. It may be empty."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall("[A-Za-z0-9]+", plain))


def distinct(names: Iterable[str], spell: Callable[[str], str] = str) -> list[str]:
    """Each name as `spell` writes it, with a number after any that would repeat another.

    Names that need no change choose first, so `a_b` stays `a_b` beside `a-b`, whichever of them comes first.
    """
    given = list(names)
    spelled = [spell(name) for name in given]
    reserved, taken = set(spelled), set()
    for k in sorted(range(len(given)), key=lambda k: spelled[k] != given[k]):
        base, count = spelled[k], 1
        while spelled[k] in taken or (count > 1 and spelled[k] in reserved):
            count += 1
            spelled[k] = f"{base}_{count}"
        taken.add(spelled[k])
    return spelled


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
