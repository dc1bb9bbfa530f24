"""A loop that uses more of Python than can be printed as C is refused."""

import math

import numpy as np
import pytest

from locum import LocumError
from locum.export.c_loops import translated
from locum.numerics.arrays import Matrix, Vector


def slices(y: Matrix) -> None:
    y[0, :] = 0.0


def skips_an_axis(y: Matrix) -> None:
    y[0][0] = 0.0


def counts_from_the_end(y: Vector) -> None:
    y[-1] = 0.0


def allocates(y: Vector) -> None:
    y[0] = np.zeros(3)[0]


def changes_type(y: Vector) -> None:
    total = 0
    total += y[0]


def reads_a_spent_counter(y: Vector) -> None:
    for i in range(3):
        y[i] = 0.0
    y[i] = 1.0


def unpacks(y: Vector) -> None:
    y[0], y[1] = y[1], y[0]


def gives_log_a_base(y: Vector) -> None:
    y[0] = math.log(y[0], 2.0)


def lacks_an_annotation(y) -> None:
    y[0] = 0.0


@pytest.mark.parametrize(
    "loop",
    [
        slices,
        skips_an_axis,
        counts_from_the_end,
        allocates,
        changes_type,
        reads_a_spent_counter,
        unpacks,
        gives_log_a_base,
        lacks_an_annotation,
    ],
)
def test_a_loop_outside_the_subset_is_refused_with_its_line(loop):
    with pytest.raises(LocumError, match=rf"{loop.__name__} cannot be written as C: .* \(line \d+"):
        translated(loop, {})
