"""What `adapt` gains on a one-shot design, how far its claims hold, and how busy it keeps workers.

python benchmarks/studies.py [gain] [claims] [busy] [--seeds 3] [--technique gp] [--effort 2]
"""

import argparse
import time
import warnings

import numpy as np
from scipy.stats import gmean, qmc
from timing import rrms

import locum


def franke(x):
    a, b = 9 * x.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def gramacy_lee(x):
    a, b = 8 * x.T - 2
    return a * np.exp(-(a**2) - b**2)


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


# By name: inputs, runs, and the function on the unit cube.
LOCAL = {
    "peak on a wave": (1, 30, lambda x: np.sin(4 * x[:, 0] - 2) + 2 * np.exp(-480 * (x[:, 0] - 0.5) ** 2)),
    "resonance": (1, 30, lambda x: 1 / np.hypot(1 - (3 * x[:, 0]) ** 2, 0.3 * x[:, 0])),
    "front": (1, 30, lambda x: np.arctan(80 * (x[:, 0] - 0.71))),
    "Gramacy and Lee's peaks": (2, 60, gramacy_lee),
    "spike": (2, 60, lambda x: 1 / (1 + 150 * ((x - [0.7, 0.35]) ** 2).sum(axis=1))),
    "curved front": (2, 90, lambda x: np.tanh(14 * (np.hypot(*x.T) - 0.6))),
}
SMOOTH = {
    "Forrester": (1, 12, lambda x: (6 * x[:, 0] - 2) ** 2 * np.sin(12 * x[:, 0] - 4)),
    "Franke": (2, 45, franke),
    "waves": (2, 35, lambda x: np.cos(5 * x[:, 0] * x[:, 1]) + np.sin(3 * x[:, 0] - x[:, 1])),
    "Friedman": (5, 60, friedman),
}


def true_error(model, inputs, function):
    x = qmc.Sobol(inputs, rng=0).random(4096)
    return rrms(model.predict(x), function(x))


def gain(seeds, options):
    print("| Function | Runs | RRMS, adapt | RRMS, Latin hypercube | Ratio |\n|---|---|---|---|---|")
    for kind, cases in (("peaks and fronts", LOCAL), ("smooth", SMOOTH)):
        ratios = []
        for name, (inputs, runs, function) in cases.items():
            box, errors = [(0, 1)] * inputs, []
            for seed in range(seeds):
                x = locum.design(box, runs, seed=seed)
                models = (
                    locum.adapt(function, box, vectorized=True, budget=runs, cv=None, seed=seed, **options),
                    locum.fit(x, function(x), inputs=box, cv=None, seed=seed, **options),
                )
                errors.append([true_error(model, inputs, function) for model in models])
            ours, theirs = gmean(errors)
            ratios.append(ours / theirs)
            print(f"| {name} | {runs} | {ours:.2g} | {theirs:.2g} | {ratios[-1]:.2f} |", flush=True)
        print(f"| **{kind}** | | | | **{gmean(ratios):.2f}** |")


def claims(seeds, options):
    """Loose tolerances are the hard test: they are claimed from few runs."""
    studies = [(case, options, 0.1) for case in (LOCAL | SMOOTH).values()]
    studies += [(case, options | {"technique": "sparse_pce"}, 0.1) for case in SMOOTH.values()]
    ratios, used = [], []
    for (inputs, runs, function), chosen, tolerance in studies:
        for seed in range(seeds):
            call = {"tolerance": tolerance, "budget": 2 * runs, "seed": seed, **chosen}
            model = locum.adapt(function, [(0, 1)] * inputs, vectorized=True, **call)
            used.append(len(model.runs))
            if model.details["study"]["stopped"] == "tolerance":
                ratios.append(true_error(model, inputs, function) / tolerance)
    print(
        f"{len(ratios)} of {seeds * len(studies)} studies claimed their tolerance. The true error was "
        f"within twice it in {np.sum(np.array(ratios) <= 2)}: {np.median(ratios):.2f} in the median, "
        f"{max(ratios):.2f} at worst. A study took {gmean(used):.1f} runs in the geometric mean."
    )


def busy(seeds, options, workers=8, runs=160):
    """Runs take from a third of a second to three seconds. The last fit follows the last run."""
    spans = []

    def sleeper(x):
        began = time.perf_counter()
        time.sleep(3 ** np.sin(1e4 * x.sum()))
        spans.append((began, time.perf_counter()))
        return franke(x[None])

    began = time.perf_counter()
    locum.adapt(sleeper, [(0, 1)] * 2, budget=runs, workers=workers, **options)
    whole, working = time.perf_counter() - began, np.diff(spans).sum() / workers
    print(
        f"{workers} workers were busy for {working / np.ptp(spans):.0%} of the time from the first run "
        f"to the last, and {working / whole:.0%} of the whole call."
    )


def main():
    parts = {"gain": gain, "claims": claims, "busy": busy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--technique", default="auto")
    parser.add_argument("--effort", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore", locum.LocumWarning)
    for name in given.parts:
        parts[name](given.seeds, {"technique": given.technique, "effort": given.effort})


if __name__ == "__main__":
    main()
