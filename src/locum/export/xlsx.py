"""The spreadsheet target: input cells, and live formulas that lead from them to the outputs.

Each step of the program is a row of the sheet Steps, and each fixed array is some rows of the sheet Tables.
A step that is used once is written into the formula that uses it. The error #N/A stands for NaN.
"""

import io
import re
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook, load_workbook
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from locum.errors import LocumError
from locum.export.contents import Contents
from locum.export.names import printable
from locum.export.program import Program, Step
from locum.export.text import BANNER, Tables
from locum.forms.expression import concatenate, evaluate, variable

_MOST_CELLS = 300_000  # beyond this a workbook is slow to open and to recalculate
_MOST_COLUMNS = 16_384
_MOST_NESTED = 24  # operations in one formula; Excel allows 64 levels and 8,192 characters
_SMALLEST, _LARGEST = 2.3e-308, 9.99e307  # the sizes that Excel accepts
_FIRST_ROW = 5  # of the inputs, on the sheet Model

_ENTRYWISE = {
    "add": "({0}+{1})",
    "subtract": "({0}-{1})",
    "multiply": "({0}*{1})",
    "divide": "({0}/{1})",
    "minimum": "MIN({0},{1})",
    "maximum": "MAX({0},{1})",
    "exp": "EXP({0})",
    "log": "LN({0})",
    "sqrt": "SQRT({0})",
    "sin": "SIN({0})",
    "tanh": "TANH({0})",
    "less_equal": "IFERROR(IF({0}<={1},1,0),0)",
    "isnan": "IF(ISERROR({0}),1,0)",
    "where": "IF({0}<>0,{1},{2})",
}
_ON_WHOLE_ROWS = {"matmul", "row_sum", "row_argmax", "pick"}  # of their first argument


def files(contents: Contents) -> dict[str, bytes]:
    x, tables = variable(len(contents.inputs)), Tables()
    values = contents.express(x)
    program = Program.of([x], values, tables)
    stored = _steps_with_cells(program)
    _check_size(contents, program, stored, tables)
    book = Workbook()
    front = book.active
    front.title = "Model"
    formulas = _Formulas(program, stored, tables, book.create_sheet("Steps"), book.create_sheet("Tables"))
    formulas.write(_write_inputs(front, contents, book))
    results = [formulas.entry(k, c) for k in program.results for c in range(program.steps[k].width)]
    _write_outputs(front, contents, results)
    book.calculation.fullCalcOnLoad = True
    first_outputs = evaluate(concatenate(values), np.array([contents.start]))[0]
    _Writer(book, stream := io.BytesIO(), first_outputs.tolist()).save()
    return {".xlsx": stream.getvalue()}


def is_export(path: Path) -> bool:
    """A workbook to which the user has added a sheet no longer counts as one."""
    try:
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = load_workbook(stream, read_only=True)
            own_sheets = set(book.sheetnames) <= {"Model", "Steps", "Tables", "Categories"}
            return own_sheets and str(book["Model"]["A2"].value).startswith(BANNER)
    except zipfile.BadZipFile, KeyError, ValueError, SyntaxError:  # not a zip, not a workbook, or not valid XML
        return False


class _Writer(ExcelWriter):
    """Saves without temporary files, whose errors on a full disk openpyxl does not report as such.

    It also stores the outputs' first values, which previews and Excel's Protected View show without calculating.
    """

    def __init__(self, book: Workbook, stream: io.BytesIO, outputs: list[float]) -> None:
        super().__init__(book, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED))
        self.outputs = iter(f"<v>{value!r}</v>" if np.isfinite(value) else "<v/>" for value in outputs)

    def write_worksheet(self, sheet: Any) -> None:
        writer = WorksheetWriter(sheet, io.BytesIO())
        writer.write()
        xml = writer.read().decode()
        if sheet.title == "Model":  # its only formulas are the outputs
            xml = re.sub("<v ?/>|<v></v>", lambda _: next(self.outputs), xml)
        self._archive.writestr(sheet.path[1:], xml)
        self.manifest.append(sheet)


