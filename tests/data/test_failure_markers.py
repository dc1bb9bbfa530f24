"""A number that stands for a failed run is never fitted as a result."""

import numpy as np
import pytest
from samples import quiet_fit
from toy_techniques import Plane, slope, uniform

import locum

X = uniform(60, 2)
Y = slope(X)
CORNER, SCATTERED = X[:, 0] > 0.7, np.arange(60) % 5 == 0


@pytest.mark.parametrize(
    "marker", [-999, -9999, -999.9, -99, 99999, 9.99e9, 1e10, -1e30, 3.4028235e38, 1.7976931348623157e308]
)
@pytest.mark.parametrize("rows", [CORNER, SCATTERED, X[:, 0] > 0.3], ids=["corner", "scattered", "most"])
def test_a_customary_marker_is_a_failed_run(marker, rows):
    with pytest.warns(locum.LocumWarning, match=f"Left out {rows.sum()} failed run"):
        model = locum.fit(X, np.where(rows, marker, Y), Plane())
    np.testing.assert_allclose(model(X), Y)


def test_a_single_marker_two_kinds_and_one_within_the_range_are_found():
    for y, marked in (
        (Y, {3: -999}),
        (Y, {3: -999, 4: -999, 5: 1e30, 6: 999}),
        (4000 * Y - 9000, {3: -999, 8: -999}),
        (np.exp(12 * Y), {1: 1e30, 2: 1e30, 3: 1e30}),
    ):
        given = y.copy()
        given[list(marked)] = list(marked.values())
        assert np.flatnonzero(np.isnan(quiet_fit(X, given, Plane(), cv=None).runs.y)).tolist() == list(marked)


def test_a_number_that_fills_every_output_fails_those_runs_alone():
    y = np.column_stack([Y, np.round(4 * X[:, 1] - 2)])
    y[CORNER] = -1
    runs = quiet_fit(X, y, Plane(), cv=None).runs
    assert np.isnan(runs.y).any(axis=1).tolist() == CORNER.tolist()
    assert (runs.y == -1).any()


@pytest.mark.parametrize(("value", "rows"), [(-1, CORNER), (5000, CORNER), (-100, CORNER), (0, SCATTERED)])
def test_a_doubtful_value_is_refused_until_the_user_decides(value, rows):
    y = np.where(rows, value, Y + 2)
    with pytest.raises(locum.LocumError, match=f"failed_value={value}.*failed_value=None"):
        locum.fit(X, y, Plane())
    np.testing.assert_allclose(quiet_fit(X, y, Plane(), failed_value=value)(X), Y + 2)
    np.testing.assert_array_equal(locum.fit(X, y, Plane(), failed_value=None).runs.y[:, 0], y)


@pytest.mark.parametrize(
    "y",
    [
        np.where(CORNER, 0, Y + 5),
        np.maximum(Y - 2, 0),
        np.sign(X[:, 0] - 0.5),
        10 ** np.round(8 * X[:, 0]),
        np.minimum(1e6 * Y / 3, 1e6),
        1e22 * Y,
        np.round(1000 * X[:, 0] / X[:, 0].max() - 1),
    ],
    ids=["switched off", "clipped", "sign", "powers of ten", "capped", "huge", "reaches 999"],
)
def test_real_results_are_left_alone(y):
    np.testing.assert_array_equal(locum.fit(X, y, Plane(), cv=None).runs.y[:, 0], y)


@pytest.mark.filterwarnings("ignore::locum.LocumWarning")
def test_a_marker_holds_in_later_tables_and_after_saving(tmp_path):
    locum.fit(X, np.where(CORNER, 0, Y), locum.PCE(degree=1), failed_value=0).save(tmp_path / "model.locum")
    model, fresh = locum.load(tmp_path / "model.locum"), uniform(8, 2, 1)
    y = np.append(slope(fresh[:6]), [0, -999])
    assert model.validate(fresh, y).max < 1e-12
    assert model.update(fresh, y).errors.max < 1e-12


def test_the_other_options_for_failed_runs_apply():
    y = np.where(CORNER, -999, Y)
    assert np.isnan(quiet_fit(X, y, Plane(), failed="predict", cv=None)([[0.95, 0.5]])).all()
    with pytest.raises(locum.LocumError, match="or -999 in rows"):
        locum.fit(X, y, Plane(), failed="raise")


def test_a_marker_in_an_input_is_refused():
    x = X.copy()
    x[5, 1] = -9999
    with pytest.raises(locum.LocumError, match="'x1' is -9999 in row 5"):
        locum.fit(x, Y, Plane())


def test_zero_in_every_output_is_doubtful_unless_there_was_no_load():
    y = np.column_stack([Y + 2, Y**2 + 1])
    with pytest.raises(locum.LocumError, match="exactly 0 in"):
        locum.fit(X, y * ~CORNER[:, None], Plane())
    load = np.where(CORNER, 0, 5 + X[:, 0])
    locum.fit(np.column_stack([load, X[:, 1]]), np.outer(load, [1, 2]), Plane(), cv=None)
