import json
import os
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import locum

pytestmark = pytest.mark.filterwarnings("ignore::locum.LocumWarning")

RELEASED = Path(__file__).with_name("released_journals")
QUICK = {"technique": locum.PCE(degree=1), "cv": None}
INPUTS = {"x": (0, 1)}
SOLVER = "import sys; print(sys.argv[1], file=open(sys.argv[2], 'a')); print('y =', sys.argv[1]); print('z = 7')\n"


@pytest.fixture
def study(tmp_path):
    """Makes or resumes a study of a command that gives y = x, and adds each point to `calls.txt`."""
    (tmp_path / "case").mkdir()
    for name, text in {"solver.py": SOLVER, "case/mesh": "1", "table.dat": "1", "calls.txt": ""}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "deck.template").write_text("include {here}/table.dat\n")

    def run(budget=2, journal="a.jsonl", harmless=(), seed=0, inputs=INPUTS, **changes):
        options = {
            "arguments": ["{python}", "-IS", "solver.py", "{x}", "{here}/calls.txt"],
            "templates": "deck.template",
            "files": "case",
            "environment": {"LOAD": 1},
        }
        command = locum.Command(**options | changes, here=tmp_path)
        call = {"budget": budget, "journal": tmp_path / journal, "harmless": harmless, "seed": seed, "initial": 9}
        return locum.adapt(command, inputs, **call, **QUICK)

    return run


def calls(folder):
    return (folder / "calls.txt").read_text().split()


def test_each_change_of_a_command_is_named_and_can_be_declared_harmless(study, tmp_path):
    study()
    harmless, changes = [], {}
    for name, change, message in [
        ("solver.py", None, "the program 'solver.py' has changed"),
        ("case/mesh", None, "the file 'case/mesh' has changed"),
        ("case/extra", None, "the file 'case/extra' is new"),
        ("table.dat", None, "the file 'table.dat' has changed"),
        ("LOAD", {"environment": {"LOAD": 2}}, "the environment variable 'LOAD' has changed"),
        ("output_file", {"output_file": "stdout.txt"}, "the output_file was null"),
    ]:
        if change is None:
            with (tmp_path / name).open("a") as stream:
                stream.write("\n")
        changes |= change or {}
        before = (tmp_path / "a.jsonl").read_bytes()
        with pytest.raises(locum.LocumError, match=f"set-up: {message}") as refusal:
            study(**changes)
        assert f"harmless=[{name!r}]" in str(refusal.value) and (tmp_path / "a.jsonl").read_bytes() == before
        harmless = [name]
        study(harmless=harmless, **changes)
    assert len(study(3, **changes).runs) == len(calls(tmp_path)) == 3


def test_what_cannot_affect_results_is_no_change(study, tmp_path):
    study()
    os.utime(tmp_path / "solver.py")
    (tmp_path / "case/mesh~").write_text("an editor's backup")
    assert len(study(3, timeout=60, retries=1).runs) == len(calls(tmp_path)) == 3


def test_a_file_that_is_edited_during_a_study_stops_it(study, tmp_path):
    (tmp_path / "solver.py").write_text(SOLVER + f"open({str(tmp_path / 'case/mesh')!r}, 'w').write('2')")
    with pytest.raises(locum.LocumError, match="'case/mesh' has changed"):
        study()
    assert len(calls(tmp_path)) == 1


