"""libKriging has no build for Python 3.14, so the benchmarks run it in an older interpreter:

python3.12 -m venv build/libkriging && build/libkriging/bin/pip install pylibkriging
LIBKRIGING_PYTHON=build/libkriging/bin/python python benchmarks/gp.py fit
"""

import json
import os
import subprocess
import sys

import numpy as np
from timing import seconds

PYTHON = os.environ.get("LIBKRIGING_PYTHON")
LEFT_OUT = "libKriging is left out: set LIBKRIGING_PYTHON to a Python (such as 3.12) that has pylibkriging."


def fit_and_predict(x, y, queries, kernel, noisy=False, repeats=1):
    """The predictions, and the best time of `repeats` fits. Starting the interpreter is not counted."""
    task = json.dumps([x.tolist(), y.tolist(), queries.tolist(), kernel, bool(noisy), repeats])
    printed = subprocess.check_output([PYTHON, __file__], input=task, text=True)
    predicted, took = json.loads(printed.splitlines()[-1])
    return np.array(predicted), took


if __name__ == "__main__":
    import pylibkriging

    *arrays, kernel, noisy, repeats = json.load(sys.stdin)
    x, y, queries = map(np.array, arrays)
    models = []
    took = seconds(
        lambda: models.append(pylibkriging.Kriging(y, x, kernel, noise="nugget" if noisy else None)), repeats
    )
    print(json.dumps([models[-1].predict(queries, False, False, False)[0].ravel().tolist(), took]))
