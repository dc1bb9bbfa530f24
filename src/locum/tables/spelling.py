"""How solvers and spreadsheets spell numbers, missing values, units and some names in one cell."""

import re

PADDING = " \t\n\0\x1a\xa0\u202f\ufeff"

SPREADSHEET_ERRORS = frozenset(["#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv"])
MISSING = SPREADSHEET_ERRORS | {
    *("", "-", "--", "—", "?", "*", ".", "na", "n/a", "<na>", "null", "none", "novalue"),
    *("nan", "+nan", "-nan", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind"),
    *("1.#qnan0", "-1.#qnan0", "1.#ind00", "-1.#ind00"),
}

SUMMARY_LABEL = re.compile(
    r"(?:(?:grand )?totals?|sum|average|avg|mean|median|min(?:imum)?|max(?:imum)?|st(?:d|d?\.? ?dev))[.:]?", re.I
)
_COUNTED = (
    r"run|case|sample|eval(?:uation)?|design|point|dp|job|file|sim(?:ulation)?|trial|test|row|exp(?:eriment)?|std"
)
_ORDINAL = r"id|no\.?|nr\.?|num|number|index|idx|order|#"
COUNT_NAME = re.compile(rf"(?:(?:{_COUNTED})[ _-]?)?(?:{_ORDINAL})|{_COUNTED}|unnamed: \d+|column1", re.I)
STEP_NAME = re.compile(r"(?:[tinjk]|it|time|iter(?:ation)?|(?:time[ _]?)?step|cycle|mode|node|element)\b.*", re.I)

_EXPONENT = r"(?:[eEdD][-+−]?\d+)?"
_POINT = rf"(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT}"
_THOUSANDS = r"[1-9]\d{0,2}(?:[%s]\d{3})+"
_PLAIN = re.compile(rf"[-+−]?(?:{_POINT}|(?ai:inf(?:inity)?))")
_LONG_EXPONENT = re.compile(r"([-+]?\d?\.\d+)([-+]\d{3}|(?<=\d{3})[-+]\d\d?)")  # Fortran's 1.0-100, Nastran's 1.250-3
_WITH_POINT = re.compile(r"[-+−]?" + _THOUSANDS % ",'\xa0\u202f" + r"(?:\.\d*)?")
_WITH_COMMA = re.compile(rf"[-+−]?(?:\d+,\d+{_EXPONENT}|" + _THOUSANDS % ".'\xa0\u202f" + r"(?:,\d+)?)")
_COMPLEX = re.compile(rf"\(?(?:[-+]?{_POINT}[-+]{_POINT}[ij]|[-+]?{_POINT}[ij])\)?")
_NEGATIVE = re.compile(r"\((\d[\d,]*\.\d+)\)|(\d[\d.,]*)-")  # as accountants write it: (1.5) or 1.5-
_FUSED = re.compile(r"(?=.*\d\.)(?=.*[.*].*[.*])[-+.*\deEdD]+")
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_FOR_PYTHON = str.maketrans("−dD", "-ee", "'\xa0\u202f")

_SYMBOL = (
    r"(?:[GMkhcmµμun]?(?:m|s|g|N|Nm|Pa|J|W|Hz|V|A|K|rad|bar|mol|L|eV|Wh|cal|Ohm|Ω)|deg[CFKR]?|°[CF]?|%|rpm|hr?|min|sec"
    r"|in|ft|lb[fm]?|[pk]si|kts?|dB|Å|microns?|atm|ppm)(?:\^?-?\d|[²³])?"
)
_UNIT = rf"(?:1/)?{_SYMBOL}(?:[/*·. ]{_SYMBOL})*"
_UNIT_CELL = re.compile(rf"{_UNIT}|\[.*\]|\(.*\)|-|1|(?i:units?|none|n/a)")
_QUANTITY = re.compile(rf"([-+−]?\d[\d.,]*{_EXPONENT}) ?\[?({_UNIT})\]?")
_SPELLINGS = (_PLAIN, _WITH_COMMA, _WITH_POINT, _COMPLEX, _LONG_EXPONENT, _NEGATIVE, _QUANTITY)
_NUMBER = re.compile("|".join(spelling.pattern for spelling in _SPELLINGS))


def is_number(cell: str) -> bool:
    """Whether the cell is a real or complex number, or a quantity such as `12 mm`, in any spelling."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def is_fused(cell: str) -> bool:
    """Whether the cell is fixed-width numbers that touch, because a field is full or overflows into asterisks."""
    return _FUSED.fullmatch(cell) is not None


def is_unit(cell: str) -> bool:
    return _UNIT_CELL.fullmatch(cell) is not None


def split_unit(cell: str) -> tuple[str, str]:
    """A number and its unit: `12 mm` gives ("12", "mm"), and `(1.5)` gives ("-1.5", "")."""
    if negative := _NEGATIVE.fullmatch(cell):
        return f"-{negative[1] or negative[2]}", ""
    quantity = _QUANTITY.fullmatch(cell)
    return (quantity[1], quantity[2]) if quantity else (cell, "")


def reads_two_ways(cell: str) -> bool:
    """Whether the cell's one mark could be a decimal mark or could separate thousands, as in `1,234`."""
    return _EITHER.fullmatch(cell) is not None


def decimal_mark(cell: str) -> str:
    """The decimal mark that this cell clearly uses, or "" if it has none or could have either."""
    with_point = bool(_PLAIN.fullmatch(cell) or _WITH_POINT.fullmatch(cell))
    with_comma = bool(_WITH_COMMA.fullmatch(cell))
    if with_point == with_comma or not ("." in cell or "," in cell):
        return ""
    return "." if with_point else ","


def to_number(cell: str, decimal: str) -> float | complex | None:
    """The cell's value, or None for a word. `decimal` is the mark by which to read cells such as `1,234`."""
    if _WITH_COMMA.fullmatch(cell) and (decimal == "," or not reads_two_ways(cell)):
        return float(cell.replace(".", "").replace(",", ".").translate(_FOR_PYTHON))
    if _PLAIN.fullmatch(cell) or _WITH_POINT.fullmatch(cell):
        return float(cell.replace(",", "").translate(_FOR_PYTHON))
    if fortran := _LONG_EXPONENT.fullmatch(cell):
        return float(f"{fortran[1]}e{fortran[2]}")
    if _COMPLEX.fullmatch(cell):
        return complex(cell.strip("()").replace("i", "j").translate(_FOR_PYTHON))
    return None


def real_number(cell: str) -> float:
    """The cell's value, or NaN if it is not a real number."""
    return value if isinstance(value := to_number(cell, "."), float) else float("nan")
