"""Accuracy cases: UQTestFuns simulators on several designs and sizes, and rough functions of our own."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc


@dataclass(frozen=True)
class Case:
    name: str  # group-problem-rows
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    noisy: bool = False


SIMULATORS = {
    "Alemazkoor2D": (),
    "BratleyB": (5,),
    "Cheng2D": (),
    "CurrinSine": (),
    "DampedCosine": (),
    "Dette8D": (),
    "DetteCurved": (),
    "Franke3": (),
    "Franke6": (),
    "Friedman6D": (),
    "GenzGaussian": (4,),
    "GenzOscillatory": (5,),
    "GenzProductPeak": (3,),
    "GenzContinuous": (3,),
    "LimNonPoly": (),
    "McLainS2": (),
    "McLainS4": (),
    "Moon3D": (),
    "MorrisM": (10,),
    "OTLCircuit": (),
    "Portfolio3D": (),
    "RSCircularBar": (),
    "SobolLevitan": (6,),
    "RSSpeedReducerShaft": (),
    "RSCircularPipeCrack": (),
    "Webster2D": (),
    "Rosenbrock": (4,),
    "SobolGStar": (4,),
    "Piston20D": (),
}


def _seed(name):
    return zlib.crc32(name.encode())


def _design(name, rows, inputs):
    """A Latin hypercube, or for every third name plain random points."""
    if _seed(name) % 3:
        return qmc.LatinHypercube(inputs, seed=_seed(name)).random(rows)
    return np.random.default_rng(_seed(name)).random((rows, inputs))


def simulator_cases():
    import uqtestfuns

    for problem, arguments in SIMULATORS.items():
        function = getattr(uqtestfuns, problem)(*arguments)
        inputs = function.input_dimension

        def sample(u, marginals=function.prob_input.marginals):
            return np.column_stack([each.icdf(column) for each, column in zip(marginals, u.T, strict=True)])

        x_test = sample(np.random.default_rng(0).random((2000, inputs)))
        for rows in (max(8 * inputs, 12), min(25 * inputs, 200)):
            name = f"simulators-{problem}-{rows}"
            x = sample(_design(name, rows, inputs))
            yield Case(name, x, function(x), x_test, function(x_test))


def _drag_rise(x):
    mach, alpha = 0.4 + 0.5 * x[:, 0], 6 * x[:, 1]
    return 0.02 + 0.0008 * alpha**2 + 20 * np.maximum(mach - 0.72 + 0.015 * alpha, 0) ** 4


def _waves(x):
    return np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1]) + x[:, 2] ** 2


# name: function, inputs, rows, and noise as a share of the function's spread
ROUGH = {
    "stairs": (lambda x: np.floor(3 * x[:, 0] + 0.4) + x[:, 0], 1, 40, 0),
    "hinge": (lambda x: np.maximum(x[:, 0] - 0.6, 0) + 0.2 * x[:, 0], 1, 15, 0),
    "spike": (lambda x: np.exp(-300 * (x[:, 0] - 0.7) ** 2) + np.sin(3 * x[:, 0]), 1, 25, 0),
    "chirp": (lambda x: np.sin(14 * x[:, 0] ** 3), 1, 30, 0),
    "cliff": (lambda x: (x[:, 0] + 0.6 * x[:, 1] > 0.9) + 0.5 * x[:, 1], 2, 100, 0),
    "front": (lambda x: np.tanh(12 * (x[:, 0] - x[:, 1] ** 2 - 0.2)), 2, 80, 0),
    "cone": (lambda x: np.hypot(x[:, 0] - 0.4, x[:, 1] - 0.55), 2, 50, 0),
    "drag_rise": (_drag_rise, 2, 30, 0),
    "switch": (lambda x: np.where(x[:, 2] > 0.45, _waves(x), x[:, 0] + 1.5), 3, 150, 0),
    "clipped": (lambda x: np.clip(_waves(x), -0.1, 0.9), 3, 120, 0),
    "greatest": (lambda x: np.max([x[:, 0] * x[:, 1], x[:, 2] - 0.3, 0.5 * x[:, 3]], axis=0), 4, 150, 0),
    "oblique": (lambda x: np.sin(x @ [3, -2, 1.5, 2.5, -1, 2]) + 0.2 * x[:, 0], 6, 100, 0),
    "few_power": (lambda x: (1 + x[:, 0]) ** 2 / (1 + x[:, 1]) + x[:, 2], 5, 8, 0),
    "few_waves": (_waves, 3, 9, 0),
    "few_wide": (lambda x: x @ 0.7 ** np.arange(12) + x[:, 0] ** 2, 12, 10, 0),
    "noisy_line": (lambda x: np.sin(7 * x[:, 0]), 1, 40, 0.3),
    "noisy_waves": (_waves, 3, 120, 0.15),
    "noisy_sparse": (_waves, 8, 150, 0.3),
    "noisy_power": (lambda x: (1 + x[:, 0]) ** 2 / (1 + x[:, 1]) + x[:, 2], 4, 50, 0.1),
    "noisy_drag": (_drag_rise, 2, 90, 0.05),
    "growing_noise": (_waves, 3, 160, lambda x, random: 0.5 * x[:, 0] ** 2),
    "blunders": (_waves, 3, 120, lambda x, random: np.where(random.random(len(x)) < 0.06, 2.0, 0.03)),
}


def rough_cases():
    for problem, (function, inputs, rows, noise) in ROUGH.items():
        name = f"rough-{problem}-{rows}"
        random = np.random.default_rng(_seed(name))
        x, x_test = _design(name, rows, inputs), random.random((2000, inputs))
        spread = function(x_test).std() * (noise(x, random) if callable(noise) else noise)
        yield Case(name, x, function(x) + spread * random.normal(size=rows), x_test, function(x_test), bool(noise))
    for problem, levels in (("front", (12, 9)), ("clipped", (6, 5, 5)), ("drag_rise", (7, 5))):
        function = ROUGH[problem][0]
        x = np.stack(np.meshgrid(*(np.linspace(0, 1, count) for count in levels)), -1).reshape(-1, len(levels))
        x_test = np.random.default_rng(0).random((2000, len(levels)))
        yield Case(f"rough-{problem}_grid-{len(x)}", x, function(x), x_test, function(x_test))