def test_secrets_stay_out_of_the_journal(study, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_API_KEY", "inherited-3141")
    (tmp_path / "solver.py").write_text("import os, sys; sys.exit(os.environ['SEAT'] + os.environ['CLOUD_API_KEY'])")
    with pytest.raises(locum.LocumError, match=r"\$SEAT\$CLOUD_API_KEY"):
        study(environment={"SEAT": "given-2718"})
    for path in [tmp_path / "a.jsonl", *tmp_path.glob("a-runs/.locum/*")]:
        assert "given-2718" not in path.read_text() and "inherited-3141" not in path.read_text()


def test_a_wrong_output_name_or_a_new_output_costs_no_run(study, tmp_path):
    study = partial(study, arguments=["{python}", "-IS", "solver.py", "{x}", "calls.txt"])
    for wrong in ("lift", "drag"):
        with pytest.raises(locum.LocumError, match=f"no value for '{wrong}'"):
            study(outputs=[wrong])
    assert len(study(outputs=["y"]).runs) == 4
    runs = study(outputs=["z", "y"], harmless="outputs").runs
    np.testing.assert_array_equal(runs.y, np.column_stack([np.full(4, 7), runs.x]))
    assert study(outputs=["y", "z"]).outputs == ("y", "z") and len(list(tmp_path.glob("a-runs/run-*"))) == 4


def test_a_copied_journal_shares_only_the_runs_that_are_the_same(study, tmp_path):
    study()
    for name in ("same.jsonl", "other.jsonl"):
        shutil.copy(tmp_path / "a.jsonl", tmp_path / name)
    first = study(4).runs
    other = study(4, "other.jsonl", seed=1).runs
    assert len(calls(tmp_path)) == 6 and other.x[2:].tolist() != first.x[2:].tolist()
    np.testing.assert_array_equal(other.y, other.x)
    np.testing.assert_array_equal(study(4, "same.jsonl").runs.y, first.x)
    assert len(calls(tmp_path)) == 6


def test_a_restored_journal_of_a_function_does_not_take_later_results(tmp_path):
    path = tmp_path / "a.jsonl"
    with ThreadPoolExecutor(1) as pool:
        adapt = partial(locum.adapt, np.sum, INPUTS, journal=path, executor=pool, initial=9, **QUICK)
        adapt(budget=3)
        backup = path.read_bytes()
        adapt(budget=6)
        path.write_bytes(backup)
        runs = adapt(budget=6, seed=1).runs
    np.testing.assert_array_equal(runs.y, runs.x)


def test_a_commands_inputs_and_categories_may_change_their_order(study):
    options = {"environment": {"ALLOY": "{alloy}"}, "budget": 4}
    first = study(inputs={"x": (0, 1), "alloy": ["al", "ti"]}, **options)
    second = study(inputs={"alloy": ["ti", "al"], "x": (0, 1)}, **options)
    assert second.decode(second.runs.x)[["x", "alloy"]].equals(first.decode(first.runs.x))


def scaled(x, load=1.0):
    return load * x[0]


def closure(load):
    return lambda x: load * x[0]


class Counting:
    def __init__(self, load):
        self.load, self.calls = load, 0

    def __call__(self, x):
        self.calls += 1
        return self.load * x[0]


@pytest.mark.parametrize(
    ("make", "changed", "message"),
    [
        (lambda: partial(scaled, load=1), partial(scaled, load=2), "the parameter 'load' has changed"),
        (lambda: closure(1), closure(2), "the value of 'load' has changed"),
        (lambda: Counting(1), Counting(2), "the value of 'load' has changed"),
        (lambda: lambda x: x[0] + 1, lambda x: x[0] - 1, "the code of '<lambda>"),
    ],
)
def test_a_changed_function_is_refused_and_the_same_one_resumes(tmp_path, make, changed, message):
    adapt = partial(locum.adapt, inputs=INPUTS, journal=tmp_path / "a.jsonl", initial=9, **QUICK)
    adapt(make(), budget=3)
    with pytest.raises(locum.LocumError, match=message):
        adapt(changed, budget=4)
    assert len(adapt(make(), budget=4).runs) == 4


def test_a_function_that_never_worked_can_be_mended(tmp_path):
    adapt = partial(locum.adapt, inputs=INPUTS, journal=tmp_path / "a.jsonl", budget=3, **QUICK)
    with pytest.raises(locum.LocumError, match="ZeroDivisionError"):
        adapt(lambda x: 1 / 0)
    assert len(adapt(lambda x: x[0]).runs) == 3


@pytest.fixture
def released_study(tmp_path):
    """Resumes a copy of a study that locum 0.2.0 wrote."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    arguments = runpy.run_path(str(tmp_path / "make.py"))["study"]
    return lambda name, budget, **changes: locum.adapt(**arguments(name, tmp_path) | changes, budget=budget)


@pytest.mark.parametrize("name", ["batches", "failures", "optimisation"])
def test_released_journals_resume_with_all_their_runs(released_study, name):
    entries = list(map(json.loads, (RELEASED / f"{name}.jsonl").read_text().splitlines()))
    points = [x for entry in entries if entry.get("event") == "plan" for x in entry["x"]]
    results = {entry["run"]: entry["y"] for entry in entries if entry.get("event") == "end"}
    model = released_study(name, 12)
    assert len(model.runs) == 12 and model.decode(model.runs.x).to_numpy()[:10].tolist() == points
    for run, y in results.items():
        expected = np.nan if y is None else list(y.values()) if isinstance(y, dict) else y
        np.testing.assert_array_equal(model.runs.y[run], expected)
    fits = [entry["runs"] for entry in entries if entry.get("event") == "fit"]
    assert [entry["runs"] for entry in model.details["study"]["history"]][: len(fits)] == fits


def test_a_released_journal_collects_its_runs_in_flight_and_learns_what_the_solver_received(released_study, tmp_path):
    runs = released_study("interrupted", 8).runs
    assert sorted(calls(tmp_path)) == ["6", "7"] and (tmp_path / "interrupted-runs/run-0006.interrupted-1").is_dir()
    assert runs.x[:, 0].tolist() == [1.25, 1.13, 1.48, 1.84, 1.03, 1.94, 1.61, 1.7]
    np.testing.assert_allclose(runs.y, runs.x**2)
    (tmp_path / "solver.py").write_text("print('leak = 0')")
    with pytest.raises(locum.LocumError, match=r"'solver\.py' has changed"):
        released_study("interrupted", 9)


def test_a_restored_released_journal_leaves_the_later_folders_alone(released_study, tmp_path):
    path = tmp_path / "interrupted.jsonl"
    path.write_text(path.read_text().splitlines(keepends=True)[0])
    runs = released_study("interrupted", 3, seed=5).runs
    np.testing.assert_allclose(runs.y, runs.x**2)
    assert (tmp_path / "interrupted-runs/run-0000/case.inp").read_text() == "GAP 1.25\n"
