"""A model with categories, logs, failed runs and names that are not identifiers, for the exports and adapters."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from consumers import Case
from samples import quiet_fit

EXTRAS = ("std", "margin", "failure_probability")
MATERIAL, NUMBER = 2, 3  # the categorical inputs


@cache
def mixed_model():
    """Two outputs, logs, two categorical inputs, failed runs, and names that are not identifiers."""
    random = np.random.default_rng(0)
    count = 90
    columns = {
        "Débit (m³/s)": random.uniform(1e3, 9e3, count),
        "a*/b\"c'\\": random.uniform(-1e-3, 1e-3, count),
        "=1+1": random.choice(["*/ steel", "=2+2", 'it\'s "Å"', "??/"], count),
        "double": random.choice(["4", "1", "2"], count),
        "a-b": random.random(count),
        "a+b": random.random(count),
        "line\nbreak <&> %{ {{x}} \u202e": random.random(count),
    }
    x = pd.DataFrame(columns)
    flow, small, material, number, a, b, c = columns.values()
    smooth = np.sin(3 * a) + b * c + 300 * small + np.char.str_len(material) / 5 + number.astype(float) / 4
    y = pd.DataFrame({'"""y\\': smooth, "/* int */": np.sqrt(flow) * np.exp(a)})
    y[b > 0.8] = np.nan
    options = {"transform": ["Débit (m³/s)", "/* int */"], "failed": "predict", "cv": None, "effort": 1}
    queries = x[:24].assign(**{"a-b": random.random(24), "a+b": np.tile([0.1, 0.5, 0.97], 8)})
    return quiet_fit(x, y, "gp", **options), queries


@cache
def case():
    """After the real queries come points without a value."""
    model, queries = mixed_model()
    plain = Case.of(model, queries, *EXTRAS)
    faults = [(0, np.nan), (4, np.inf), (MATERIAL, 4), (MATERIAL, -1), (MATERIAL, np.nan)]
    bad = np.repeat(plain.points[:1], len(faults), axis=0)
    for row, (j, value) in enumerate(faults):
        bad[row, j] = value
    expected = {
        name: np.concatenate([values, np.full((len(bad), *values.shape[1:]), np.nan)])
        for name, values in plain.expected.items()
    }
    return replace(plain, points=np.vstack([plain.points, bad]), expected=expected)


def by_value(case):
    """Scripts take a category that is a number as that number."""
    points = case.points.copy()
    points[:, NUMBER] = np.array([1, 2, 4])[points[:, NUMBER].astype(int)]
    return replace(case, points=points)
