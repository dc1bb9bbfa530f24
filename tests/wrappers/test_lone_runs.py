"""A run far from all others is a wrong cell or a narrow peak. Neither spoils the model away from it."""

import re

import numpy as np
import pytest

import locum


@pytest.mark.parametrize("wild", [1e6, -750, 9])
def test_one_wild_run_is_named_and_spoils_neither_the_model_nor_its_error_bars(wild):
    x, fresh = np.split(np.random.default_rng(0).random((560, 2)), [60])
    y, true = (np.sin(4 * each[:, 0]) * np.cos(2 * each[:, 1]) for each in (x, fresh))
    y[7] = wild
    with pytest.warns(locum.LocumWarning, match="ignores 1 lone run.*: row 7"):
        model = locum.fit(x, y, cv=3)
    assert model.validate(fresh, true).rrms < 0.01
    assert model.errors.max > 0.5 * abs(wild)
    low, high = model.interval(fresh)
    assert model.std(x[7:8]) > 0.5 * abs(wild) and np.median(high - low) < 0.05


@pytest.mark.parametrize("technique", ["auto", "gp"])
@pytest.mark.parametrize(
    "shape", [lambda t: 1 / (1 + 200 * t**2), lambda t: np.exp(-4 * t**2)], ids=["resonance", "bell"]
)
def test_a_peak_that_lifts_its_neighbours_is_kept(shape, technique):
    def response(x):
        return 2 + np.sin(3 * x) + 60 * shape(40 * (x - 0.4))

    x, away = np.linspace(0, 1, 41), np.linspace(0.6, 1, 50)
    with pytest.warns(locum.LocumWarning) as notices:
        model = locum.fit(x, response(x), technique, effort=2, cv=None)
    assert any(re.search(r"peak at rows? (15, )?16", str(each.message)) for each in notices)
    assert model([0.4]) == pytest.approx(response(0.4), rel=1e-3)
    np.testing.assert_allclose(model(away), response(away), atol=0.05)


def test_rows_are_named_as_in_the_table_that_was_given():
    x = np.linspace(0, 1, 30)
    y = np.sin(3 * x)
    y[[2, 5]], y[20] = np.nan, 4321.0
    with pytest.warns(locum.LocumWarning) as notices:
        locum.fit(x, y, effort=1, cv=None)
    assert "contradict: row 20." in str(notices[-1].message)
