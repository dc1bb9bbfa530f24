import pickle
from collections import namedtuple
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest

import locum
from locum.execution.point import Point

INPUTS = {"a": (0, 1), "b": (2, 3)}
QUICK = {"technique": locum.PCE(degree=1), "cv": None, "budget": 6, "initial": 6}
Pair = namedtuple("Pair", ["second", "first"])
Result = make_dataclass("Result", ["second", "first"])


def test_whole_numbers_come_out_of_a_point_as_integers():
    x = pickle.loads(pickle.dumps(Point.of(np.array([3.0, 2.0]), ["ribs", "wall"], np.array([True, False]))))
    for ribs, wall in [x, (x[0], x[1]), (x["ribs"], x["wall"]), dict(**x).values(), x.tolist()]:
        assert type(ribs) is int and isinstance(wall, float) and (ribs, wall) == (3, 2)
    assert np.exp(x).tolist() == np.exp([3.0, 2.0]).tolist() and x @ x == 13
    rows = Point.of(np.array([[3.0, 2.0], [4.0, 1.0]]), x.names, x.whole)
    for ribs, wall in [rows.T, (rows[:, 0], rows[:, 1]), (rows["ribs"], rows["wall"])]:
        assert (ribs.dtype.kind, wall.dtype.kind, ribs.tolist()) == ("i", "f", [3, 4])
    assert [type(row["ribs"]) for row in rows] == [int, int]


@pytest.mark.parametrize("inputs", [[range(2, 9), (0, 1)], {"plies": {"values": [2, 4, 6]}, "angle": (0, 1)}])
def test_a_function_can_count_with_its_input(inputs):
    runs = locum.adapt(lambda x: len("-" * x[0]) + x[1], inputs, **QUICK).runs
    np.testing.assert_allclose(runs.y[:, 0], runs.x.sum(axis=1))


@pytest.mark.parametrize(
    ("function", "vectorized"),
    [
        (lambda x: dict(sorted({"first": x[0], "second": x[1]}.items(), reverse=bool(x[0] > 0.5))), False),
        (lambda x: pd.Series({"second": x[1], "first": x[0]}), False),
        (lambda x: pd.Series([x[0], x[1]]).sort_values(ascending=False), False),
        (lambda x: {"second": x[1], "status": "converged", "first": x[0], "residual": np.nan}, False),
        (lambda x: Pair(x[1], x[0]), False),
        (lambda x: Result(x[1], x[0]), False),
        (lambda x: Pair(x["b"], x["a"]), True),
        (lambda x: np.rec.fromarrays([x["b"], x["a"]], names="second,first"), True),
        (lambda x: [{"second": b, "first": a} for a, b in x], True),
        (lambda x: pd.DataFrame({"second": x["b"], "first": x["a"]}).sort_values("first"), True),
        (lambda x: pd.DataFrame(np.array(x)).sort_values(0), True),
        (lambda x: (pd.Series(x["a"]).sort_values(), x["b"]), True),
    ],
)
def test_results_are_matched_by_their_names_and_their_index(function, vectorized):
    runs = locum.adapt(function, INPUTS, outputs=["first", "second"], vectorized=vectorized, **QUICK).runs
    np.testing.assert_array_equal(runs.y, runs.x)


def test_a_transposed_result_is_refused_at_once():
    with pytest.raises(locum.LocumError, match="a row for each of its 6 points"):
        locum.adapt(lambda x: np.array([x["a"], x["b"]]), INPUTS, vectorized=True, **QUICK)


def test_inputs_that_come_back_with_the_results_are_no_outputs():
    assert locum.adapt(lambda x: {**x, "sum": x["a"] + x["b"]}, INPUTS, **QUICK).outputs == ("sum",)
