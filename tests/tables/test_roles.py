import numpy as np
import pandas as pd
import pytest

from locum import LocumError, LocumWarning, design
from locum.tables import Reading, roles
from locum.tables.text import text_table

RNG = np.random.default_rng(0)
A, B, NOISE = RNG.random((3, 30))
Y = np.sin(2 * A) + B**2
SHUFFLED = RNG.permutation(30) + 1


def table(**columns):
    return text_table(pd.DataFrame(columns).to_csv(index=False).encode(), "runs.csv", Reading())


def inputs(**columns):
    runs = table(**columns)
    return roles.default_inputs(runs, runs.number_frame(["y"])).names


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Reihenfolge", SHUFFLED),
        ("StdOrder", SHUFFLED),
        ("step", np.arange(30)),
        ("serial", np.arange(501, 531)),
        ("job_id", 7 * SHUFFLED**2),
        ("run", np.resize([1, 2, 3], 30)),
        ("folder", [f"/runs/{i}" for i in range(30)]),
        ("Name", ["DP 0", "DP 1"] * 15),
        ("interface", "NO_ID"),
        ("blank", np.nan),
    ],
)
def test_labels_and_counts_that_explain_nothing_are_no_inputs(name, values):
    assert inputs(**{name: values}, a=A, b=B, y=Y) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ID", 20 + 10 * NOISE),
        ("ID", SHUFFLED + 19),
        ("ID", np.resize([20, 25, 32], 30)),
        ("index", np.resize([1, 2, 3], 30)),
        ("ribs", SHUFFLED),
        ("ribs", np.arange(1, 31)),
    ],
)
def test_a_column_that_affects_the_output_is_an_input_whatever_its_name(name, values):
    assert inputs(**{name: values}, a=A, b=B, y=Y + values / np.ptp(values)) == [name, "a", "b"]


def test_an_input_without_effect_stays_an_input():
    assert inputs(y1=A, y2=B, rpm=97 * SHUFFLED, y=A) == ["y1", "y2", "rpm"]


def test_a_latin_hypercube_of_whole_numbers_is_all_inputs():
    a, b, c = (RNG.permutation(30) + 1 for _ in range(3))
    assert inputs(a=a, b=b, c=c, y=10 * a + b + c / 10) == ["a", "b", "c"]


def test_a_count_through_a_grid_is_no_input():
    a, b = np.indices((6, 5)).reshape(2, -1) / 4
    assert inputs(n=np.arange(30), a=a, b=b, y=np.sin(5 * a * b)) == ["a", "b"]


def test_a_sweep_through_whole_numbers_is_an_input_when_nothing_else_is():
    assert inputs(blades=np.arange(1, 31), y=NOISE) == ["blades"]


def test_columns_that_follow_from_the_inputs_are_results():
    with pytest.warns(LocumWarning, match="drag, moment are taken for results"):
        assert inputs(a=A, b=B, y=Y, drag=A * B, moment=np.exp(A - B)) == ["a", "b"]
    with pytest.warns(LocumWarning, match="drag are taken for results"):
        assert inputs(a=A, b=B, drag=(A - 0.5) * (B - 0.5) + (A - 0.5) ** 2 - (B - 0.5) ** 2, y=Y) == ["a", "b"]
    a, b = design([(0, 1)] * 2, 30).T
    with pytest.warns(LocumWarning, match="sum, product are taken for results"):
        assert inputs(sum=a + b, product=a * b, a=a, b=b, y=np.sin(a - b)) == ["a", "b"]
    alpha = np.linspace(-5, 10, 30)
    with pytest.warns(LocumWarning, match="cd are taken for results"):
        assert inputs(cd=alpha**2, y=alpha / 10, alpha=alpha) == ["alpha"]
    with pytest.warns(LocumWarning, match="cd are taken for results"):
        assert inputs(Time=np.arange(1, 31), y=alpha / 10, cd=alpha**2) == ["Time"]


