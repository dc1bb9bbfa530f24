"""Reading tables and the command line, beside pandas and scikit-learn.

python benchmarks/files.py [reading] [roles] [start] [stream]
"""

import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from timing import seconds, show

import locum
from locum.tables import Reading, open_table, write_csv
from locum.tables.roles import default_inputs

SCIKIT_LEARN_SCRIPT = """
import pickle, sys
import numpy as np
model = pickle.load(open(sys.argv[1], "rb"))
x = np.loadtxt(sys.argv[2], delimiter=",", skiprows=1)
np.savetxt(sys.stdout, np.column_stack([x, *model.predict(x, return_std=True)]), delimiter=",")
"""


def points(rows, columns=3):
    return pd.DataFrame(np.random.default_rng(rows).random((rows, columns))).add_prefix("x")


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def reading(folder):
    path = folder / "table.csv"
    forms = {"CSV": {}, "decimal commas": {"sep": ";", "decimal": ","}, "spaces": {"sep": " "}}
    for rows, form in [(1000, "CSV"), *((200_000, form) for form in forms)]:
        table, options = points(rows, 8), forms[form]
        table.to_csv(path, index=False, **options)
        assert locum.read_table(path).equals(table)
        theirs = seconds(partial(pd.read_csv, path, **options))
        ours = seconds(partial(locum.read_table, path))
        show(f"read {rows:,} x 8, {form}", ours, "pandas, told the layout", theirs)
    with path.open("wb") as stream:
        ours = seconds(partial(write_csv, stream, table))
    show(f"write {rows:,} x 8", ours, "pandas", seconds(partial(table.to_csv, path, index=False)))


def random_response(x, rng):
    """A smooth function with interactions, in which the inputs matter to different degrees."""
    ridges = (x - 0.5) @ (rng.normal(size=(x.shape[1], 3)) * 3 / np.sqrt(x.shape[1]))
    return np.sin(ridges + rng.uniform(0, 6, 3)).sum(axis=1)


def roles(folder):
    """How often the default inputs are right, are asked about, or are wrong, on 200 random tables of each kind."""
    path = folder / "runs.csv"
    kinds = {
        "inputs only": lambda x, y, other, order: x.assign(y=y),
        "output first": lambda x, y, other, order: pd.concat([y, x], axis=1),
        "optimisation": lambda x, y, other, order: pd.concat([x.assign(y=y), 1 - x.assign(y=y) ** 2 / 50]),
        "correlated inputs": lambda x, y, other, order: x.assign(x0=x["x0"] + x["x1"], y=y),
        "shuffled run order": lambda x, y, other, order: x.assign(z=order, y=y),
        "input of 1 to n": lambda x, y, other, order: x.assign(x0=x["x0"].rank().astype(int), y=y),
        "result after output": lambda x, y, other, order: x.assign(y=y, z=other),
        "result before output": lambda x, y, other, order: x.assign(z=other, y=y),
        "result before inputs": lambda x, y, other, order: pd.concat([other, x, y], axis=1),
        "twin of the output": lambda x, y, other, order: x.assign(z=np.exp(y / 2) + other / 20, y=y),
    }
    for kind, make in kinds.items():
        outcomes = Counter()
        for seed in range(200):
            rng = np.random.default_rng(seed)
            width = rng.integers(2, 9)
            x = pd.DataFrame(rng.random((width * rng.choice([5, 10, 20]), width))).add_prefix("x")
            y, other = (random_response(x, rng).rename(name) for name in "yz")
            make(x, y, other, rng.permutation(len(x)) + 1).to_csv(path, index=False)
            table = open_table(path, Reading())
            with warnings.catch_warnings(action="ignore", category=locum.LocumWarning):
                try:
                    outcomes["right" if default_inputs(table, table.frame("y")).names == list(x) else "wrong"] += 1
                except locum.LocumError:
                    outcomes["asked"] += 1
        print(f"{kind:22}", *(f"{outcome} {outcomes[outcome] / 2:5.1f}%" for outcome in ("right", "asked", "wrong")))


def fitted(folder):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    x = points(100)
    y = np.sin(3 * x["x0"]) + x["x1"] ** 2 * x["x2"]
    locum.fit(x, y, "gp").save(folder / "gp.locum")
    peer = GaussianProcessRegressor(kernels.RBF(np.ones(3)), alpha=1e-8, optimizer=None).fit(x.to_numpy(), y)
    (folder / "gp.pickle").write_bytes(pickle.dumps(peer))


def start(folder):
    fitted(folder)
    path = folder / "points.csv"
    points(50).to_csv(path, index=False)
    timed = partial(seconds, repeats=5, budget=12)
    theirs = timed(partial(python, "-c", SCIKIT_LEARN_SCRIPT, folder / "gp.pickle", path))
    ours = timed(partial(python, "-m", "locum", "predict", folder / "gp.locum", path, "--std"))
    show("locum predict --std, 50 rows", ours, "script with a pickled scikit-learn GP", theirs)
    theirs = timed(partial(python, "-c", "import sklearn.gaussian_process"))
    show("import locum", timed(partial(python, "-c", "import locum")), "scikit-learn's GP", theirs)
    show("import locum, with fit", timed(partial(python, "-c", "from locum import fit")), "the same", theirs)
    show("locum --help", timed(partial(python, "-m", "locum", "--help")), "the same", theirs)


def stream(folder):
    fitted(folder)
    path, million = folder / "points.csv", points(1_000_000)
    for millions in (1, 10):
        with path.open("wb") as file:
            for part in range(millions):
                write_csv(file, million, header=part == 0)
        command = [sys.executable, "-m", "locum", "predict", folder / "gp.locum", path]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0
        print(
            f"locum predict, {millions} million rows ({path.stat().st_size >> 20} MB): "
            f"{time.perf_counter() - began:.1f} s, peak memory {peak >> 20} MB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, roles, start, stream)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
