"""Polynomial chaos against PyApprox, OpenTURNS and chaospy: python benchmarks/chaos.py [PART ...]

The parts are least_squares, lars, sobol, memory and accuracy. The peers do not validate their fits, so
locum runs with cv=None.
"""

import subprocess
import sys
import time
import warnings
from dataclasses import replace

import numpy as np
from timing import rrms, seconds, show

import locum
from locum import problems


def response(x):
    weights = 1 / np.arange(1, x.shape[1] + 1)
    return np.sin(x @ weights) + np.exp(x[:, 0] * x[:, 1] / 2)


def cube(rows, inputs, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, inputs))


def fitter(x, y, technique):
    return lambda: locum.fit(x, y, technique, inputs=[(-1, 1)] * x.shape[1], cv=None, transform=None)


def least_squares():
    from pyapprox.probability import UniformMarginal
    from pyapprox.surrogates.affine.expansions import create_pce_from_marginals
    from pyapprox.surrogates.affine.expansions.fitters import LeastSquaresFitter
    from pyapprox.util.backends.numpy import NumpyBkd

    backend = NumpyBkd()
    for rows, inputs, degree in ((2000, 8, 4), (5000, 10, 4)):
        x, queries = cube(rows, inputs), cube(20_000, inputs, 1)
        y, ours = response(x), fitter(x, response(x), locum.PCE(degree=degree))

        def theirs(x=x, y=y, degree=degree):
            marginals = [UniformMarginal(-1.0, 1.0, backend)] * x.shape[1]
            expansion = create_pce_from_marginals(marginals, degree, backend, nqoi=1)
            return LeastSquaresFitter(backend).fit(expansion, x.T, y[None]).surrogate()

        model, peer, columns = ours(), theirs(), queries.T.copy()
        size = f"{rows:,} rows, {model.details['outputs']['y']['terms']:,} terms"
        agreement = f"predictions differ by {rrms(model(queries), peer(columns)):.0e}"
        show(f"Least-squares fit, {size}", seconds(ours), "PyApprox", seconds(theirs, 3), agreement)
        times = seconds(lambda m=model, q=queries: m(q)), seconds(lambda p=peer, c=columns: p(c), 3)
        show(f"Prediction of 20,000 points, {size}", times[0], "PyApprox", times[1])


def lars():
    import openturns as ot

    for rows, inputs, degree in ((200, 6, 5), (200, 10, 4), (500, 10, 4)):
        x, queries = cube(rows, inputs), cube(2000, inputs, 1)
        ours = fitter(x, response(x), locum.SparsePCE(solver="lars", q=1.0, degree=[degree]))
        basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * inputs)
        count = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)

        def theirs(x=x, basis=basis, count=count):
            selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
            box = ot.JointDistribution([ot.Uniform(-1, 1)] * x.shape[1])
            strategies = ot.FixedStrategy(basis, count), ot.LeastSquaresStrategy(selection)
            algorithm = ot.FunctionalChaosAlgorithm(x, response(x)[:, None], box, *strategies)
            algorithm.run()
            return algorithm.getResult().getMetaModel()

        errors = [rrms(np.array(fit()(queries)), response(queries)) for fit in (ours, theirs)]
        note = "RRMS {:.2g} against {:.2g}".format(*errors)
        show(f"LARS, {rows} rows, {count:,} candidates", seconds(ours), "OpenTURNS", seconds(theirs, 2), note)


def sobol():
    import chaospy

    for rows, inputs, degree in ((200, 4, 3), (200, 3, 5)):
        x = cube(rows, inputs)
        model = fitter(x, response(x), locum.PCE(degree=degree))()
        box = chaospy.Iid(chaospy.Uniform(-1, 1), inputs)
        expansion = chaospy.fit_regression(chaospy.generate_expansion(degree, box), x.T, response(x))
        start = time.perf_counter()
        theirs = chaospy.Sens_m(expansion, box), chaospy.Sens_t(expansion, box)
        elapsed = time.perf_counter() - start
        ours = locum.sobol(model)
        note = f"indices differ by {np.abs(np.subtract([ours.first, ours.total], theirs)).max():.0e}"
        # A fresh copy each time, so that finding the data's region counts too.
        own = seconds(lambda model=model: locum.sobol(replace(model)))
        show(f"Sobol indices, {inputs} inputs, degree {degree}", own, "chaospy", elapsed, note)


def memory():
    """In a process of its own, whose peak is then the fit's."""
    subprocess.run([sys.executable, __file__, "wide_fit"], check=True)


def wide_fit():
    import resource

    x, queries = cube(1000, 100), cube(2000, 100, 1)
    start = time.process_time()
    model = locum.fit(x, response(x), "sparse_pce")
    elapsed, error = time.process_time() - start, rrms(model(queries), response(queries))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"Validated sparse fit, 100 inputs, 1,000 rows: {peak:.2f} GB, {elapsed:.1f} s, RRMS {error:.2g}")


def ishigami_indices():
    one, two, pair = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22_500
    return np.array([[one, two, 0], [one + pair, two, pair]]) / (one + two + pair)


def truss_indices():
    chords, diagonals = (0.365788, 0.371132), (0.0124465, 0.012632)
    loads = [(0.00468713, 0.00475923), (0.0369562, 0.0375147), (0.0764929, 0.0776004)]
    return np.transpose([chords, diagonals, chords, diagonals, *loads, *loads[::-1]])


def accuracy():
    def models(problem, runs):
        for seed in range(20):
            x = locum.design(problem.inputs, runs, "random", seed=seed)
            yield locum.fit(x, problem(x), "sparse_pce", inputs=problem.inputs, cv=None)

    for problem, true in ((problems.ishigami, ishigami_indices()), (problems.truss, truss_indices())):
        found = map(locum.sobol, models(problem, 100))
        errors = [np.abs(np.subtract([each.first, each.total], true)).max() for each in found]
        print(f"{problem.name}, 100 runs: index error {np.median(errors):.1e}, at worst {max(errors):.1e}")
    chances = [locum.propagate(model).probability_above(0.12) for model in models(problems.truss, 200)]
    print(f"truss, 200 runs: P(w > 0.12) off by {np.median(np.abs(np.divide(chances, 1.520e-3) - 1)):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["least_squares", "lars", "sobol", "memory", "accuracy"]:
        globals()[part]()
