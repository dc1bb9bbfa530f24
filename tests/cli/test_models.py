import io
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import locum
from locum.forms import Affine
from locum.tables import text
from locum.training import Fit

FIT = ("fit", "runs.csv", "--technique", "pce", "-o", "m.locum")
DRAG = ("--outputs", "drag", "--inputs", "a,b")


@pytest.fixture
def runs(locum_command):
    rng = np.random.default_rng(0)
    a, b, alloy = rng.random(24), rng.random(24), np.resize(["steel", "ti"], 24)
    lift = np.sin(2 * a) + b**2 + (alloy == "ti")
    table = pd.DataFrame({"run": range(1, 25), "a": a, "b": b, "alloy": alloy, "lift": lift, "drag": a * b})
    table.to_csv("runs.csv", index=False)
    return table


@pytest.fixture
def model(locum_command, runs):
    assert locum_command(*FIT, "--outputs", "lift,drag").status == 0
    return locum.load("m.locum")


def table_in(outcome, **options):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), **options)


def test_fit_gives_the_librarys_model_and_says_what_it_used(locum_command, runs):
    outcome = locum_command(*FIT, "--outputs", " LIFT,drag")
    x = runs[["a", "b", "alloy"]]
    direct = locum.fit(x, runs[["lift", "drag"]], "pce")
    np.testing.assert_allclose(locum.load("m.locum")(x), direct(x), atol=1e-9)
    assert "a, b, alloy (category)" in outcome.out and "run (a run number)" in outcome.out
    assert f"{direct.errors['lift'].rrms:.3g}" in outcome.out and "times better than the mean" in outcome.out
    assert outcome.err == ""


def test_noise_is_called_no_better_than_the_mean(locum_command, runs):
    runs.assign(lift=np.random.default_rng(1).normal(size=24)).to_csv("runs.csv", index=False)
    assert "no better than the mean" in locum_command(*FIT, "--outputs", "lift", "--inputs", "a,b").out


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


def test_validate_and_info(locum_command, model, runs):
    test = runs.assign(a=runs["a"] * 0.9)
    test.to_csv("test.csv", index=False)
    outcome = locum_command("validate", "m.locum", "test.csv", "--json")
    expected = np.sqrt(np.mean((model(test)["lift"] - test["lift"]) ** 2))
    assert json.loads(outcome.out)["lift"]["rms"] == pytest.approx(expected) and outcome.err == ""
    assert "24 of these 24 runs were used for training" in locum_command("validate", "m.locum", "runs.csv").err
    described = json.loads(locum_command("info", "m.locum", "--json").out)
    assert described["errors"]["drag"]["rrms"] == model.errors["drag"].rrms
    assert described["inputs"][2] == {"name": "alloy", "categories": ["steel", "ti"]}


def test_a_marker_of_failed_runs_can_be_declared(locum_command, runs):
    runs.loc[:5, ["lift", "drag"]] = -1
    runs.to_csv("runs.csv", index=False)
    locum_command(*FIT, "--outputs", "lift,drag", "--failed-value", -1)
    model = locum.load("m.locum")
    assert model.errors["drag"].rrms < 0.05
    assert np.isnan(model.runs.y[:6]).all()


def test_the_config_file_reaches_fit_and_the_command_line_overrides_it(locum_command, runs):
    runs.assign(trust=np.arange(1, 25), slope=runs["b"]).to_csv("runs.csv", index=False)
    Path("fit.toml").write_text(
        'outputs = ["drag"]\nseed = 3\neffort = 1\ntransform = "none"\nweights = "trust"\ncv_by = "alloy"\n'
        '[technique]\nname = "gp"\nkernel = "matern52"\n'
        '[inputs]\na = [0, 1]\nB = { distribution = "normal", mean = 0.5, std = 0.2 }\n'
    )
    assert locum_command("fit", "runs.csv", "--config", "fit.toml", "--seed", 0).status == 0
    model = locum.load("runs.locum")
    assert [each.marginal.family for each in model.inputs] == ["uniform", "norm"]
    assert (model.recipe.options.seed, model.recipe.options.transform) == (0, None)
    assert model.recipe.technique().kernel == "matern52" and model.details["outputs"]["drag"]["folds"] == 2
    assert model.runs.weights.tolist() == list(range(1, 25))
    assert "runs.locum exists" in locum_command("fit", "runs.csv", "--config", "fit.toml").err


def test_gradients_come_from_columns(locum_command, runs):
    runs[["a", "b", "drag"]].assign(slope=runs["b"]).to_csv("runs.csv", index=False)
    Path("fit.toml").write_text('gradients.drag.a = "slope"\ncv = "none"')
    outcome = locum_command(*FIT, "--outputs", "drag", "--config", "fit.toml")
    assert outcome.status == 0, outcome.err
    slopes = locum.load("m.locum").runs.gradients
    assert slopes[:, 0, 0].tolist() == runs["b"].tolist() and np.isnan(slopes[:, 0, 1]).all()


