"""The techniques for grids and tables against SciPy's interpolators.

python benchmarks/grids.py [tensor] [holes] [monotone] [tensor_gp] [simplices] [detection]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import LinearNDInterpolator, RegularGridInterpolator
from timing import rrms, seconds, show

import locum
from locum.numerics.grids import find_grid

RANDOM = np.random.default_rng(0)


def response(x):
    return np.sin(3 * x[:, 0] + x[:, 1]) * np.exp(-x[:, -1]) + 1 / (1 + 2 * ((x - 0.4) ** 2).sum(axis=1))


def lattice(levels, inputs):
    axes = [np.linspace(0, 1, levels)] * inputs
    return axes, np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, inputs)


def against(task, ours, peer, theirs, queries):
    """Fitting and then prediction, with both errors. A peer that prepares lazily does so within its fit."""
    fitted = {}

    def fit(name, job):
        fitted[name] = job()
        fitted[name](queries[:1])

    times = [seconds(lambda pair=pair: fit(*pair)) for pair in (("locum", ours), (peer, theirs))]
    errors = " against ".join(f"{rrms(each(queries), response(queries)):.2g}" for each in fitted.values())
    show(f"{task}: fit", times[0], peer, times[1], f"RRMS {errors}")
    for label, job in (
        (f"{len(queries):,} points", lambda model: model(queries)),
        ("1,000 single points", lambda model: [model(queries[i : i + 1]) for i in range(1000)]),
    ):
        ours, theirs = (seconds(lambda each=each, job=job: job(each)) for each in fitted.values())
        show(f"{task}: {label}", ours, peer, theirs)


def tensor():
    axes, x = lattice(20, 4)
    y = response(x)
    against(
        "Tensor, 20⁴",
        lambda: locum.fit(x, y, "tensor", cv=None),
        "RegularGridInterpolator, cubic",
        lambda: RegularGridInterpolator(axes, y.reshape([20] * 4), "cubic"),
        RANDOM.random((200_000, 4)),
    )
    # SciPy's iterative solver stops early by default, which is where its greater error comes from.
    table, settled = y.reshape([20] * 4), {"rtol": 1e-9, "atol": 0.0}
    ours = seconds(lambda: locum.fit(x, y, "tensor", cv=None))
    theirs = seconds(lambda: RegularGridInterpolator(axes, table, "cubic", solver_args=settled))
    show("Tensor, 20⁴: fit", ours, "the same, solved to 1e-9", theirs)


def simplices():
    for rows, inputs in ((50_000, 2), (5_000, 3)):
        x = RANDOM.random((rows, inputs))
        against(
            f"PiecewiseLinear, {rows:,} x {inputs}",
            lambda x=x: locum.fit(x, response(x), "piecewise_linear", cv=None),
            "LinearNDInterpolator",
            lambda x=x: LinearNDInterpolator(x, response(x)),
            RANDOM.uniform(0.1, 0.9, (100_000, inputs)),
        )


def holes():
    x, queries = lattice(30, 3)[1], RANDOM.random((100_000, 3))
    full = rrms(locum.fit(x, response(x), "tensor", cv=None)(queries), response(queries))
    for _ in range(3):
        kept = RANDOM.permutation(x)[: int(0.7 * len(x))]
        start = time.perf_counter()
        model = locum.fit(kept, response(kept), "tensor", cv=None)
        took, error = time.perf_counter() - start, rrms(model(queries), response(queries))
        print(f"Tensor, 30³ less 30%: RRMS {error:.2g}, {error / full:.2f} times the full grid's; {took:.2g} s")


def monotone():
    def front(x):
        return np.tanh(25 * (x[:, 0] + 0.3 * x[:, 1] - 0.6)) + np.sin(3 * x[:, 2])

    x, inside = lattice(12, 3)[1], RANDOM.random((20_000, 3))
    free = locum.fit(x, front(x), "tensor", cv=None)
    for count in (1, 2):
        held = locum.fit(x, front(x), "tensor", cv=None, monotone={f"x{j}": 1 for j in range(count)})
        here = RANDOM.uniform(-0.2, 1.2, (10**6, 3))
        there = here + 0.01 * np.eye(3)[RANDOM.integers(count, size=len(here))]
        wrong = [int((model(there) < model(here) - 1e-12).sum()) for model in (held, free)]
        ratio = rrms(held(inside), front(inside)) / rrms(free(inside), front(inside))
        print(
            f"Tensor, monotone in {count}: {wrong[0]} violations at a million points ({wrong[1]} without), "
            f"at {ratio:.2f} times the error"
        )


def tensor_gp():
    x, queries = lattice(100, 3)[1], RANDOM.random((100_000, 3))
    for noise in (0.0, 0.01):
        y = response(x) + noise * RANDOM.standard_normal(len(x))
        start = time.perf_counter()
        model = locum.fit(x, y, "tensor_gp", cv=None)
        took = time.perf_counter() - start
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.locum"), runs=False)
            size = path.stat().st_size
        predict = seconds(lambda model=model: model(queries)) / len(queries)
        std = seconds(lambda model=model: model.std(queries[:5000])) / 5000
        error = rrms(model(queries), response(queries))
        print(
            f"TensorGP, 100³, noise {noise}: fit {took:.2g} s, RRMS {error:.2g}, "
            f"{predict * 1e6:.2g} µs a value, {std * 1e6:.2g} µs a std, {size / 1e3:.0f} kB without the runs"
        )


def detection():
    for name, x in (("scattered", RANDOM.random((10**6, 8))), ("shuffled", RANDOM.permutation(lattice(100, 3)[1]))):
        print(f"Looking for a grid in a million {name} rows: {seconds(lambda x=x: find_grid(x)):.2g} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tensor, simplices, holes, monotone, tensor_gp, detection)}
    for name in sys.argv[1:] or parts:
        parts[name]()
