from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import locum
from locum.cli import main


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def locum_command(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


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
    assert locum_command("fit", "runs.csv", "--technique", "pce", "-o", "m.locum", "--outputs", "lift,drag").status == 0
    return locum.load("m.locum")