def test_names_may_hold_commas_markup_and_terminal_codes(locum_command, runs):
    names = {"a": "[red]a\x1b[2J", "drag": "Drag (N, output)"}
    runs[["a", "b", "drag"]].rename(columns=names).to_csv("runs.csv", index=False)
    out = locum_command(*FIT, "--outputs", "Drag (N, output)").out
    assert "[red]a\\x1b[2J" in out and "Drag (N, output)" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv --outputs y", "Cannot read absent.csv"),
        ("fit runs.csv", "--outputs. runs.csv has: run, a, b"),
        ("fit runs.csv --outputs lfit", "Did you mean 'lift'"),
        ("fit runs.csv --outputs alloy", "line 2, column 'alloy': 'steel' is not a number"),
        ("fit runs.csv --outputs lift --inputs a,lift", "both an input and an output"),
        ("fit runs.csv --outputs lift --technique gpp", "Did you mean 'gp'"),
        ("fit runs.csv --outputs lift -o runs.csv", "would overwrite runs.csv"),
        ("fit runs.csv --outputs lift -o other.csv", "named like a table"),
        ("fit runs.csv --outputs lift -o x --report ./x", "would overwrite x"),
        ("fit runs.csv --outputs lift -o absent/m.locum", "no folder absent"),
        ("fit runs.csv --outputs lift --config runs.csv", "not valid TOML"),
        ("fit runs.csv --outputs lift --config typo.toml", "Did you mean 'effort'"),
        ("fit runs.csv --outputs lift --effort high", "Invalid value"),
        ("predict runs.csv m.locum", "not a locum model"),
        ("predict m.locum new.csv", "'brass'"),
        ("predict m.locum runs.csv -o m.locum", "would overwrite m.locum"),
        ("predict m.locum runs.csv --interval 95", "between 0 and 1"),
        ("validate m.locum new.csv", "no column 'lift'"),
        ("export m.locum m.locum", "would overwrite"),
    ],
)
def test_a_mistake_is_one_message_and_harms_no_file(locum_command, runs, words, message):
    locum.fit(runs[["a", "alloy"]], runs["lift"], Plane(), cv=None).save("m.locum")
    Path("new.csv").write_text("a,alloy\n0.5,brass\n")
    Path("typo.toml").write_text("efort = 2")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = locum_command(*words.split())
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@dataclass(frozen=True, kw_only=True)
class Plane(locum.Technique):
    tries_transforms = False

    def fit(self, sample, job):
        slopes = np.linalg.lstsq(sample.x, sample.y)[0].T
        return Fit(form=Affine(slopes, np.zeros(1)), details={"stopped": job.out_of_time()})


def test_ctrl_c_ends_the_search_and_saves_the_model(locum_command, runs, monkeypatch):
    class Interrupted(Plane):
        def fit(self, sample, job):
            signal.raise_signal(signal.SIGINT)
            return super().fit(sample, job)

    monkeypatch.setitem(locum.Technique.registry, "interrupted", Interrupted)
    outcome = locum_command("fit", "runs.csv", *DRAG, "--technique", "interrupted", "--cv", "none", "-o", "m.locum")
    assert outcome.status == 0 and "Ctrl-C" in outcome.err
    assert locum.load("m.locum").details["outputs"]["drag"]["stopped"]


def test_a_scheduler_does_the_work(locum_command, runs):
    from distributed import LocalCluster

    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        outcome = locum_command(*FIT, *DRAG, "--scheduler", cluster.scheduler_address)
        assert outcome.status == 0 and cluster.workers[0].state.executed_count > 1


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "locum", "fit", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "--outputs" in outcome.stdout and "typer" in imported and not imported & {"numpy", "pandas", "rich"}


def test_reports_and_exports(locum_command, runs):
    assert locum_command(*FIT, "--outputs", "drag", "--inputs", "a,b", "--report", "a.html").status == 0
    assert "Columns not used: run, alloy, lift (not asked for)" in Path("a.html").read_text("utf-8")
    assert locum_command("report", "m.locum", "b.html").status == 0
    assert Path("a.html").read_text("utf-8").split("</h1>")[1] == Path("b.html").read_text("utf-8").split("</h1>")[1]
    assert locum_command("export", "m.locum", "drag.c", "--std").out == "Wrote drag.c\nWrote drag.h\n"
    assert "no option packed" in locum_command("export", "m.locum", "drag.c", "--packed").err


def test_a_model_can_be_thrown_away_for_its_summary(locum_command, runs):
    outcome = locum_command("fit", "runs.csv", *DRAG, "--technique", "pce", "-o", os.devnull)
    assert outcome.status == 0 and "better than the mean" in outcome.out


def test_rows_that_share_a_run_number_are_held_out_together(locum_command):
    run = np.repeat(np.arange(8), 6)
    a, lift = np.random.default_rng(0).random((2, 8))[:, run]
    time = np.tile(np.arange(6) / 10, 8)
    pd.DataFrame({"run_id": run, "a": a, "t": time, "lift": lift + time / 9}).to_csv("runs.csv", index=False)
    fit = ("fit", "runs.csv", "--outputs", "lift", "--technique", "gp", "--effort", 1)
    assert "held out together" in locum_command(*fit, "-o", "runs.locum").err
    assert locum_command(*fit, "--cv", 5, "-o", "rows.locum").err == ""
    assert locum.load("runs.locum").errors.rrms > 0.8 > 10 * locum.load("rows.locum").errors.rrms
