"""Networks, trees and mixtures against their peers: python benchmarks/learners.py [PART ...]

The parts are network, trees, monotone, network_gp, mixture and million; all but the last run by default.
Peers get one thread, so set LOCUM_WORKERS=1 and OPENBLAS_NUM_THREADS=1. Times are CPU seconds.
"""

import resource
import sys
import time
import warnings

import lightgbm
import numpy as np
from catboost import CatBoostRegressor
from scipy.stats import qmc
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from timing import rrms

import locum
from locum.techniques.boosted_trees.conversion import read_trees


def arm(x):
    angles = np.cumsum(2 * x - 1, axis=1)
    return np.hypot(np.cos(angles).sum(axis=1) - 2, np.sin(angles).sum(axis=1))


def plateaus(x):
    return np.minimum(3 * x[:, 0] * x[:, 1], 1) + (x[:, 2] > 0.7) * x[:, 3] + abs(x[:, 4] - 0.5)


def product(x):
    return (1 + x[:, 0]) ** 2 * np.sqrt(0.2 + x[:, 1]) / (0.5 + x[:, 2] * x[:, 3])


def peak(x):
    return np.sin(3 * x[:, 0]) + x[:, 1] ** 2 + 2 / (1 + 70 * ((x - [0.35, 0.6]) ** 2).sum(axis=1)) ** 2


def jump(x):
    return np.where(
        x[:, 0] + x[:, 1] ** 2 > 0.8, 1 + np.exp(x[:, 1] * x[:, -1]), np.sin(6 * x[:, 0]) * np.cos(2 * x[:, -1])
    )


# Function, inputs, rows, and noise as a share of the spread.
TABLES = [(product, 4, 1500, 0.0), (plateaus, 6, 4000, 0.05), (arm, 8, 8000, 0.2)]


def drawn(function, inputs, rows, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    x, queries = qmc.LatinHypercube(inputs, seed=random).random(rows), random.random((5000, inputs))
    y = function(x)
    return x, y + noise * y.std() * random.normal(size=rows), queries, function(queries)


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def against(technique, peer_name, peer):
    locum.fit(*drawn(product, 4, 100)[:2], technique, cv=None, effort=1)
    for case in TABLES:
        x, y, queries, true = drawn(*case)
        model, ours = timed(locum.fit, x, y, technique, cv=None)
        scaler = StandardScaler().fit(x)
        rival, theirs = timed(peer().fit, scaler.transform(x), (y - y.mean()) / y.std())
        error = rrms(rival.predict(scaler.transform(queries)) * y.std() + y.mean(), true)
        print(
            f"{case[0].__name__}, {len(x)} rows: {technique} {rrms(model.predict(queries), true):.3g} "
            f"in {ours:.2g} s; {peer_name} {error:.3g} in {theirs:.2g} s"
        )


def network():
    options = {"max_iter": 2000, "early_stopping": True, "n_iter_no_change": 30, "random_state": 0}
    against("network", "MLPRegressor", lambda: MLPRegressor(hidden_layer_sizes=(128, 128), **options))


def trees():
    against(
        "boosted_trees", "CatBoost", lambda: CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False)
    )
    x, y, queries, _ = drawn(*TABLES[-1])
    for leaves in (8, 64, 255):
        settings = {"num_leaves": leaves, "max_depth": 16, "min_data_in_leaf": 2, "num_threads": 1, "verbosity": -1}
        booster = lightgbm.train(settings, lightgbm.Dataset(x, y), 200)
        form = read_trees(booster.model_to_string(), x.shape[1])
        for points in (queries, queries[:1]):
            ours = min(timed(form, points)[1] for _ in range(5))
            theirs = min(timed(booster.predict, points, num_threads=1)[1] for _ in range(5))
            print(f"{len(points)} rows through trees of {leaves} leaves: {theirs / ours:.1f}x LightGBM's speed")


def monotone():
    x, y, queries, true = drawn(product, 4, 400, 0.05)
    trends = np.array([1, 1, -1, -1])
    free, held = (
        locum.fit(x, y, "boosted_trees", cv=None, monotone=asked)
        for asked in (None, {f"x{j}": int(trend) for j, trend in enumerate(trends)})
    )
    random = np.random.default_rng(1)
    points = random.uniform(-0.1, 1.1, (10**6, 4))
    moved = points + 0.05 * trends * np.eye(4)[random.integers(4, size=len(points))]
    violations = np.sum(held.predict(moved) < held.predict(points))
    ratio = rrms(held.predict(queries), true) / rrms(free.predict(queries), true)
    print(f"monotone trees: {violations} violations in a million pairs, at {ratio:.2f} times the free error")


def gain(technique, peers, function, inputs, rows, metric):
    ratios = []
    for seed in range(5):
        x, y, queries, true = drawn(function, inputs, rows, seed=seed)
        fits = [locum.fit(x, y, each, cv=None) for each in (technique, *peers)]
        ours, *theirs = (getattr(model.validate(queries, true), metric) for model in fits)
        ratios.append(min(theirs) / ours)
    print(
        f"{function.__name__}, {rows} rows: the best GP has {np.median(ratios):.3g} times {technique}'s "
        f"{metric} error (at least {min(ratios):.3g} over five designs)"
    )


def network_gp():
    gain("network_gp", [locum.GP(kernel=k) for k in ("matern52", "squared_exponential")], peak, 2, 120, "rrms")


def mixture():
    gain("mixture", ["gp", locum.GP(kernel="matern32")], jump, 3, 150, "median")


def million():
    x, y, queries, true = drawn(jump, 5, 10**6)
    model, spent = timed(locum.fit, x, y, "mixture", cv=None, effort=1)
    errors = model.validate(queries, true)
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"a million rows: {spent:.0f} s, {most:.2f} GB, RRMS {errors.rrms:.2g}, median {errors.median:.2g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", locum.LocumWarning)
    parts = {part.__name__: part for part in (network, trees, monotone, network_gp, mixture, million)}
    for name in sys.argv[1:] or list(parts)[:-1]:
        parts[name]()