@pytest.mark.parametrize(
    "columns",
    [
        {"a": A, "b": B, "drag": A**2, "y": Y},
        {"cl": np.arange(30) / 9, "alpha": np.arange(30) / 2, "y": np.arange(30) ** 2},
        {"drag": (A - 0.5) * (B - 0.5), "a": A, "b": B, "y": Y},
        {"a": A, "b": B, "y": Y, "seconds": NOISE},
        {"a": A, "y": Y, "area": A**2, "b": B},
        {"a": A, "b": B, "y": Y, "stalled": np.where(A > 0.5, "yes", "no")},
        {"a": A, "b": B, "peak": np.where(A > 0.8, np.nan, NOISE), "y": np.where(A > 0.8, np.nan, Y)},
        {"a": A, "b": B, "peak": np.where(SHUFFLED < 5, -999, NOISE), "y": np.where(SHUFFLED < 5, -999, Y)},
        {"a": A, "n": SHUFFLED, "y": NOISE},
    ],
)
def test_where_the_values_cannot_tell_the_user_is_asked(columns):
    with pytest.raises(LocumError, match="--inputs"):
        inputs(**columns)


def test_inputs_that_gather_at_an_optimum_stay_inputs():
    a, b = np.concatenate([A, 1 - A / 50, 1 - B / 90]), np.concatenate([B, 1 - NOISE / 50, 1 - A / 90])
    assert inputs(a=a, b=b, y=a + b) == ["a", "b"]


def test_inputs_that_are_varied_one_at_a_time_stay_inputs():
    a, b, c, d = np.kron(np.eye(4), [-2, -1, 1, 2.5])
    assert inputs(a=a, b=b, c=c, d=d, y=a + b**2 - c + d / 2) == ["a", "b", "c", "d"]


def test_a_result_that_recurs_on_a_grid_is_no_setting():
    width, depth, load = np.indices((3, 3, 2)).reshape(3, -1) + 1.5
    with pytest.raises(LocumError, match="mass could be inputs or results"):
        inputs(width=width, depth=depth, load=load, mass=width * depth, y=load / width / depth**2)
    with pytest.warns(LocumWarning, match="area partly follow"):
        assert len(inputs(width=width, depth=depth, load=load, area=width**2, y=load / width / depth**2)) == 4
    a, b, c = np.indices((2, 2, 2)).reshape(3, -1) * 2.0 - 1  # a half fraction
    assert inputs(a=a, b=b, c=c, d=a * b * c, y=a + 2 * b + 4 * c) == ["a", "b", "c", "d"]


def test_a_few_runs_that_fall_in_the_same_order_show_no_result():
    assert inputs(a=[0.1, 0.2, 0.8, 0.9], b=[1.0, 5.5, 6.0, 9.0], y=[3, 1, 4, 2]) == ["a", "b"]


def test_correlated_inputs_stay_inputs():
    a, b, c = np.random.default_rng(1).normal(size=(3, 80))
    with pytest.warns(LocumWarning, match="partly follow"):
        assert inputs(a=a, b=a + b, c=c, y=a * b + c) == ["a", "b", "c"]


def test_a_result_of_many_inputs_in_few_runs_is_never_an_input():
    x = np.random.default_rng(1).random((5, 25))
    lift = np.sin(3 * (x[0] - x[1])) + np.cos(2 * (x[2] + x[3] - x[4]))
    with pytest.raises(LocumError, match="lift"):
        inputs(**dict(zip("abcde", x, strict=True)), lift=lift, y=x.sum(axis=0))


def test_a_count_with_a_small_effect_is_an_input():
    assert inputs(ribs=SHUFFLED, a=A, b=B, y=Y + SHUFFLED / 3000) == ["ribs", "a", "b"]


def test_inputs_may_stand_after_the_output():
    assert inputs(y=Y, a=A, b=B, c=NOISE) == ["a", "b", "c"]
    assert inputs(a=A, y=Y, b=B) == ["a", "b"]
    for slow in (0, 1):
        a, b = np.roll(np.indices((12, 12)).reshape(2, -1), slow, axis=0) / 10
        assert inputs(a=a, y=a * b, b=b) == ["a", "b"]


def test_what_a_format_defines_as_results_is_no_input():
    log = b"# ,P1 - span [m],P2 - Stress Maximum [Pa],P3 - sag [m]\nP1,P2,P3\n0.5,7.5,1\n0.7,8.5,2\n"
    runs = text_table(log, "log.csv", Reading())
    assert roles.default_inputs(runs, runs.frame(["P3"])) == roles.DefaultInputs(["P1"], {"P2": "a result"})


def test_categories_that_differ_by_a_slip_draw_a_notice():
    with pytest.warns(LocumWarning, match="'steel' and 'Steel.'"):
        roles.notify_of_similar_categories(pd.DataFrame({"alloy": ["steel", "ti", "Steel."], "x": 1}))
