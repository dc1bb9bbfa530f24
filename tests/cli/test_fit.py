import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import locum
from locum.forms import Affine
from locum.training import Fit

FIT = ("fit", "runs.csv", "--technique", "pce", "-o", "m.locum")
DRAG = ("--outputs", "drag", "--inputs", "a,b")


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


def test_a_marker_of_failed_runs_can_be_declared(locum_command, runs):
    runs.loc[:5, ["lift", "drag"]] = -1
    runs.to_csv("runs.csv", index=False)
    locum_command(*FIT, "--outputs", "lift,drag", "--failed-value", "none")
    assert (locum.load("m.locum").runs.y[:6] == -1).all()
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


def test_messages_number_rows_as_the_file_does(locum_command, runs):
    runs.loc[3, "drag"] = np.nan
    Path("runs.csv").write_text("A title\n\n" + runs.to_csv(index=False))
    assert "line 7" in locum_command(*FIT, *DRAG).err
    assert "line 7" in locum_command(*FIT, *DRAG, "--failed", "raise").err
    runs.to_excel("runs.xlsx", index=False)
    assert "row 5" in locum_command("fit", "runs.xlsx", *FIT[2:], *DRAG).err


def test_patterns_and_repeated_lists_name_columns(locum_command, runs):
    runs[["a", "b"]].assign(p_1=runs["lift"], p_2=runs["drag"], q=runs["a"] + 1).to_csv("runs.csv", index=False)
    assert locum_command(*FIT, "--outputs", "q", "--outputs", "P_*", "--inputs", "*", "--cv", "none").status == 0
    model = locum.load("m.locum")
    assert (model.input_names, model.outputs) == (["a", "b"], ("q", "p_1", "p_2"))


def test_options_as_a_shell_passes_them(locum_command, runs):
    runs.assign(a=[1, 2] * 12, b=[3, 3, 4] * 8).to_csv("runs.csv", index=False, sep="\t")
    outcome = locum_command(*FIT, *DRAG, "--separator", r"\t", "--text", "a,b", "--cv", "none")
    assert "a (category), b (category)" in outcome.out
    assert "list of inputs is empty" in locum_command(*FIT, "--outputs", "drag", "--inputs", "").err
