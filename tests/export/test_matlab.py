"""The MATLAB target, in Octave."""

import consumers
import numpy as np
import pytest
from awkward_model import MATERIAL, NUMBER, by_value, case, mixed_model

from locum import LocumError


def test_the_awkward_model_agrees_with_the_library(tmp_path):
    case().check(consumers.in_octave({"mixed": by_value(case())}, tmp_path)["mixed"])


def test_matlab_takes_names_in_a_cell_array(tmp_path):
    model, queries = mixed_model()
    model.export(tmp_path / "mixed.m")
    point = case().points[0]
    cells = [repr(value) for value in point.tolist()]
    cells[MATERIAL], cells[NUMBER] = (f"about.categories{{{j + 1}}}{{{int(point[j]) + 1}}}" for j in (MATERIAL, NUMBER))
    script = f"""about = mixed(); x = {{{", ".join(cells)}}};
        printf('%.17g ', mixed(x)); x{{3}} = 'tin'; printf('%g ', mixed(x));
        printf('|%s', about.inputs{{:}});"""
    numbers, *names = consumers.octave(script, tmp_path).split("|")
    np.testing.assert_allclose(np.array(numbers.split(), float), [*model.predict(queries).iloc[0], np.nan, np.nan])
    assert names == model.input_names


def test_a_struct_is_matched_by_name_and_any_type_of_number_is_computed_in_double(stored, tmp_path):
    model = stored("categories")
    model.export(tmp_path / "wing.m")
    steel = model.inputs[2].categories.index("steel")
    script = f"""named.kind = {{'steel'; 'brass'}}; named.b = [1; 1.5]; named.a = [2; 1.25];
        printf('%.17g ', wing(named), wing(int32([2 1 {steel}])), wing(single([2 1 {steel}])));"""
    first, second = np.ravel(model.predict([[2, 1, "steel"], [1.25, 1.5, "brass"]]))
    printed = np.array(consumers.octave(script, tmp_path).split(), float)
    np.testing.assert_allclose(printed, [first, second, first, first], rtol=1e-6)


@pytest.mark.parametrize("stem", ["model", "predict", "surrogate", "f", "wing"])
def test_ordinary_names_serve_for_matlab(model, tmp_path, stem):
    model.export(tmp_path / f"{stem}.m")
    assert f"= {stem}(x, quantity)" in (tmp_path / f"{stem}.m").read_text("utf-8")


@pytest.mark.parametrize("stem", ["size", "end", "endif", "double", "cellstr", "about"])
def test_a_name_that_would_hide_one_that_the_model_needs_is_refused(model, tmp_path, stem):
    with pytest.raises(LocumError, match="would hide"):
        model.export(tmp_path / f"{stem}.m")
