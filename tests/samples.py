"""Data that any technique can be tried on, so that suites cover techniques by their being registered."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

import locum
from locum.techniques import all_techniques

TECHNIQUES = sorted(all_techniques())


def honouring(request):
    return [name for name, kind in all_techniques().items() if kind().can(request)]


def smooth(x):
    return np.sin(3 * x[:, 0]) + x[:, -1] ** 2


def grid(*levels):
    axes = [np.linspace(0, 1, count) for count in levels]
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(levels))


def quiet_fit(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", locum.LocumWarning)
        return locum.fit(*arguments, **options)


@dataclass(frozen=True)
class Ground:
    """Training points in the unit cube that a technique accepts, and query points where it has a value."""

    x: np.ndarray
    queries: np.ndarray


@cache
def ground(name):
    random = np.random.default_rng(7)
    for x in (random.random((60, 2)), random.permutation(grid(8, 7)), random.random((30, 1))):
        try:
            model = quiet_fit(x, smooth(x), name, cv=None, effort=1)
        except locum.LocumError:
            continue
        queries = random.uniform(0.1, 0.9, (40, x.shape[1]))
        return Ground(x, queries if np.isfinite(model.predict(queries)).all() else x[:40])
    pytest.fail(f"{name} accepts neither scattered points, a grid nor a single input")


@cache
def fitted(name):
    """A validated model of two outputs, on inputs scaled by 1e3 and 1e-3; and query points for it."""
    x, queries = ground(name).x, ground(name).queries
    units = np.array([1e3, 1e-3])[: x.shape[1]]
    y = np.column_stack([smooth(x) - 0.5, 1e4 * np.exp(x.sum(axis=1))])
    return quiet_fit((x + 0.5) * units, y, name, effort=1), (queries + 0.5) * units
