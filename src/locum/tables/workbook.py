"""Tables in xlsx workbooks."""

import io
import warnings
import zipfile
import zlib
from dataclasses import replace
from xml.etree.ElementTree import ParseError

from locum.errors import LocumError, find_name, listing
from locum.limits import require_memory
from locum.tables.layout import find_blocks
from locum.tables.rows import Row
from locum.tables.spelling import PADDING
from locum.tables.table import Reading, Table, naming_file

# The errors that openpyxl raises for a damaged file.
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, SyntaxError, OSError, EOFError, LookupError)
_DAMAGE_IN_VALUES = (ValueError, TypeError, RuntimeError)


def workbook_table(content: bytes, source: str, reading: Reading) -> Table:
    """The chosen sheet's table, or else that of the sheet with the most runs."""
    sheets = _sheets(content, source)
    titles = list(sheets)
    runs = {title: sum(row.has_values for row in rows) for title, rows in sheets.items()}
    numbered = {str(number + 1): title for number, title in enumerate(titles)}
    if reading.sheet is None:
        title = max(titles, key=runs.__getitem__)
    elif reading.sheet not in titles and str(reading.sheet) in numbered:
        title = numbered[str(reading.sheet)]
    else:
        title = titles[find_name(reading.sheet, titles, "sheet")]
    place = source if len(titles) == 1 else f"{source} ({title})"
    with naming_file(place):
        table = Table.of(find_blocks(sheets[title], ""), place, reading)
    others = [repr(other) for other in titles if other != title and runs[other]]
    if reading.sheet is not None or not others:
        return table
    notice = (
        f"{source}: the sheet {title!r} is read, as it has the most rows. There are tables in "
        f"{listing(others)} too: choose with sheet= (--sheet)."
    )
    return replace(table, notices=[notice, *table.notices])


def _sheets(content: bytes, source: str) -> dict[str, list[Row]]:
    import openpyxl

    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        require_memory(4 * size, f"Reading {source}", "Save the table as CSV or Parquet.")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state too small a range, which would cut the table
            sheets = {sheet.title: _rows(list(sheet.iter_rows(values_only=True))) for sheet in book.worksheets}
    except LocumError:
        raise
    except (*_DAMAGE, *_DAMAGE_IN_VALUES) as error:
        raise LocumError(f"{source} is damaged, or is no xlsx workbook. Save it again as xlsx or CSV.") from error
    return sheets or {"": []}


def _rows(values: list[tuple[object, ...]]) -> list[Row]:
    """The rows as text and all of one width, as if the sheet had been saved as CSV."""
    cells = [[_text(value) for value in row] for row in values]
    rows = [Row(number + 1, row) for number, row in enumerate(cells) if any(row)]
    width = max((row.width for row in rows), default=0)
    return [Row(row.line, [*row.cells, *[""] * width][:width]) for row in rows]


def _text(value: object) -> str:
    if isinstance(value, float):  # a trailing zero keeps 1.234 from reading as thousands
        return repr(value) + "0" * (repr(value)[-4:-3] == "." and "e" not in repr(value))
    return "" if value is None else str(value).strip(PADDING)
