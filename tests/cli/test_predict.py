import io
from pathlib import Path

import numpy as np
import pandas as pd

import locum
from locum.tables import text


def table_in(outcome, **options):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), **options)


def test_predict_matches_by_name_passes_columns_through_and_marks_rows_outside(locum_command, model):
    Path("points.csv").write_text("tag;B;Alloy;a;lift\n007;0,5;ti;0,5;1\n=1+1;9;steel;0,25;2\n")
    outcome = locum_command("predict", "m.locum", "points.csv", "--std", "--gradient", "--interval", 0.9)
    table = table_in(outcome, dtype={"tag": str})
    x = pd.DataFrame({"a": [0.5, 0.25], "b": [0.5, 9], "alloy": ["ti", "steel"]})
    assert table["tag"].tolist() == ["007", "'=1+1"] and table["B"].tolist() == [0.5, 9]
    assert table["lift_given"].tolist() == [1, 2]
    assert table["inside"].tolist() == [True, False] and "1 of 2 rows lie outside" in outcome.err
    np.testing.assert_allclose(table[["lift", "drag"]], model(x))
    np.testing.assert_allclose(table[["lift_std", "drag_std"]], model.std(x))
    np.testing.assert_allclose(table["drag_high"], model.interval(x, 0.9)[1]["drag"])
    np.testing.assert_allclose(table["d_drag_d_b"], model.gradient(x)["drag", "b"])


def test_a_long_table_streams_to_the_same_result(locum_command, model, runs, monkeypatch):
    pd.concat([runs] * 5).to_csv("points.csv", index=False)
    whole = table_in(locum_command("predict", "m.locum", "points.csv"))
    monkeypatch.setattr(text, "_PIECE_BYTES", 3000)
    assert locum_command("predict", "m.locum", "points.csv", "-o", "out.csv").out == ""
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), whole)


def test_a_fault_late_in_the_table_leaves_the_earlier_result(locum_command, model, runs, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 3000)
    Path("points.csv").write_text(pd.concat([runs] * 5).to_csv(index=False) + "1,oops,1,ti,1,1\n")
    Path("out.csv").write_text("earlier")
    assert "line 122, column 'a'" in locum_command("predict", "m.locum", "points.csv", "-o", "out.csv").err
    assert Path("out.csv").read_text() == "earlier"


def test_a_model_of_plain_arrays_goes_by_position(locum_command, runs):
    model = locum.fit(runs[["a", "b"]].to_numpy(), runs["drag"].to_numpy(), "pce", cv=None)
    model.save("m.locum")
    runs[["a", "b"]].to_csv("points.csv", index=False)
    np.testing.assert_allclose(table_in(locum_command("predict", "m.locum", "points.csv"))["y"], runs.drag, atol=1e-2)
    assert "exactly 2 columns" in locum_command("predict", "m.locum", "runs.csv").err
    assert "not validated" in locum_command("info", "m.locum").out


def test_one_point_gives_what_a_table_of_it_does(locum_command, model):
    Path("point.csv").write_text("b,alloy,a\n0.5,ti,0.25\n")
    outcome = locum_command("predict", "m.locum", "B=0.5", "alloy=ti", "--std", "a=0.25")
    assert table_in(outcome)["lift"][0] == model(pd.DataFrame({"a": [0.25], "b": 0.5, "alloy": "ti"}))["lift"][0]
    assert outcome == locum_command("predict", "m.locum", "point.csv", "--std")
    assert "The point lies outside" in locum_command("predict", "m.locum", "a=9", "b=-1e-3", "alloy=ti").err
    for words, message in [
        ("a=1 b=1", "no value for alloy"),
        ("a=1 A=2 b=1 alloy=ti", "'a' is given twice"),
        ("a=1 b=1 aloy=ti", "Did you mean 'alloy'"),
        ("a=one b=1 alloy=ti", "'one' is not a number"),
        ("point.csv a=1", "'point.csv' is neither"),
    ]:
        outcome = locum_command("predict", "m.locum", *words.split())
        assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


def test_predictions_replace_earlier_ones_but_never_the_runs(locum_command, model, runs):
    before = Path("runs.csv").read_bytes()
    point = ("predict", "m.locum", "a=0.5", "b=0.5", "alloy=ti")
    assert [locum_command(*point, "-o", name).status for name in ("out.csv", "out.csv", "runs.csv")] == [0, 0, 2]
    assert Path("runs.csv").read_bytes() == before
