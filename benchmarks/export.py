"""Exported C at -O2 against `predict`, per point, on one core: in a batch, and one point a call.

Run: python benchmarks/export.py [technique ...]
"""

import ctypes
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from timing import seconds

import locum
from locum.numerics.threads import one_core
from locum.techniques import all_techniques

POINTS = 10_000
SINGLE_CALLS = 500
ONE_AT_A_TIME = """
#include "model.h"
void one_at_a_time(size_t n, const double *x, double *y, double *work)
{
    for (size_t row = 0; row < n; row++)
        model_predict(1, x + row * MODEL_INPUTS, y + row * MODEL_OUTPUTS, work);
}
"""


def simulator(x):
    return np.sin(3 * x[:, 0]) * np.exp(-x[:, -1]) + 1 / (2 + x @ np.linspace(0.2, 1, x.shape[1]))


def trained(technique, random):
    """A model on the first kind of sample that the technique takes, and points to ask it for."""
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 8)] * 3), -1).reshape(-1, 3)
    for x in (random.random((400, 6)), grid, random.random((100, 1))):
        try:
            model = locum.fit(x, simulator(x), technique, cv=None, effort=1)
        except locum.LocumError:
            continue
        points = random.random((POINTS, x.shape[1]))
        return model, points if np.isfinite(model.predict(points)).all() else random.choice(x, POINTS)
    raise SystemExit(f"{technique} takes none of the samples.")


def joint(technique, random):
    """Forty outputs on one basis, which `predict` leaves to BLAS."""
    x = random.random((400, 6))
    y = np.sin(x @ random.random((6, 40)))
    return locum.fit(x, y, technique, output_mode="joint", cv=None, effort=1), random.random((POINTS, 6))


def compiled(model, folder):
    model.export(folder / "model.c")
    (folder / "caller.c").write_text(ONE_AT_A_TIME)
    command = ["gcc", "-std=c99", "-O2", "-shared", "-fPIC", "model.c", "caller.c", "-o", "model.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "model.so"))


def compare(name, model, x, library):
    y, work = np.empty_like(model.predict(x)), np.empty(library.model_work_size())
    arguments = ctypes.c_size_t(len(x)), x.ctypes, y.ctypes, work.ctypes
    rows = [x[row : row + 1] for row in range(SINGLE_CALLS)]
    jobs = [
        lambda: model.predict(x),
        lambda: library.model_predict(*arguments),
        lambda: [model.predict(row) for row in rows],
        lambda: library.one_at_a_time(*arguments),
    ]
    turns = [[seconds(job, 2) for job in jobs] for _ in range(5)]  # in turn, so that all meet the same noise
    batch, c_batch, single, c_single = np.min(turns, axis=0) / [len(x), len(x), len(rows), len(x)]
    miss = (abs(y - model.predict(x)) / model.runs.y.std(axis=0)).max()
    cells = [f"{1e9 * a:.0f} ns | {1e9 * b:.0f} ns | {a / b:.1f}x" for a, b in ((batch, c_batch), (single, c_single))]
    print(f"| {name} | {' | '.join(cells)} | {miss:.1e} |", flush=True)


def main():
    warnings.simplefilter("ignore", locum.LocumWarning)
    print("| Model | Batch: predict | C | Gain | One point a call: predict | C | Gain | Miss / spread |")
    print("|---" * 8 + "|")
    cases = {name: (trained, name) for name in all_techniques()}
    cases["gp_matern"] = trained, locum.GP(kernel="matern52")
    cases |= {f"{name}_40_outputs": (joint, name) for name in ("gp", "pce")}
    for name in sys.argv[1:] or sorted(cases):
        with one_core(), tempfile.TemporaryDirectory() as folder:
            make, technique = cases[name]
            model, x = make(technique, np.random.default_rng(0))
            compare(name, model, x, compiled(model, Path(folder)))


if __name__ == "__main__":
    main()
