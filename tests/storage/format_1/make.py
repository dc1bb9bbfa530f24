"""How the files in this folder were written, by locum 0.1.0 (commit bae8560), the last to write format 1.

With that release installed: `python tests/storage/format_1/make.py`. Each `.json` file holds query points
and what the model answered there.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import locum

HERE = Path(__file__).parent
RANDOM = np.random.default_rng(5)


def response(x):
    return np.sin(2 * x["a"]) + x["b"] ** 2


X = pd.DataFrame(1 + RANDOM.random((24, 2)), columns=["a", "b"])
Y = response(X).to_frame("u")
THREE = Y.assign(v=X.a * X.b, w=lambda y: y.u - 2 * y.v)
NOISY = Y + 0.05 * RANDOM.standard_normal((24, 1))
MANY = pd.DataFrame(1 + RANDOM.random((60, 2)), columns=["a", "b"])
GRID = pd.DataFrame([(a, b) for a in np.linspace(1, 2, 6) for b in np.linspace(1, 2, 5)], columns=["a", "b"])
LEVELS = X.assign(kind=["steel", "brass"] * 12)


def fit(technique, x=X, y=None, **options):
    y = response(x).to_frame("u") if y is None else y
    return locum.fit(x, y, technique, **{"effort": 1, "cv": 2} | options)


def study():
    return locum.adapt(lambda x: {"u": response(x)}, {"a": (1, 2), "b": (1, 2)}, budget=12, minimize="u")


MODELS = {
    "auto": lambda: fit("auto", cv="auto"),
    "auto_of_chosen": lambda: fit(locum.Auto(techniques=["pce", locum.GP(kernel="matern52")])),
    "boosted_trees": lambda: fit(locum.BoostedTrees(trees=8), MANY),
    "function_train": lambda: fit("function_train"),
    "gp": lambda: fit("gp"),
    "gp_with_options": lambda: fit(locum.GP(kernel="matern32", trend="linear", warp=True), y=NOISY),
    "lookup": lambda: fit("lookup", cv=None),
    "mixture": lambda: fit(locum.Mixture(clusters=2), MANY, (response(MANY) + 4 * (MANY.a > 1.5)).to_frame("u")),
    "network": lambda: fit(locum.Network(layers=(4,), members=2)),
    "network_deep": lambda: fit(locum.Network(layers=(4, 4), members=2, steps=50)),
    "network_gp": lambda: fit(locum.NetworkGP(layers=(4,))),
    "pce": lambda: fit("pce"),
    "piecewise_linear": lambda: fit("piecewise_linear"),
    "response_surface": lambda: fit("response_surface"),
    "sparse_gp": lambda: fit(locum.SparseGP(points=10), MANY),
    "sparse_pce": lambda: fit("sparse_pce"),
    "tension_spline": lambda: fit("tension_spline", X[["a"]], np.sin(2 * X.a).to_frame("u")),
    "tensor": lambda: fit("tensor", GRID),
    "tensor_gp": lambda: fit("tensor_gp", GRID),
    "tensor_gp_with_holes": lambda: fit("tensor_gp", GRID.drop(index=[8, 17])),
    "base": lambda: fit("gp", base=fit(locum.PCE(degree=1))),
    "bounds": lambda: fit("pce", bounds=(0, 6)),
    "categories": lambda: fit("gp", LEVELS, Y.add(LEVELS.kind == "steel", axis=0)),
    "distributions": lambda: fit("pce", inputs={"a": stats.beta(2, 3, 0.9, 1.3), "b": stats.lognorm(0.2, scale=1.5)}),
    "distributions_discrete": lambda: fit(
        "pce", X.assign(a=[1, 2, 3] * 8), inputs={"a": stats.randint(1, 4), "b": stats.Normal(mu=1.5, sigma=0.3)}
    ),
    "exact": lambda: fit("gp", exact=True),
    "failed": lambda: fit("pce", y=Y.mask(X.a > 1.75, axis=0), failed="predict"),
    "fixed_and_collinear": lambda: fit("pce", X.assign(c=0.1, d=2 * X.a)),
    "gaps": lambda: fit(locum.BoostedTrees(trees=8), MANY.mask(MANY > 1.93), response(MANY).to_frame("u")),
    "gradients": lambda: fit("gp", X[:10], gradients=np.column_stack([2 * np.cos(2 * X.a), 2 * X.b])[:10]),
    "groups": lambda: fit("pce", cv=["p", "q", "r"] * 8),
    "leave_one_out": lambda: fit("response_surface", cv="loo", seed=4, time_limit=600),
    "logs": lambda: fit("pce", transform="log"),
    "logs_by_name": lambda: fit("pce", transform=["a", "u"]),
    "monotone": lambda: fit("auto", monotone={"b": 1}),
    "noise_variance": lambda: fit("gp", y=NOISY, noise_variance=0.0025),
    "outlier": lambda: fit("auto", MANY, (response(MANY) + 300 * (MANY.index == 30)).to_frame("u")),
    "outputs_independent": lambda: fit("pce", y=THREE),
    "outputs_joint": lambda: fit("gp", y=THREE, output_mode="joint"),
    "outputs_linear": lambda: fit("gp", y=THREE, output_mode="linear"),
    "smoothed": lambda: fit("gp", y=NOISY).smooth(0.4),
    "study": study,
    "unnamed": lambda: fit("pce", X.to_numpy(), Y.u.to_numpy()),
    "weights": lambda: fit("pce", weights=X.b),
    "without_runs": lambda: fit("gp"),
}


def answers(model, name):
    points = model.runs.x[np.isfinite(model.runs.x).all(axis=1)][:6].copy()
    if name != "lookup":
        points[:, model.input_names.index("b") if "b" in model.input_names else 0] *= 1.01
    x = model.decode(points)
    found = {method: getattr(model, method)(x) for method in ("predict", "std", "interval", "margin")}
    found["rrms"] = model.errors.rrms if model.errors else None
    return {"points": points.tolist()} | {key: np.asarray(value).tolist() for key, value in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", locum.LocumWarning)
    for name, make in MODELS.items():
        if not (path := HERE / f"{name}.json").exists():
            model = make()
            model.save(path.with_suffix(".locum"), runs=name != "without_runs")
            path.write_text(json.dumps(answers(model, name)) + "\n")
