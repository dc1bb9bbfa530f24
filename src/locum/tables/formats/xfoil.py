"""Polars of XFOIL and XFLR5: the conditions, the names above a ruled line, and a row for each angle of attack."""

import re
from collections.abc import Iterator

from locum.tables.blocks import Block
from locum.tables.sections import sections

SIGNATURE = re.compile(r"(?:Calculated polar for:(?:.*\n){1,12}|alpha +CL +CD +CDp .*\n) *-{3,} +-{3,}")
_NAME = re.compile(r"(?:Top|Bot) Xtr|\S+")


def read(content: bytes) -> Iterator[Block]:
    for section in sections(content, header=r"^\s*-{3,} +-{3,}", end=r"(?i)xfoil|xflr5|Calculated polar"):
        names = _NAME.findall("".join(section.above[-1:]))
        conditions = section.stated(
            Re=r"\bRe = *([\d.]+ *e *\d+)",
            Mach=r"\bMach = *(\S+)",
            Ncrit=r"\bNcrit = *(\S+)",
            xtrf_top=r"(\S+) \(top\)",
            xtrf_bottom=r"(\S+) \(bottom\)",
            airfoil=r"Calculated polar for:(.*)",
        )
        if "Re" in conditions:
            conditions["Re"] = conditions["Re"].replace(" ", "")
        if names[7:] == ["Cpmin", "Chinge", "XCp"] and all(map(_has_two_spare_zeros, section.rows.to_pylist())):
            names[-1:-1] = ["column10", "column11"]
        yield section.block(names, conditions=conditions, results=set(names) - {"alpha", "Re"})


def _has_two_spare_zeros(row: str) -> bool:
    """Some releases of XFLR5 write twelve numbers under their ten names, with two zeros before XCp."""
    cells = row.split()
    return len(cells) == 12 and cells[9:11] == ["0.0000"] * 2
