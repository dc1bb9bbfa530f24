"""Regret and CPU time of `adapt` with an objective, against BoTorch's and egobox's defaults.

    python benchmarks/optimisation.py [--seeds 10] [--cache peers.json] [--only locum] [--problems branin]

All start from the same Latin hypercube of 2d + 2 runs and add one run at a time. The peers are slow, so
`--cache` keeps their results between calls.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import qmc

import locum

FEASIBLE = 1e-4  # egobox's tolerance on a constraint, granted to all


@dataclass(frozen=True)
class Problem:
    """`outputs` maps rows of the unit cube to the objective and any constraints, which hold at or below 0."""

    outputs: Callable
    inputs: int
    runs: int
    least: float

    def regret(self, y):
        excess = np.maximum(y[:, 1:], 0).sum(axis=1)
        regrets = np.maximum(y[:, 0] - self.least, 0) + excess
        return float(regrets[excess <= FEASIBLE].min(initial=np.inf))


def branin(u):
    a, b = 15 * u[:, 0] - 5, 15 * u[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return (valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)[:, None]


def hartmann(u):
    widths = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8],
              [17, 8, 0.05, 10, 0.1, 14]]  # fmt: skip
    centres = [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991],
               [2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]  # fmt: skip
    wells = np.exp(-(np.array(widths) * (u[:, None] - 1e-4 * np.array(centres)) ** 2).sum(axis=2))
    return -(wells @ [1, 1.2, 3, 3.2])[:, None]


def gramacy(u):
    """The two-constraint problem of Gramacy et al. (2016)."""
    a, b = u.T
    wave = 1.5 - a - 2 * b - 0.5 * np.sin(2 * np.pi * (a**2 - 2 * b))
    return np.column_stack([a + b, wave, a**2 + b**2 - 1.5])


PROBLEMS = {
    "branin": Problem(branin, 2, 30, 0.39788735772973816),
    "hartmann6": Problem(hartmann, 6, 50, -3.32236801141551),
    "constrained": Problem(gramacy, 2, 25, 0.599788052),
}


def with_locum(problem, x, y, seed):
    model = locum.adapt(
        problem.outputs,
        [(0, 1)] * problem.inputs,
        vectorized=True,
        start=(x, y),
        budget=problem.runs - len(x),
        minimize=0,
        limits=dict.fromkeys(range(1, y.shape[1]), (None, 0)),
        seed=seed,
    )
    return model.runs.y


def with_egobox(problem, x, y, seed):
    import egobox

    optimiser = egobox.Egor([[0.0, 1.0]] * problem.inputs, n_cstr=y.shape[1] - 1, x_doe=x, y_doe=y)
    found = optimiser.minimize(problem.outputs, max_iters=problem.runs - len(x), seed=seed)
    return found.result.y_doe[: problem.runs]


def with_botorch(problem, x, y, seed):
    """The loop of BoTorch's own introduction: `SingleTaskGP` and log expected improvement."""
    import torch
    from botorch.acquisition.analytic import LogConstrainedExpectedImprovement, LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    box = torch.tensor([[0.0] * problem.inputs, [1.0] * problem.inputs], dtype=torch.double)
    constraints = dict.fromkeys(range(1, y.shape[1]), (None, 0.0))
    while len(x) < problem.runs:
        gp = SingleTaskGP(torch.tensor(x), torch.tensor(y))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(gp.likelihood, gp))
        best = y[(y[:, 1:] <= 0).all(axis=1), 0].min(initial=y[:, 0].max())
        if constraints:
            criterion = LogConstrainedExpectedImprovement(gp, best, 0, constraints, maximize=False)
        else:
            criterion = LogExpectedImprovement(gp, best, maximize=False)
        point = optimize_acqf(criterion, box, q=1, num_restarts=10, raw_samples=512)[0].numpy()
        x, y = np.vstack([x, point]), np.vstack([y, problem.outputs(point)])
    return y


OPTIMISERS = {"locum": with_locum, "botorch": with_botorch, "egobox": with_egobox}


def trial(optimiser, problem, seed):
    """(regret, CPU seconds)."""
    x = qmc.LatinHypercube(problem.inputs, rng=seed).random(2 * problem.inputs + 2)
    began = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        y = optimiser(problem, x, problem.outputs(x), seed)
    return problem.regret(y), time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--only", nargs="+", choices=OPTIMISERS, default=list(OPTIMISERS))
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    options = parser.parse_args()
    kept = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    print("| Problem | Runs | Optimiser | Median regret | Quartiles | Median CPU time |\n" + "|---" * 6 + "|")
    for name in options.problems:
        problem = PROBLEMS[name]
        for who in options.only:
            keys = [f"{name} {problem.runs} {who} {seed}" for seed in range(options.seeds)]
            for seed, key in enumerate(keys):
                if who == "locum" or key not in kept:
                    kept[key] = trial(OPTIMISERS[who], problem, seed)
                    if options.cache:
                        options.cache.write_text(json.dumps(kept))
            regrets, times = np.array([kept[key] for key in keys]).T
            low, middle, high = np.quantile(regrets, [0.25, 0.5, 0.75])
            spread = f"{low:.2g} to {high:.2g}"
            print(f"| {name} | {problem.runs} | {who} | {middle:.2g} | {spread} | {np.median(times):.3g} s |")


if __name__ == "__main__":
    main()
