"""One seed gives one model: in one process, in another, on more cores, and in other units."""

import os
import subprocess
import sys

import numpy as np
import pytest
from samples import quiet_fit

import locum

RANDOM = np.random.default_rng(7)
X, QUERIES = RANDOM.random((60, 3)), RANDOM.random((100, 3))
Y = np.cos(X @ [2.0, 1.1, 0.4]) / (1 + X[:, 0]) + X[:, 2] ** 2  # so smooth that the search ends at rounding level


def predictions(x, y, units=1.0, technique="gp"):
    return quiet_fit(x * units, y, technique, cv=None).predict(QUERIES * units)


@pytest.fixture(scope="module")
def reference():
    return predictions(X, Y)


def test_a_gaussian_process_repeats_to_the_bit_wherever_its_arrays_are_allocated():
    held, results = [], set()
    for size in range(1, 7):
        held.append([np.ones(count) for count in range(size, 1500, 37)][::2])  # leaves holes of many sizes
        results.add(predictions(X, Y, technique=locum.GP(kernel="product", warp=True)).tobytes())
    assert len(results) == 1


def test_the_last_bits_of_the_data_do_not_steer_the_search(reference):
    x, y = (values * (1 + 1e-15 * np.random.default_rng(1).normal(size=values.shape)) for values in (X, Y))
    np.testing.assert_allclose(predictions(x, y), reference, atol=1e-6)


def test_units_do_not_steer_the_search(reference):
    np.testing.assert_allclose(predictions(X, 9.81 * Y, np.array([25.4, 1e-3, 7e5])) / 9.81, reference, atol=1e-6)


def test_the_order_of_the_rows_does_not_steer_the_search(reference):
    np.testing.assert_allclose(predictions(X[::-1], Y[::-1]), reference, atol=1e-6)


def test_another_process_with_more_cores_and_other_hashes_fits_the_same_bits():
    program = (
        "import numpy as np, locum; x = np.random.default_rng(0).random((820, 2));"
        "technique = locum.GP(kernel='squared_exponential');"
        "model = locum.fit(x, np.sin(5 * x.prod(axis=1)), technique, cv=None, transform=None, effort=1);"
        "print(model.predict(x[:9] / 2).tolist())"
    )
    printed = []
    for count in "12":
        settings = dict.fromkeys(["LOCUM_WORKERS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED"], count)
        printed.append(subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings))
    assert printed[0] == printed[1]
