import sys
import time

import pytest

import locum

SOLVER = """
import os, sys, time
x, log, pause = float(sys.argv[1]), sys.argv[2], float(sys.argv[3])
time.sleep(pause * (0.5 + x))
with open(log, "a") as stream:
    stream.write(f"{x!r}\\n")
print("y =", x * x)
"""


@pytest.fixture
def python_command(tmp_path):
    """Makes a command of a few lines of Python."""

    def make(source, *arguments, **options):
        (tmp_path / "solver.py").write_text(source)
        return locum.Command([sys.executable, "-IS", "solver.py", *arguments], here=tmp_path, **options)

    return make


@pytest.fixture
def squaring(python_command, tmp_path):
    """Makes a command that gives x² after a pause, and lists each run that it finishes in `finished.txt`."""
    return lambda pause=0.0: python_command(SOLVER, "{x}", tmp_path / "finished.txt", pause)


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)

    return wait
