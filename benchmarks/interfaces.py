"""Every technique and every use of a model, through arrays, DataFrames and the command line.

`python benchmarks/interfaces.py [techniques|quickest|uses|growth|compiling]`. The inputs serve no other benchmark.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import rrms, seconds

import locum

warnings.simplefilter("ignore")
QUERIES = 20_000


def response(x):
    last = x[:, -1]
    return np.log(1.5 + x[:, 0] + x.mean(axis=1) ** 2) * np.cos(2.5 * last) + 0.4 * np.sin(5 * x[:, 0] * last)


def scattered(rows, inputs=5, seed=11):
    return np.random.default_rng(seed).random((rows, inputs))


def gridded(rows):
    axis = np.linspace(0, 1, round(rows ** (1 / 3)))
    return np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 3)


def peer_of(name, x):
    """The fastest open tool of the same kind: its name, and a function that fits and returns a predictor."""
    from lightgbm import LGBMRegressor
    from scipy import interpolate
    from sklearn import gaussian_process, linear_model, neural_network, pipeline, preprocessing

    def learner(model):
        return lambda x, y: model.fit(x, y).predict

    def spline(x, y):
        order, side = np.lexsort(x.T[::-1]), np.unique(x[:, 0])
        return interpolate.RegularGridInterpolator([side] * 3, y[order].reshape([len(side)] * 3), "cubic")

    def curve(x, y):
        return partial(lambda f, q: f(q[:, 0]), interpolate.PchipInterpolator(np.sort(x[:, 0]), y[np.argsort(x[:, 0])]))

    kernels = gaussian_process.kernels
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(x.shape[1]), (0.05, 100)) + kernels.WhiteKernel(
        1e-3, (1e-10, 1)
    )
    quadratic = pipeline.make_pipeline(preprocessing.PolynomialFeatures(2), linear_model.RidgeCV())
    return {
        "gp": ("scikit-learn", learner(gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True))),
        "response_surface": ("scikit-learn", learner(quadratic)),
        "network": (
            "scikit-learn",
            learner(neural_network.MLPRegressor(hidden_layer_sizes=(128, 128), random_state=0)),
        ),
        "boosted_trees": ("LightGBM", learner(LGBMRegressor(verbose=-1))),
        "tensor": ("SciPy", spline),
        "tension_spline": ("SciPy PCHIP", curve),
        "piecewise_linear": ("SciPy", lambda x, y: interpolate.LinearNDInterpolator(x, y, y.mean())),
    }.get(name)


SAMPLES = {  # a small and a large table for each technique
    **dict.fromkeys(("auto", "gp", "network_gp", "sparse_pce", "function_train"), (scattered, 70, 600)),
    **dict.fromkeys(("pce", "response_surface", "lookup"), (scattered, 70, 20_000)),
    **dict.fromkeys(("sparse_gp", "network", "boosted_trees", "mixture"), (scattered, 300, 4000)),
    **dict.fromkeys(("tensor", "tensor_gp"), (gridded, 343, 64_000)),
    "tension_spline": (partial(scattered, inputs=1), 30, 20_000),
    "piecewise_linear": (partial(scattered, inputs=3), 200, 10_000),
}


def row(*cells):
    print(f"| {' | '.join(f'{cell:.2g}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def techniques(*names, effort=3):
    """Columns: rows, fit with cv=None, validated over that, predict, RRMS; then the peer's
    name, its fit and predict times over locum's, and its RRMS."""
    for name in names or SAMPLES:
        make, *sizes = SAMPLES[name]
        locum.fit(make(sizes[0]), response(make(sizes[0])), name, effort=1).predict(make(sizes[0]))
        for x in map(make, sizes):
            y, kept = response(x), {}
            queries = x if name == "lookup" else 0.05 + 0.9 * scattered(QUERIES, x.shape[1], 12)
            bare = seconds(
                lambda x=x, y=y, n=name, k=kept: k.update(ours=locum.fit(x, y, n, cv=None, effort=effort)), 3, 0.5
            )
            validated = seconds(partial(locum.fit, x, y, name, effort=effort), 3, 0.5)
            predict = seconds(partial(kept["ours"], queries), 3, 0.5)
            cells = [
                f"`{name}`",
                f"{len(x):,}",
                bare,
                validated / bare,
                predict,
                rrms(kept["ours"](queries), response(queries)),
            ]
            if peer := peer_of(name, x):
                fit = seconds(lambda x=x, y=y, f=peer[1], k=kept: k.update(peer=f(x, y)), 3, 0.5)
                theirs = seconds(partial(kept["peer"], queries), 3, 0.5)
                cells += [peer[0], fit / bare, theirs / predict, rrms(kept["peer"](queries), response(queries))]
            row(*cells, *[""] * (10 - len(cells)))


