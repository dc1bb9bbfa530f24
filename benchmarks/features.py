"""Around every technique: overhead, time limits, joint outputs, base models and long queries.

`python benchmarks/features.py [section ...]`
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
from timing import rrms, seconds

import locum

RANDOM = np.random.default_rng(0)


def report(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def field(x, points):
    t = np.linspace(0.1, 1, points)
    return np.sin(3 * x[:, :1] + 4 * t * x[:, 1:2]) * np.exp(-t * x[:, 2:3]) + x[:, 3:4] * t**2


def joint():
    x, fresh = RANDOM.random((2, 100, 4))
    y, true = field(x, 1000), field(fresh, 1000)[:, 700]
    for name in ("gp", "pce", "sparse_pce", "response_surface", "auto"):
        models = []
        one, many = (
            seconds(lambda: models.append(locum.fit(x, outputs, name, output_mode="joint")), 3)  # noqa: B023
            for outputs in (y[:, 700], y)
        )
        errors = rrms(models[0](fresh), true), rrms(models[-1](fresh)[:, 700], true)
        report(
            f"{name}: 1,000 outputs",
            f"{many / one:.1f}x the time of one",
            f"RRMS {errors[1]:.2g}, alone {errors[0]:.2g}",
        )


def time_limit(limit=4.0):
    x = RANDOM.random((600, 6))
    y = field(x, 4) + abs(x[:, 4:5] - x[:, 5:6])
    locum.fit(x[:60], y[:60, 0])  # compiles, and starts the workers
    for name in ("auto", "gp", "network", "boosted_trees"):
        for outputs in (1, 4):
            start = time.perf_counter()
            model = locum.fit(x, y[:, :outputs], name, time_limit=limit, effort=5)
            share, folds = (time.perf_counter() - start) / limit, model.details["outputs"]["y0"]["folds"]
            report(f"{name}, {outputs} output(s)", f"{share:.2f} of the limit", f"{folds} folds")


def base():
    def coarse(x):
        return np.sin(7 * x[:, 0]) * np.cos(4 * x[:, 1])

    def fine(x):
        return 1.4 * coarse(x) + 0.5 * np.exp(x[:, 0] * x[:, 1])

    ratios = []
    for _ in range(5):
        many, few, fresh = (RANDOM.random((rows, 2)) for rows in (100, 10, 1000))
        bases = (None, locum.fit(many, coarse(many), "gp", cv=None))
        alone, helped = (rrms(locum.fit(few, fine(few), "gp", base=b, cv=None)(fresh), fine(fresh)) for b in bases)
        ratios.append(helped / alone)
    report("10 fine runs on 100 coarse", f"{np.median(ratios):.2g} of the error alone; at worst {max(ratios):.2g}")


def overhead():
    from sklearn.linear_model import LinearRegression

    for rows in (100, 1_000_000):
        x = RANDOM.random((rows, 8))
        y = x.sum(axis=1)
        ours = seconds(lambda: locum.fit(x, y, locum.PCE(degree=1), cv=None))  # noqa: B023
        theirs = seconds(lambda: LinearRegression().fit(x, y))  # noqa: B023
        report(f"a plane through {rows:,} rows", f"{ours:.2g} s", f"scikit-learn {theirs:.2g} s")


def long_queries():
    x, queries = RANDOM.random((100, 4)), RANDOM.random((10_000_000, 4))
    model = locum.fit(x, field(x, 1)[:, 0], locum.PCE(degree=2))
    for method in (model.predict, model.std, model.interval):
        method(x)
        tracemalloc.start()
        result = method(queries)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        report(f"{method.__name__} at {np.shape(result)[-1]:,} rows", f"{(peak - held) / 1e6:.0f} MB beyond the result")


if __name__ == "__main__":
    warnings.simplefilter("ignore", locum.LocumWarning)
    for section in (joint, time_limit, base, overhead, long_queries):
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