def _steps_with_cells(program: Program) -> list[int]:
    """The steps that get cells of their own."""
    steps = program.steps
    uses = Counter(arg for step in steps for arg in step.args)
    needed = {0, *program.results, *(step.args[0] for step in steps if step.op in _ON_WHOLE_ROWS)}
    # A column that is broadcast would otherwise be computed again for each cell that reads it.
    needed |= {arg for step in steps for arg in step.args if steps[arg].width < step.width and step.op != "concatenate"}
    nested: list[int] = []
    for k, step in enumerate(steps):
        size = (step.op != "constant") + sum(nested[arg] for arg in step.args if arg not in needed)
        nested.append(size)
        if step.op != "constant" and (uses[k] > 1 or size > _MOST_NESTED):
            needed.add(k)
    return sorted(k for k in needed if steps[k].op != "constant")


def _check_size(contents: Contents, program: Program, stored: list[int], tables: Tables) -> None:
    numbers = [array for array in tables.arrays if array.dtype.kind == "f"]
    cells = sum(program.steps[k].width for k in stored) + sum(array.size for array in numbers)
    columns = max(step.width for step in program.steps)
    if cells > _MOST_CELLS or columns > _MOST_COLUMNS:
        raise LocumError(
            f"A spreadsheet cannot hold this {contents.technique} model: it needs {cells:,} cells "
            f"in {columns:,} columns, and the limits are {_MOST_CELLS:,} and {_MOST_COLUMNS:,}. "
            f"{'Leave out std, fit' if len(contents.quantities) > 1 else 'Fit'} a smaller model such as "
            "'sparse_pce', or export to .py or .c."
        )


class _Formulas:
    """Fills the sheets Steps and Tables."""

    def __init__(self, program: Program, stored: list[int], tables: Tables, steps: Any, numbers: Any) -> None:
        self.steps, self.arrays = program.steps, tables.arrays
        self.rows = {k: row for row, k in enumerate(stored, 1)}
        self.step_sheet, self.table_sheet = steps, numbers
        self.table_rows: dict[tuple[int, str], int] = {}
        self.next_row = 1

    def write(self, inputs: list[str]) -> None:
        for k, row in self.rows.items():
            for c in range(self.steps[k].width):
                self.step_sheet.cell(row, c + 1, "=" + (self.formula(self.steps[k], c) if k else inputs[c]))

    def entry(self, k: int, c: int) -> str:
        """Column `c` of step `k`, as part of a formula."""
        c = c if self.steps[k].width > 1 else 0
        return f"Steps!{_cell(self.rows[k], c)}" if k in self.rows else self.formula(self.steps[k], c)

    def whole_row(self, k: int) -> str:
        return f"Steps!{_span(self.rows[k], self.steps[k].width)}"

    def formula(self, step: Step, c: int) -> str:
        if step.op in _ENTRYWISE:
            return _ENTRYWISE[step.op].format(*(self.entry(arg, c) for arg in step.args))
        array = np.empty(0) if step.table is None else self.arrays[step.table]
        match step.op, step.args:
            case "constant", _:
                return f"Tables!{_cell(self.table_row(step, array), c)}"
            case "matmul", (a,):
                return f"SUMPRODUCT({self.whole_row(a)},Tables!{_span(self.table_row(step, array.T) + c, len(array))})"
            case "lookup", (position,):
                row = self.table_row(step, array[:, None])
                return f"INDEX(Tables!A{row}:A{row + len(array) - 1},{self.entry(position, c)}+1,1)"
            case "columns", (a,):
                return self.entry(a, int(array[c]))
            case "row_sum", (a,):
                return f"SUM({self.whole_row(a)})"
            case "row_argmax", (a,):
                return f"IFERROR(MATCH(MAX({self.whole_row(a)}),{self.whole_row(a)},0)-1,0)"
            case "pick", (a, position):
                return f"INDEX({self.whole_row(a)},1,{self.entry(position, c)}+1)"
        assert step.op == "concatenate", f"no formula for {step.op}"
        starts = np.cumsum([0, *(self.steps[arg].width for arg in step.args)])
        part = int(np.searchsorted(starts, c, "right")) - 1
        return self.entry(step.args[part], c - int(starts[part]))

    def table_row(self, step: Step, rows: np.ndarray) -> int:
        """The first row of a step's array on the sheet Tables, where it is written on first use."""
        key = step.table or 0, step.op
        if key not in self.table_rows:
            self.table_rows[key] = self.next_row
            for row, values in enumerate(rows.tolist(), self.next_row):
                for column, value in enumerate(values, 1):
                    _write_number(self.table_sheet.cell(row, column), value)
            self.next_row += len(rows)
        return self.table_rows[key]


