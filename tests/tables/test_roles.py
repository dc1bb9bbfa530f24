import numpy as np
import pandas as pd
import pytest

from locum import LocumError, LocumWarning
from locum.tables import Reading, roles
from locum.tables.text import text_table

RNG = np.random.default_rng(0)
X = RNG.random(12)


def table(**columns):
    return text_table(pd.DataFrame(columns).to_csv(index=False).encode(), "runs.csv", Reading())


def test_labels_and_counters_are_no_inputs():
    runs = table(
        eval_id=np.arange(12)[::-1],
        step=np.arange(1, 13),
        Name=["DP 0", "DP 1"] * 6,
        interface="NO_ID",
        folder=[f"/runs/{i}" for i in range(12)],
        blank=np.nan,
        response_fn_2=X,
        **{"Mach Number": X, "blade number": np.arange(3, 15), "case": [1, 2] * 6, "alloy": ["a", "b"] * 6},
        y=X,
    )
    chosen = roles.default_inputs(runs, ["y"])
    assert chosen.names == ["Mach Number", "blade number", "case", "alloy"]
    assert chosen.left_out["interface"] == "constant text"


def test_a_sweep_through_whole_numbers_is_an_input_when_nothing_else_is():
    assert roles.default_inputs(table(blades=np.arange(1, 13), y=X), ["y"]).names == ["blades"]


def test_columns_after_an_output_draw_a_notice():
    with pytest.warns(LocumWarning, match="columns cd are used as inputs"):
        assert roles.default_inputs(table(alpha=X, cl=X, cd=X[::-1]), ["cl"]).names == ["alpha", "cd"]


def test_columns_after_an_output_that_follow_from_the_inputs_are_results():
    alpha = np.linspace(-5, 10, 30)
    results = {"cl": alpha / 10, "cd": alpha**2, "cm": np.sin(alpha / 3), "residual": np.resize(X, 30)}
    for sweep in ({"alpha": alpha}, {"Time": np.arange(1, 31)}):
        with pytest.warns(LocumWarning, match="cd, cm, residual are taken for results"):
            assert roles.default_inputs(table(**sweep, **results), ["cl"]).names == list(sweep)


@pytest.mark.parametrize("slow", [0, 1])
def test_a_grids_input_after_an_output_stays_an_input(slow):
    a, b = np.roll(np.indices((12, 12)).reshape(2, -1), slow, axis=0) / 10
    with pytest.warns(LocumWarning, match="b are used as inputs"):
        assert roles.default_inputs(table(a=a, y=a * b, b=b), ["y"]).names == ["a", "b"]


def test_a_complex_column_is_refused_only_when_chosen():
    runs = table(k=X, f=X + 1j)
    assert list(roles.real_frame(runs, ["k"])) == ["k"]
    with pytest.raises(LocumError, match="'f' holds complex numbers"):
        roles.real_frame(runs, ["k", "f"])


def test_a_marker_of_failed_runs_is_told_from_coarse_values():
    marked = pd.DataFrame(np.where(np.arange(12)[:, None] < 4, -1, RNG.random((12, 2))))
    assert roles.shared_value(marked) == roles.shared_value(marked[[0]]) == (-1, 4)
    assert roles.shared_value(pd.DataFrame({"y": [1, 2, 3] * 9})) is None
    assert roles.shared_value(pd.DataFrame({"y": X})) is None


def test_categories_that_differ_by_a_slip_draw_a_notice():
    with pytest.warns(LocumWarning, match="'steel' and 'Steel.'"):
        roles.notify_of_near_twins(pd.DataFrame({"alloy": ["steel", "ti", "Steel."], "x": 1}))


def test_results_that_a_workbench_log_describes_are_no_inputs():
    log = b"# ,P1 - span [m],P2 - Stress Maximum [Pa],P3 - sag [m]\nP1,P2,P3\n0.5,7.5,1\n0.7,8.5,2\n"
    assert roles.default_inputs(text_table(log, "log.csv", Reading()), ["P3"]).names == ["P1"]
