"""Write a model file for each form, and what it predicts: `python tests/storage/sample_forms/make.py`.

Files that exist are kept, since they show that an earlier locum's models still load. Delete one to remake it.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import locum
from locum.forms import all_forms

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

from form_examples import EXAMPLES, draw  # noqa: E402
from samples import quiet_fit  # noqa: E402


def around(kind):
    """A model whose function is the smallest example that holds this kind of form."""
    holders = [form for form in EXAMPLES.values() if kind in map(type, form.walk())]
    form = min(holders, key=lambda each: (each.n_out, each.cost))
    shell = quiet_fit(draw(12, form.n_in), draw(12, form.n_out) ** 3, locum.PCE(degree=1), cv=None)
    return replace(shell, form=form)


def with_everything():
    """A fitted model with every kind of record that a file can hold."""
    a, b = 2 + draw(2, 40)
    x = pd.DataFrame({"a": a, "b": b, "twin": a, "fixed": 0.1, "kind": ["p", "q"] * 20})
    y = pd.DataFrame({"u": np.where(a > 2.7, np.nan, a * b), "v": np.sin(a) + (x.kind == "q")})
    options = {"inputs": {"a": (1, 3), "b": stats.norm(2, 0.6)}, "effort": 1, "cv": np.arange(40) % 3}
    base = quiet_fit(x[["a", "b"]], y, locum.PCE(degree=1), cv=2)
    model = quiet_fit(x, y, "gp", base=base, bounds={"u": (0, None)}, failed="predict", weights=b, **options)
    return model.smooth(0.2)


def answers(model, points):
    x = model.decode(np.array(points))
    return {name: getattr(model, name)(x).to_numpy().tolist() for name in ("predict", "std", "margin")}


if __name__ == "__main__":
    makers = {kind.__name__: lambda kind=kind: around(kind) for kind in all_forms()}
    for name, make in (makers | {"everything": with_everything}).items():
        if not (path := HERE / f"{name}.locum").exists():
            (model := make()).save(path)
            points = model.runs.x[:6].tolist()
            path.with_suffix(".json").write_text(json.dumps({"points": points} | answers(model, points)) + "\n")
