"""The studies whose journals are kept here. locum 0.2.0 wrote them, by running this file in this folder.

`interrupted.jsonl` was killed with three runs under way. Runs 4 and 5 then ended by themselves, and run 6 was
killed with its supervisor.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import locum

QUICK = {"technique": "gp", "effort": 1, "cv": 2}


def wave(x):
    return np.sin(3 * x[:, 0]) + x[:, 1]


def wing(x):
    if x["span"] > 1.8:
        raise RuntimeError("no mesh")
    return {"lift": x["span"] * x["ribs"] + (x["flap"] == "down"), "drag": x["span"] ** 2}


def bowl(x):
    return [(x[0] - 0.3) ** 2, x[0]]


def study(name, folder):
    """The arguments of `locum.adapt`, but for the budget."""
    command = locum.Command(
        ["{python}", "-S", "solver.py", "{run}"],
        ["leak"],
        templates=["case.inp.template"],
        output_file="result.txt",
        environment={"FLUID": "water"},
        here=folder,
    )
    wing_inputs = {"span": (1, 2), "ribs": {"values": [2, 3, 4]}, "flap": ["up", "down"]}
    arguments = {
        "batches": {"simulator": wave, "inputs": [(0, 1)] * 2, "vectorized": True, "batch": 2, "tolerance": 1e-9},
        "failures": {"simulator": wing, "inputs": wing_inputs, "initial": 10},
        "optimisation": {"simulator": bowl, "inputs": [(0, 1)], "minimize": 0, "limits": {1: (0.4, None)}},
        "interrupted": {"simulator": command, "inputs": {"gap": (1, 2)}, "initial": 8, "workers": 3, "batch": 1},
    }
    return arguments[name] | QUICK | {"journal": Path(folder) / f"{name}.jsonl"}


def interrupt():
    Path("hold").touch()
    process = subprocess.Popen([sys.executable, __file__, "interrupted"])
    records = [Path(f"interrupted-runs/.locum/run-{number:04}.start") for number in (4, 5, 6)]
    while not all(record.exists() for record in records):
        time.sleep(0.5)
    time.sleep(1)
    process.kill()
    solver = psutil.Process(json.loads(records[-1].read_text())["pid"])
    solver.parent().kill()
    solver.kill()
    Path("hold").unlink()
    while not all(record.with_suffix(".end").exists() for record in records[:2]):
        time.sleep(0.5)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["batches", "failures", "optimisation"]:
        locum.adapt(**study(name, "."), budget=10)
    if not sys.argv[1:]:
        interrupt()
