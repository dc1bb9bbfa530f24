"""Loops as C: a user's own is translated, and one that uses more of Python than is allowed is refused."""

import math
from dataclasses import dataclass, replace

import consumers
import numpy as np
import pytest

from locum import LocumError
from locum.export.c_loops import translated
from locum.forms import Primitive, chain, chain_rule
from locum.numerics.arrays import Cube, Matrix, Vector
from locum.numerics.jit import compiled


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


@compiled
def scale_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, new: float) -> None:
    for row in range(x.shape[0]):
        y[row, 0] = new * x[row, 0]
        chain_rule(dy, dx, row, 0, 0, new)


@dataclass(frozen=True, eq=False, repr=False)
class Scale(Primitive):
    factor: float

    n_in = n_out = 1
    loop = scale_loop


def test_a_users_primitive_is_exported_even_if_it_uses_a_keyword_of_cpp(model, tmp_path):
    case = consumers.Case.of(replace(model, form=chain(model.form, Scale(3))), model.runs.x)
    np.testing.assert_allclose(case.expected["predict"], 3 * model.predict(model.runs.x))
    case.check(consumers.in_c({"wing": case}, tmp_path, [])["wing"])
    consumers.run(consumers.program("g++"), "-fsyntax-only", tmp_path / "wing.c")


def test_a_loop_without_a_source_file_is_refused():
    exec("def typed_in(): pass", namespace := {})
    with pytest.raises(LocumError, match="Define it in a file"):
        translated(namespace["typed_in"], {})
