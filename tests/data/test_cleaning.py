import numpy as np
import pytest
from toy_techniques import Plane, slope, uniform

import locum
from locum.data.repeats import same_rows
from locum.numerics.arrays import span

X = uniform(20, 2)


@pytest.mark.parametrize("seed", range(8))
def test_same_rows_agrees_with_comparing_every_pair(seed):
    random = np.random.default_rng(seed)
    levels = random.integers(0, 3, (60, 1 + seed % 4)).astype(float)
    levels[random.random(levels.shape) < 0.1 * (seed % 2)] = np.nan
    values = (levels + random.normal(0, 1e-13, levels.shape)) * 10.0 ** random.integers(-9, 9, levels.shape[1])
    seen = {}
    expected = [seen.setdefault(str(row), len(seen)) for row in levels.tolist()]
    assert same_rows(values, 1e-10).tolist() == expected


DECADES = np.logspace(-14, 0, 29)


@pytest.mark.parametrize(
    "column",
    [
        [1e-12, 2e-12, 1e3],
        [0, *DECADES],
        -DECADES,
        [*-DECADES, 0, *DECADES],
        [0, 1e-12, 1e-6, 1],
        [*range(-5, 6), 1e12],
        [*(1e6 + np.arange(9)), 1e13],
    ],
)
def test_small_differences_in_a_column_of_many_decades_are_no_repeats(column):
    assert same_rows(np.array(column, float)[:, None]).tolist() == list(range(len(column)))


@pytest.mark.parametrize("zero", [0.1 * 3 - 0.3, 1e-12, -1e-12])
def test_zero_but_for_rounding_repeats_zero(zero):
    assert same_rows(np.array([0, 0.25, 0.5, 1, zero])[:, None]).tolist() == [0, 1, 2, 3, 0]


def test_span_of_a_long_table_equals_numpy():
    values = uniform(5003, 3)
    values[::7, 1], values[-1] = np.nan, [-1, 2, 3]
    np.testing.assert_array_equal(span(values), [np.nanmin(values, 0), np.nanmax(values, 0)])


def test_replicates_count_as_much_as_their_rows():
    x = np.vstack([X, X[:5], X[:2]])
    y = slope(x) + np.random.default_rng(0).normal(size=len(x))
    with pytest.warns(locum.LocumWarning, match="taken as noise"):
        model = locum.fit(x, y, Plane())
    basis = np.column_stack([x, np.ones(len(x))])
    np.testing.assert_allclose(model.predict(x), basis @ np.linalg.lstsq(basis, y)[0])
    assert model.details["outputs"]["y"]["distinct_rows"] == 20
    np.testing.assert_array_equal(model.held_out[20:25], model.held_out[:5])


def test_replicates_of_known_noise_are_averaged_by_precision():
    technique, x = Plane(), np.array([0.0, 0.0, 1.0])
    with pytest.warns(locum.LocumWarning):
        model = locum.fit(x, [0.0, 4.0, 5.0], technique, noise_variance=[1, 3, 1], cv=None)
    np.testing.assert_allclose(model.predict([0.0]), [1])
    sample = technique.calls[0][0]
    np.testing.assert_allclose(sample.noise_variance[:, 0] * sample.scaling.spread**2, [0.75, 1])


def test_a_row_of_no_weight_is_not_seen():
    y = np.append(slope(X[:-1]), 1e9)
    model = locum.fit(X, y, Plane(), weights=[1] * 19 + [0])
    assert model.errors.max < 1e-12


def test_each_change_to_the_data_is_a_warning_and_a_line_of_details():
    x = np.column_stack([np.vstack([X, X[:1]]), np.full(21, 7.0)])
    y = np.column_stack([slope(x), np.full(21, 0.1)])
    y[3, 0] = np.inf
    with pytest.warns(locum.LocumWarning) as caught:
        model = locum.fit(x, y, Plane())
    assert [str(each.message) for each in caught] == model.details["notices"]
    assert {each.filename for each in caught} == {__file__}
    for words in ("row 3", "earlier run of 'y0', 'y1': row 20", "never vary: 'x2'", "constants: 'y1'"):
        assert any(words in notice for notice in model.details["notices"])


@pytest.mark.parametrize("technique", ["lookup", "piecewise_linear", "tension_spline"])
def test_an_interpolant_never_confuses_runs_that_differ_by_very_little(technique):
    dose = np.logspace(-25, 0, 26)
    with pytest.raises(locum.LocumError, match="transform='log_inputs'"):
        locum.fit(dose, np.arange(26), technique, cv=None)
    model = locum.fit(dose, np.arange(26), technique, transform="log_inputs", cv=None)
    np.testing.assert_allclose(model(dose), np.arange(26), atol=1e-9)
