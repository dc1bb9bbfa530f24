"""Gaussian processes beside their fastest peers: `python benchmarks/gp.py [fit|predict|likelihood|scale|vecchia]`."""

import resource
import subprocess
import sys
import time
import warnings

import libkriging_peer
import numpy as np
from scipy.linalg import lapack
from timing import rrms, seconds, show

import locum

warnings.simplefilter("ignore")
INPUTS = 8


def response(x):
    return (
        np.sin(3 * x[:, 0] + 2 * x[:, 1]) * (1 + x[:, 2] ** 2)
        + np.exp(x[:, 3] * x[:, 4])
        + np.cos(4 * x[:, 5:]).sum(1) / 3
    )


def sample(rows, seed=0, inputs=INPUTS):
    x = np.random.default_rng(seed).random((rows, inputs))
    return x, response(x)


def ours(x, y, kernel):
    return locum.fit(x, y, locum.GP(kernel=kernel), cv=None, transform=None)


def fit():
    """The squared-exponential kernel, which both sides define alike, with a constant trend."""
    if not libkriging_peer.PYTHON:
        print(libkriging_peer.LEFT_OUT)
    x_test, y_test = sample(2000, 1)
    for rows in (100, 400, 1000, 2000):
        x, y = sample(rows)
        models, task = [], f"GP fit, {rows} × {INPUTS}"
        mine = seconds(lambda x=x, y=y, m=models: m.append(ours(x, y, "squared_exponential")), budget=8)
        error = f"RRMS {rrms(models[-1](x_test), y_test):.2g}"
        if libkriging_peer.PYTHON:
            predicted, theirs = libkriging_peer.fit_and_predict(x, y, x_test, "gauss", repeats=5)
            show(task, mine, "libKriging", theirs, f"{error} against {rrms(predicted, y_test):.2g}")
        else:
            print(f"{task}: {mine:.3g} s, {error}")


def predictors(x, y):
    """Squared-exponential processes. The peers' length scales are fixed, which does not change their speed."""
    import egobox
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels
    from smt.surrogate_models import KRG

    smt = KRG(print_global=False, theta0=[0.1] * INPUTS, hyper_opt="NoOp")
    smt.set_training_values(x, y)
    smt.train()
    return {
        "scikit-learn": GaussianProcessRegressor(kernels.RBF([1.0] * INPUTS), alpha=1e-8, optimizer=None)
        .fit(x, y)
        .predict,
        "egobox": egobox.Gpx.builder(theta_n_start=0, theta_init=[0.1] * INPUTS).fit(x, y).predict,
        "SMT": smt.predict_values,
    }


def predict():
    for rows, queries in ((100, 200_000), (1000, 2000), (1000, 20_000)):
        x, y = sample(rows)
        model, peers, points = ours(x, y, "squared_exponential"), predictors(x, y), sample(queries, 1)[0]
        times = {name: seconds(lambda f=f, p=points: f(p), budget=1) for name, f in peers.items()}
        fastest = min(times, key=times.get)
        show(
            f"GP predict, {queries:,} points on {rows} runs",
            seconds(lambda m=model, p=points: m(p)),
            fastest,
            times[fastest],
        )
        singly = [
            seconds(lambda f=f, p=points: [f(p[i : i + 1]) for i in range(1000)]) / 1000
            for f in (model, peers["scikit-learn"])
        ]
        show(f"GP predict, one point on {rows} runs", singly[0], "scikit-learn", singly[1])


def likelihood():
    """One value with its gradient and curvature, as a multiple of LAPACK's factorisation and inverse."""
    from locum.numerics.threads import one_core
    from locum.techniques.gp.covariance import Covariance
    from locum.techniques.gp.likelihood import Likelihood
    from locum.techniques.gp.trends import polynomial

    for rows in (100, 400, 1000, 2000):
        x, y = sample(rows)
        covariance = Covariance(tuple(range(INPUTS)), (True,) * INPUTS)
        each = Likelihood(covariance, x, y[:, None], polynomial(x, 0), np.ones(rows))
        values = {"scales": np.zeros(INPUTS), "nugget": np.array([-9.0])}
        matrix = np.asfortranarray(np.tril(each.matrix(values)) + 1e-4 * np.eye(rows))
        with one_core():
            mine = seconds(lambda e=each, v=values: e.derivatives(v, e.solve(v)), 20)
            floor = seconds(lambda m=matrix: lapack.dpotri(lapack.dpotrf(m, 1, clean=0)[0], 1, overwrite_c=1), 20)
        print(f"likelihood at {rows} rows: {mine:.3g} s, {mine / floor:.2f} times potrf + potri")


def scale():
    """Each in a process of its own, whose peak memory is reported."""
    for technique, rows in (("gp", 10_000), ("sparse_gp", 100_000), ("sparse_gp", 1_000_000)):
        subprocess.run([sys.executable, __file__, "large", technique, str(rows)], check=True)


def large(technique, rows):
    x, y = sample(int(rows))
    start = time.perf_counter()
    model = locum.fit(x, y, technique, cv=None)
    took, (x_test, y_test) = time.perf_counter() - start, sample(1000, 1)
    model.std(x_test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{technique}, {int(rows):,} rows: {took:.0f} s, {peak:.2f} GB, RRMS {rrms(model(x_test), y_test):.2g}")


def vecchia():
    """Inducing points against kriging from each point's 100 nearest runs in scaled space, as Vecchia predicts."""
    from scipy.spatial import KDTree
    from sklearn.gaussian_process.kernels import Matern

    def bumpy(x):
        return np.sin(25 * x[:, 0] * x[:, 1]) * np.cos(20 * x[:, 2] * x[:, 3])

    for name, function, inputs, noise in (
        ("smooth", response, 8, 0),
        ("noisy", response, 8, 0.2),
        ("bumpy", bumpy, 4, 0),
    ):
        random = np.random.default_rng(0)
        x, x_test = random.random((30_000, inputs)), random.random((500, inputs))
        y = function(x) + noise * random.normal(size=len(x))
        model = locum.fit(x, y, locum.SparseGP(kernel="matern52"), cv=None, transform=None)
        found = model.details["outputs"]["y"]
        lengths = np.array(list(found["length_scales"].values()))
        nugget, kernel, local = ((found["noise_std"] / found["process_std"]) ** 2 + 1e-12, Matern(lengths, nu=2.5), [])
        start = time.perf_counter()
        for point, near in zip(x_test, KDTree(x / lengths).query(x_test / lengths, 100)[1], strict=True):
            sides = np.column_stack([y[near], np.ones(100)])
            solved = np.linalg.solve(kernel(x[near]) + nugget * np.eye(100), sides)
            level = solved[:, 0].sum() / solved[:, 1].sum()
            local.append(level + kernel(point[None], x[near])[0] @ (solved[:, 0] - level * solved[:, 1]))
        theirs = time.perf_counter() - start
        errors = rrms(model(x_test), function(x_test)), rrms(local, function(x_test))
        note = "RRMS {:.2g} against {:.2g}".format(*errors)
        show(f"SparseGP predict, {name}", seconds(lambda m=model, p=x_test: m(p)), "nearest runs", theirs, note)


if __name__ == "__main__":
    for arguments in [sys.argv[1:]] if sys.argv[1:] else [["fit"], ["predict"], ["likelihood"], ["vecchia"], ["scale"]]:
        globals()[arguments[0]](*arguments[1:])
