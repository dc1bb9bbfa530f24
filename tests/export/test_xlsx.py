"""The spreadsheet target, in LibreOffice."""

import re
from dataclasses import replace

import consumers
import numpy as np
import openpyxl
import pytest
from awkward_model import MATERIAL, case, mixed_model
from consumers import Case

from locum import LocumError
from locum.export import xlsx


def only(row, quantities):
    """One point, and the first few quantities."""
    kept = case().contents.quantities[:quantities]
    expected = {each.name: case().expected[each.name][[row]] for each in kept}
    return Case(replace(case().contents, quantities=kept), case().points[[row]], expected, case().scales)


def test_the_spreadsheet_agrees_and_its_names_stay_text(tmp_path):
    model = mixed_model()[0]
    rows = [*np.unique(case().points[:24, MATERIAL], return_index=True)[1], 2, -5, -3]
    cases = {f"row{row}": only(row, 1 if row else None) for row in rows}
    for stem, results in consumers.in_libreoffice(cases, tmp_path).items():
        cases[stem].check(results, gradients=False)
    model.export(tmp_path / "=1+1.xlsx")
    book = openpyxl.load_workbook(tmp_path / "=1+1.xlsx")
    texts = [*book["Model"]["A"], *(cell for row in book["Categories"] for cell in row)]
    assert {cell.data_type for cell in texts if cell.value} == {"s"}
    assert {"=1+1", "=2+2", "Débit (m³/s)"} <= {cell.value for cell in texts}


def test_a_model_too_big_for_a_spreadsheet(model, tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "_MOST_CELLS", 50)
    with pytest.raises(LocumError, match=r"spreadsheet cannot hold this pce model.*Leave out std"):
        model.export(tmp_path / "wing.xlsx", std=True)
    assert list(tmp_path.iterdir()) == []


def test_the_outputs_have_values_before_the_workbook_is_calculated(model, tmp_path):
    model.export(tmp_path / "wing.xlsx", std=True)
    shown = {
        name: value for name, value, _ in openpyxl.load_workbook(tmp_path / "wing.xlsx", data_only=True)["Model"].values
    }
    point = [[shown["a"], shown["b"]]]
    np.testing.assert_allclose([shown["u"], shown["u_std"]], np.ravel([model.predict(point), model.std(point)]))


def test_a_name_that_looks_like_an_escaped_character_is_shown_as_it_is(model, tmp_path):
    renamed = replace(model, inputs=(replace(model.inputs[0], name="probe_x0009_y"), model.inputs[1]))
    renamed.export(tmp_path / "wing.xlsx")
    assert consumers.recalculated([tmp_path / "wing.xlsx"], tmp_path)[0][4][0] == "probe_x0009_y"


def test_every_formula_is_within_excels_length_and_nesting(tmp_path):
    book = openpyxl.load_workbook(case().written(tmp_path / "wing.xlsx"))
    formulas = [cell for row in book["Steps"].values for cell in row if cell]
    depths = [
        np.cumsum([1 if mark == "(" else -1 for mark in re.findall("[()]", each)] or [0]).max() for each in formulas
    ]
    assert max(map(len, formulas)) <= 8192 and max(depths) <= 64


def test_an_export_to_which_the_user_added_a_sheet_is_kept(model, tmp_path):
    model.export(path := tmp_path / "wing.xlsx")
    book = openpyxl.load_workbook(path)
    book.create_sheet("Runs")
    book.save(path)
    with pytest.raises(LocumError, match="would overwrite"):
        model.export(path)