def quickest():
    """The searching techniques at their lowest effort, which is nearest to their peers' accuracy."""
    techniques("gp", "network", "boosted_trees", effort=1)


def command(*arguments):
    subprocess.run([sys.executable, "-m", "locum", *map(str, arguments)], check=True, capture_output=True)


def uses():
    """Seconds for a default model of 70 runs, on 10 and on 100,000 points: arrays, DataFrames, commands."""
    names = list("abcde")
    table = pd.DataFrame(scattered(70), columns=names)
    model = locum.fit(table, pd.Series(response(table.to_numpy()), name="y"))
    with tempfile.TemporaryDirectory() as folder:
        file, points = Path(folder, "model.locum"), Path(folder, "points.csv")
        model.save(file)
        for count in (10, 100_000):
            frame = pd.DataFrame(array := scattered(count, seed=12), columns=names)
            frame.to_csv(points, index=False)
            for use, flags in {
                "predict": [],
                "gradient": ["--gradient"],
                "std": ["--std"],
                "interval": ["--interval", 0.95],
            }.items():
                times = [seconds(partial(getattr(model, use), each), 3, 0.5) for each in (array, frame)]
                row(f"`{use}`, {count:,} points", *times, seconds(partial(command, "predict", file, points, *flags), 1))
        more = scattered(10, seed=13)
        jobs = {
            "save": (partial(model.save, file), None),
            "load": (partial(locum.load, file), ["info", file]),
            "update": (partial(model.update, more, response(more)), None),
            "smooth": (partial(model.smooth, 0.3), None),
            "sobol": (partial(locum.sobol, model), ["sobol", file]),
            "report": (partial(locum.report, model, Path(folder, "r.html")), ["report", file, Path(folder, "r.html")]),
        }
        for suffix in ("c", "fmu", "onnx", "m", "py", "xlsx"):
            target = Path(folder, f"model.{suffix}")
            jobs[f"export .{suffix}"] = partial(model.export, target), ["export", file, target]
        for use, (job, arguments) in jobs.items():
            row(f"`{use}`", seconds(job, 2, 1), "", seconds(partial(command, *arguments), 1) if arguments else "")


def growth():
    """The exponents of time and of peak memory, from a tenfold step, with cv=None and a fixed model size."""
    plain = locum.GP(kernel="matern52")
    steps = {
        "`pce`, rows": (locum.PCE(degree=3), (20_000, 5, 1), (200_000, 5, 1)),
        "`response_surface`, inputs": (locum.ResponseSurface(terms="linear"), (20_000, 10, 1), (20_000, 100, 1)),
        "`pce`, outputs": (locum.PCE(degree=3), (2000, 5, 10), (2000, 5, 100)),
        "`gp`, rows": (plain, (300, 5, 1), (3000, 5, 1)),
        "`gp`, inputs": (plain, (500, 5, 1), (500, 50, 1)),
        "`gp`, outputs": (plain, (200, 5, 3), (200, 5, 30)),
        "`sparse_gp`, rows": (locum.SparseGP(points=300, kernel="matern52"), (30_000, 5, 1), (300_000, 5, 1)),
        "`boosted_trees`, rows": (locum.BoostedTrees(trees=100, leaves=31), (20_000, 5, 1), (200_000, 5, 1)),
    }
    os.environ["LOCUM_WORKERS"] = "1"  # so that all memory is this process's
    for label, (technique, *shapes) in steps.items():
        costs = []
        for rows, inputs, outputs in shapes:
            x = scattered(rows, inputs)
            job = partial(locum.fit, x, response(x)[:, None] + x[:, :1] * np.arange(outputs), technique, cv=None)
            took = seconds(job, 2, 1)
            tracemalloc.start()
            job()
            costs.append((took, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        row(label, *np.log10(np.divide(costs[1], costs[0])).tolist())


def compiling():
    """What the first default fit on a new machine costs beyond the second."""
    script = (
        "import numpy as np, locum; x = np.random.default_rng(0).random((30, 3)); locum.fit(x, abs(x[:, 0] - x[:, 1]))"
    )
    with tempfile.TemporaryDirectory() as cache:
        times = []
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            times.append(time.perf_counter() - start)
    print(f"first fit {times[0]:.1f} s, second {times[1]:.1f} s: {times[0] - times[1]:.1f} s of compiling")


if __name__ == "__main__":
    for name, *arguments in (
        [sys.argv[1:]] if sys.argv[1:] else [["techniques"], ["quickest"], ["uses"], ["growth"], ["compiling"]]
    ):
        globals()[name](*arguments)
