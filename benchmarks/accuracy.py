"""`locum.fit(x, y)` against open peers: `python benchmarks/accuracy.py [peers] [locum] [report]`.

Each stage keeps its results in the folder that `LOCUM_RESULTS` names (by default `build/`), so the slow peers
need to run only once. Peers get inputs scaled to the unit cube, standardised outputs and, on noisy cases,
their noise option. libKriging needs an older Python: see libkriging_peer.py.
"""

import json
import os
import sys
import time
import warnings
from itertools import chain
from pathlib import Path

import libkriging_peer
import numpy as np
import pandas as pd
from cases import rough_cases, simulator_cases
from timing import rrms

import locum

RESULTS = Path(os.environ.get("LOCUM_RESULTS", "build"))
FLOOR, CAP = 1e-6, 10  # errors below the floor count as equal, and no case counts for more than the cap


def sklearn_gp(x, y, queries, noisy):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    kernel = ConstantKernel() * RBF(np.ones(x.shape[1]), (1e-2, 1e3)) + WhiteKernel(1e-3, (1e-10, 1))
    return GaussianProcessRegressor(kernel, n_restarts_optimizer=1, random_state=0).fit(x, y).predict(queries)


def smt_kriging(x, y, queries, noisy):
    from smt.surrogate_models import KRG

    model = KRG(print_global=False, eval_noise=noisy)
    model.set_training_values(x, y)
    model.train()
    return model.predict_values(queries)


def libkriging(x, y, queries, noisy):
    return libkriging_peer.fit_and_predict(x, y, queries, "matern5_2", noisy)[0]


def egobox_gp(x, y, queries, noisy):
    import egobox

    return egobox.Gpx.builder(seed=0).fit(x, y).predict(queries)


def openturns_lars(x, y, queries, noisy):
    """Hybrid LARS on a Legendre basis, with the degree and q chosen by leave-one-out."""
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    inputs = x.shape[1]
    box = ot.JointDistribution([ot.Uniform(-1e-9, 1 + 1e-9)] * inputs)
    fits = []
    for q in (0.5, 1.0):
        order = ot.HyperbolicAnisotropicEnumerateFunction(inputs, q)
        basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * inputs, order)
        for degree in (1, 2, 3, 4, 6, 8, 12):
            if (terms := order.getBasisSizeFromTotalDegree(degree)) > 500:
                break
            selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
            strategies = ot.FixedStrategy(basis, terms), ot.LeastSquaresStrategy(selection)
            algorithm = ot.FunctionalChaosAlgorithm(x, y[:, None], box, *strategies)
            algorithm.run()
            fits.append((min(algorithm.getResult().getErrorHistory()), algorithm.getResult().getMetaModel()))
    return np.array(min(fits, key=lambda fit: fit[0])[1](queries))


def scipy_rbf(x, y, queries, noisy):
    from scipy.interpolate import RBFInterpolator

    return RBFInterpolator(x, y, kernel="cubic", smoothing=1e-2 * noisy)(queries)


def catboost(x, y, queries, noisy):
    from catboost import CatBoostRegressor

    return CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False).fit(x, y).predict(queries)


def extra_trees(x, y, queries, noisy):
    from sklearn.ensemble import ExtraTreesRegressor

    return ExtraTreesRegressor(200, random_state=0).fit(x, y).predict(queries)


def scaled(peer, case, logs=False):
    """A peer's predictions in the case's units; with `logs`, through logs of whatever is positive."""
    x, queries, y = case.x, case.x_test, case.y
    log_y = logs and y.min() > 0
    if logs:
        positive = np.minimum(x.min(axis=0), queries.min(axis=0)) > 0
        x, queries = (np.log(each, out=each.copy(), where=positive) for each in (x, queries))
    y = np.log(y) if log_y else y
    low, reach = x.min(axis=0), np.ptp(x, axis=0)
    predicted = peer((x - low) / reach, (y - y.mean()) / y.std(), (queries - low) / reach, case.noisy)
    predicted = np.ravel(predicted) * y.std() + y.mean()
    return np.exp(predicted) if log_y else predicted


