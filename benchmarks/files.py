"""Reading tables and the command line, beside pandas and scikit-learn.

python benchmarks/files.py [reading] [start] [stream]
"""

import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from timing import seconds, show

import locum
from locum.tables import write_csv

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
    parts = {part.__name__: part for part in (reading, start, stream)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
