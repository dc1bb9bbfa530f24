import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import locum

QUICK = {"technique": locum.PCE(degree=2), "cv": 2, "initial": 6, "batch": 2}
INPUTS = {"x": (0, 1)}

# Forking a process that has loaded everything gives many lives for the price of one start.
KILLER = """
import os, pickle, random, signal, sys, time
import locum

command, options = pickle.load(open("study.pickle", "rb"))
locum.adapt(lambda x: x[0] ** 2, {"x": (0, 1)}, **options)
moments = random.Random(0)
for life in range(8):
    if not (pid := os.fork()):
        os.setsid()
        locum.adapt(command, {"x": (0, 1)}, journal="runs.jsonl", **options)
        os._exit(0)
    time.sleep(moments.uniform(0.02, 0.6))
    os.killpg(pid, signal.SIGKILL) if life % 2 else os.kill(pid, signal.SIGKILL)
    assert os.waitpid(pid, 0)[1] in (0, signal.SIGKILL)
    time.sleep(moments.choice([0, 0.4]))
"""


class Square:
    def __init__(self, interrupt_at=None):
        self.seen, self.interrupt_at = [], interrupt_at

    def __call__(self, x):
        if len(self.seen) == self.interrupt_at:
            raise KeyboardInterrupt
        self.seen.append(x[0])
        return x[0] ** 2


def events(path, kind):
    return [entry for entry in map(json.loads, path.read_text().splitlines()) if entry.get("event") == kind]


@pytest.mark.skipif(os.name != "posix", reason="uses fork and SIGKILL")
def test_killed_at_random_moments_no_run_is_lost_or_made_twice(squaring, tmp_path):
    command, options = squaring(0.4), QUICK | {"budget": 12, "workers": 2}
    (tmp_path / "study.pickle").write_bytes(pickle.dumps((command, options)))
    subprocess.run([sys.executable, "-c", KILLER], cwd=tmp_path, check=True)
    model = locum.adapt(command, INPUTS, journal=tmp_path / "runs.jsonl", **options)
    finished = [float(word) for word in (tmp_path / "finished.txt").read_text().split()]
    assert sorted(finished) == sorted(model.runs.x[:, 0]) and len(set(finished)) == 12
    assert len(events(tmp_path / "runs.jsonl", "start")) > 12, "no kill met a run under way"
    assert len(events(tmp_path / "runs.jsonl", "end")) == 12


def test_cut_off_at_any_line_a_study_resumes_to_the_same_result(tmp_path):
    path = tmp_path / "runs.jsonl"
    whole = locum.adapt(Square(), INPUTS, journal=path, budget=10, **QUICK)
    content = path.read_bytes()
    ends = [position for position, byte in enumerate(content) if byte == ord("\n")]
    for cut in [0, 9, *ends[::3], *(end - 7 for end in ends[1::4]), len(content)]:
        path.write_bytes(content[:cut])
        model = locum.adapt(square := Square(), INPUTS, journal=path, budget=10, **QUICK)
        kept = sum(b'"end"' in line and line.endswith(b"}") for line in content[:cut].splitlines())
        assert square.seen == list(whole.runs.x[kept:, 0])
        assert model.details["study"] == whole.details["study"]
        assert len(events(path, "end")) == 10


def test_a_larger_budget_goes_on_and_a_smaller_one_makes_no_run(tmp_path):
    call = {"journal": tmp_path / "runs.jsonl", **QUICK}
    with pytest.raises(KeyboardInterrupt):
        locum.adapt(Square(interrupt_at=6), INPUTS, budget=20, **call)
    assert len(locum.adapt(square := Square(), INPUTS, budget=0, **call).runs) == 7  # one had been begun
    assert len(locum.adapt(square, INPUTS, budget=8, **call).runs) == 8
    assert len(square.seen) == 2


def test_without_a_journal_an_interruption_still_keeps_the_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt) as caught:
        locum.adapt(Square(interrupt_at=5), INPUTS, budget=8, **QUICK)
    (path,) = tmp_path.iterdir()
    assert repr(str(path)) in caught.value.__notes__[0]
    locum.adapt(square := Square(), INPUTS, journal=path, budget=8, **QUICK)
    assert len(square.seen) == 3


def test_other_files_and_studies_are_refused_and_left_alone(tmp_path):
    path = tmp_path / "runs.jsonl"
    locum.adapt(Square(), INPUTS, journal=path, budget=6, **QUICK)
    sound = path.read_bytes()
    for content, simulator, inputs, message in [
        (sound, Square(), {"x": (0, 2)}, "different study: input 'x' was"),
        (sound, Square(), {"z": (0, 1)}, "different study: its inputs are x, and not z"),
        (sound, np.sin, INPUTS, 'the function was "Square" and is now "sin"'),
        (b"x,y", Square(), INPUTS, "not a locum journal"),
        (sound.replace(b'"version": 1', b'"version": 2'), Square(), INPUTS, "Upgrade locum"),
        (sound.replace(b'"start"', b'"start', 1), Square(), INPUTS, "Line 3 .* damaged"),
        (sound.replace(b'"y": ', b'"y": "a", "z": ', 1), Square(), INPUTS, "Line 4 .* damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(locum.LocumError, match=message):
            locum.adapt(simulator, inputs, journal=path, budget=8, **QUICK)
        assert path.read_bytes() == content


def test_a_journal_in_use_is_refused(tmp_path):
    refusals = []

    def simulator(x):
        with pytest.raises(locum.LocumError, match="in use") as caught:
            locum.adapt(simulator, INPUTS, journal=tmp_path / "runs.jsonl", budget=6, **QUICK)
        refusals.append(caught)
        return x[0]

    locum.adapt(simulator, INPUTS, journal=tmp_path / "runs.jsonl", budget=6, **QUICK)
    assert len(refusals) == 6


def test_a_new_study_never_collects_the_folders_of_a_deleted_journal(squaring, tmp_path):
    for seed in (0, 1):
        model = locum.adapt(squaring(), INPUTS, "gp", journal=tmp_path / "a.jsonl", budget=2, seed=seed, effort=1)
        np.testing.assert_allclose(model.runs.y, model.runs.x**2)
        (tmp_path / "a.jsonl").unlink()
    assert len(list(tmp_path.glob("a-runs*/run-*"))) == 4


def test_the_first_journal_format_still_opens(tmp_path):
    path = shutil.copy(Path(__file__).with_name("journal_v1.jsonl"), tmp_path)
    inputs = {"span": (1, 2), "flap": ["up", "down"]}
    made = []

    def wing(x):
        made.append(list(x))
        return {"lift": x["span"] + (x["flap"] == "down"), "drag": x["span"] ** 2}

    with pytest.warns(locum.LocumWarning, match="1 failed run"):
        model = locum.adapt(wing, inputs, "gp", journal=path, budget=6, effort=1, cv=2)
    assert made == [[1.5, "up"]]
    np.testing.assert_array_equal(model.runs.y[:, 0], [1.125, 2.25, np.nan, 2.75, 1.375, 1.5])
    assert model.details["study"]["failed"] == [{"row": 2, "run": 2, "error": "RuntimeError: no mesh"}]
    assert model.details["study"]["history"][0] == {"runs": 4, "technique": "gp", "rrms": {"lift": 0.5, "drag": None}}