def run_peers(case):
    errors = {}
    peers = (sklearn_gp, smt_kriging, libkriging, egobox_gp, openturns_lars, scipy_rbf, catboost, extra_trees)
    for peer, logs in [*((peer, False) for peer in peers), (sklearn_gp, True)]:
        if peer is smt_kriging and case.x.size > 2000:
            continue  # it would take minutes
        if peer is libkriging and not libkriging_peer.PYTHON:
            continue
        try:
            errors[peer.__name__ + "_logs" * logs] = rrms(scaled(peer, case, logs), case.y_test)
        except Exception as error:  # noqa: BLE001  (a peer that fails has no score on this case)
            print(f"{case.name}: {peer.__name__} failed: {str(error)[:80]}", file=sys.stderr)
    return errors


def run_locum(case):
    start = time.perf_counter()
    model = locum.fit(case.x, case.y)
    took = time.perf_counter() - start
    error = rrms(model.predict(case.x_test), case.y_test)
    low, high = model.interval(case.x_test)
    return {
        "rrms": error,
        "claimed": model.errors.rrms,
        "cover": float(np.mean((low <= case.y_test) & (case.y_test <= high))),
        "width": float(np.mean(high - low) / (2 * 1.96 * max(error, FLOOR) * case.y_test.std())),
        "seconds": took,
    }


def stage(name, run):
    RESULTS.mkdir(exist_ok=True)
    results = {case.name: run(case) for case in chain(simulator_cases(), rough_cases())}
    (RESULTS / f"{name}.json").write_text(json.dumps(results))


def report():
    ours, peers = (pd.read_json(RESULTS / f"{name}.json", orient="index") for name in ("locum", "peers"))
    if "libkriging" not in peers:
        print(libkriging_peer.LEFT_OUT)
    peers["best"] = peers.min(axis=1)
    gains = peers.clip(lower=FLOOR).div(ours.rrms.clip(lower=FLOOR), axis=0)
    group = ours.index.str.split("-").str[0]
    means = np.exp(np.log(gains.clip(1 / CAP, CAP)).groupby(group).mean())
    claim = ours.claimed.clip(lower=1e-4) / ours.rrms.clip(lower=1e-4)
    summary = {
        "cases": ours.groupby(group).size(),
        "gain on best": means.pop("best"),
        "gain on nearest": means.min(axis=1),
        "nearest": means.idxmin(axis=1),
        "worst": gains.best.groupby(group).min(),
        "claim 0.5 to 3": claim.between(0.5, 3).groupby(group).mean(),
        "claim under 0.5": (claim < 0.5).groupby(group).mean(),
        "cover": ours.cover.groupby(group).median(),
        "cover p10": ours.cover.groupby(group).quantile(0.1),
        "width": ours.width.groupby(group).median(),
    }
    print(pd.DataFrame(summary).to_string(float_format="%.3g"))
    draw(ours.rrms.clip(lower=FLOOR), peers.best.clip(lower=FLOOR), group)


def draw(ours, best, group):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 5), layout="constrained")
    ax = figure.subplots()
    ends = np.array([FLOOR / 2, 2])
    for factor, style, label in ((1, "-", "equal"), (2, "--", "half the error"), (10, ":", "a tenth")):
        ax.plot(ends, ends / factor, style, color="grey", linewidth=0.8, label=label)
    for name, marker in (("simulators", "o"), ("rough", "^")):
        ax.plot(best[group == name], ours[group == name], marker, alpha=0.75, label=name)
    ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    ax.set(xlabel="RRMS of each case's best peer", ylabel="RRMS of locum.fit(x, y)")
    ax.legend()
    figure.savefig(Path(__file__).parents[1] / "docs" / "accuracy.png", dpi=110)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["peers", "locum", "report"]:
        if name == "peers" and not libkriging_peer.PYTHON:
            print(libkriging_peer.LEFT_OUT)
        report() if name == "report" else stage(name, {"peers": run_peers, "locum": run_locum}[name])