def _cell(row: int, column: int) -> str:
    return f"{get_column_letter(column + 1)}{row}"


def _span(row: int, width: int) -> str:
    return f"{_cell(row, 0)}:{_cell(row, width - 1)}"


def _write_number(cell: Any, value: float) -> None:
    if np.isnan(value):
        cell.value = "=NA()"
    else:  # as text that is marked as a number, because openpyxl would round to 16 digits
        held = 0.0 if abs(value) < _SMALLEST else min(max(value, -_LARGEST), _LARGEST)
        cell.value, cell.data_type = repr(held), "n"


def _write_text(cell: Any, text: str, bold: bool = False) -> None:
    cell.value = re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", printable(text))  # `_x1000_` is the escape of a character
    cell.data_type, cell.quotePrefix, cell.font = "s", True, Font(bold=bold)  # so that `=1+1` stays text


def _write_inputs(sheet: Any, contents: Contents, book: Any) -> list[str]:
    """Lay out the input cells, and return for each the formula of its number."""
    _write_text(sheet["A1"], f"{contents.stem}: a model by {contents.technique}", bold=True)
    _write_text(sheet["A2"], f"{BANNER}. Type in the shaded cells. An empty cell or unknown category gives #N/A.")
    _write_text(sheet.cell(_FIRST_ROW - 1, 1), "Inputs", bold=True)
    lists = book.create_sheet("Categories") if contents.categorical else None
    formulas = []
    for j, each in enumerate(contents.inputs):
        name, value, note = (sheet.cell(_FIRST_ROW + j, column) for column in (1, 2, 3))
        _write_text(name, each.name)
        _write_text(note, contents.input_notes[j])
        value.fill = PatternFill("solid", fgColor="FFF2CC")
        given = f"Model!{value.coordinate}"
        if not (lists and each.categories):
            value.value = contents.start[j]
            formulas.append(f"IF(ISNUMBER({given}),{given},NA())")
            continue
        for k, label in enumerate(each.categories):
            _write_text(lists.cell(j + 1, k + 1), label)
        _write_text(value, each.categories[0])
        value.number_format = "@"
        names = f"Categories!$A${j + 1}:${_cell(0, len(each.categories) - 1)[:-1]}${j + 1}"
        choice = DataValidation(type="list", formula1=names, showErrorMessage=True, sqref=value.coordinate)
        sheet.add_data_validation(choice)
        formulas.append(f"IF(ISBLANK({given}),NA(),SUMPRODUCT(MAX(EXACT({names},{given})*COLUMN({names})))-1)")
    return formulas


def _write_outputs(sheet: Any, contents: Contents, results: list[str]) -> None:
    first = _FIRST_ROW + len(contents.inputs) + 2
    _write_text(sheet.cell(first - 1, 1), "Outputs", bold=True)
    for row, (label, result, note) in enumerate(
        zip(contents.labels, results, contents.label_notes, strict=True), first
    ):
        _write_text(sheet.cell(row, 1), label)
        sheet.cell(row, 2, f"=IFERROR({result},NA())")
        _write_text(sheet.cell(row, 3), note)
    for column, width in zip("ABC", (32, 18, 48), strict=True):
        sheet.column_dimensions[column].width = width
