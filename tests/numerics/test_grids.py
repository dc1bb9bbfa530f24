"""Finding grids, and leaving out their levels."""

import itertools

import numpy as np
import pandas as pd
import pytest
from samples import grid, quiet_fit, smooth

import locum
from locum.data.levels import level_folds
from locum.numerics.grids import find_grid

RANDOM = np.random.default_rng


def crossed(*factors):
    factors = [np.reshape(each, (len(each), -1)) for each in factors]
    return RANDOM(0).permutation([np.concatenate(row) for row in itertools.product(*factors)])


def factors(x, **options):
    found = find_grid(x, **options)
    return found and [(factor.columns, factor.size) for factor in found.factors]


HULLS = RANDOM(1).integers(0, 6, (22, 5)) / 7
ENVELOPE = [(m, a) for m in range(10) for a in range(12) if abs(m - a) <= 2]
HALF = [(a, b, a ^ b) for a in (0, 1) for b in (0, 1)]
DECADES = 10.0 ** np.arange(-8, 1)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (crossed([0, 90], np.arange(14) ** 1.5, np.arange(11.0)), [((0,), 2), ((1,), 14), ((2,), 11)]),
        (crossed(HULLS, np.arange(14.0)), [((0, 1, 2, 3, 4), 22), ((5,), 14)]),
        (crossed(ENVELOPE, np.arange(11.0))[:, [0, 2, 1]], [((0, 2), len(ENVELOPE)), ((1,), 11)]),
        (crossed(HALF, np.arange(5.0)), [((0, 1, 2), 4), ((3,), 5)]),
        (crossed(DECADES, DECADES), [((0,), 9), ((1,), 9)]),
        (crossed([0.3], [5.0, 3, 1], [1.0, 2]), [((1,), 3), ((2,), 2)]),
        (RANDOM(0).random((50, 1)), [((0,), 50)]),
        (crossed(HULLS, np.arange(14.0))[:200], [((0, 1, 2, 3, 4), 22), ((5,), 14)]),
        (crossed(*[np.arange(6.0)] * 3)[:90], [((0,), 6), ((1,), 6), ((2,), 6)]),
        (RANDOM(0).random((500, 3)), None),
        (RANDOM(0).random((50_000, 2)), None),
        (np.column_stack([np.arange(60) % 3, RANDOM(0).random(60)]), None),
    ],
)
def test_factors(x, expected):
    assert factors(x) == expected


def test_rows_may_be_a_ten_thousandth_off_their_nodes_and_no_more():
    x = crossed(np.linspace(0, 1, 12), np.linspace(0, 1, 11), DECADES)
    offsets = RANDOM(0).uniform(-1, 1, x.shape) * [1, 1, 0]
    assert find_grid(x + 1e-4 * offsets).shape == (12, 11, 9)
    assert find_grid(x + 1e-2 * offsets) is None


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
def test_an_untidy_grid_is_recognised(name):
    x = crossed([0.3], [9.144, 6.096, 3.048, 0.0], np.linspace(0, 1, 5))
    x[::2, 1] = np.nextafter(x[::2, 1], -1)
    details = quiet_fit(x, x[:, 1] * np.exp(x[:, 2]), name, cv=None).details["outputs"]["y"]
    assert [(each["inputs"], each["levels"]) for each in details["factors"]] == [(["x1"], 4), (["x2"], 5)]


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
def test_categories_are_factors(name):
    x = crossed([0, 1, 2], [0, 1], np.linspace(0, 1, 9))
    table = pd.DataFrame({"alloy": np.array(list("abc"))[x[:, 0].astype(int)], "coated": x[:, 1] > 0, "t": x[:, 2]})
    model = quiet_fit(table, np.sin(x @ [1, 0.5, 2]), name)
    assert model.details["outputs"]["y"]["grid"] == [3, 2, 9]
    assert model.errors.rrms < 0.01
    assert model.validate(table.assign(t=0.43), np.sin(x @ [1, 0.5, 0] + 0.86)).rrms < 1e-3


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
def test_rows_off_their_nodes_cost_no_accuracy_and_can_be_hit_exactly(name):
    x, queries = grid(25, 25), RANDOM(0).random((500, 2))
    x += RANDOM(1).uniform(-1e-4, 1e-4, x.shape)
    assert quiet_fit(x, smooth(x), name, cv=None, effort=1).validate(queries, smooth(queries)).rrms < 5e-6
    model = quiet_fit(x, smooth(x), name, cv=None, exact=True, effort=1)
    np.testing.assert_allclose(model(x), smooth(x), rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
def test_scattered_runs_are_refused(name):
    x = RANDOM(0).random((40, 2))
    with pytest.raises(locum.LocumError, match=r"needs runs on a grid.*'gp'"):
        locum.fit(x, smooth(x), name)


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 2), (2, 3), (3, 3), (4, 2, 3)])
def test_the_smallest_grids_are_fitted_and_validated(name, shape):
    x = grid(*shape)
    model = quiet_fit(x, x.sum(axis=1), name, effort=1)
    assert np.isfinite(model.errors.rrms)
    assert model.validate(0.2 + 0.5 * x, (0.2 + 0.5 * x).sum(axis=1)).rrms < (1e-9 if name == "tensor" else 0.5)


def test_folds_leave_a_full_grid_with_its_ends_and_no_wide_gap():
    x = grid(12, 7, 2)
    folds = level_folds(locum.fit(x, smooth(x), "tensor", cv=None).runs, 5)
    lost = set()
    for rows in folds:
        left = np.delete(x, rows, axis=0)
        assert find_grid(left).holes == 0
        for j, count in enumerate((12, 7, 2)):
            levels = np.unique(left[:, j] * (count - 1)).round().astype(int)
            assert (levels[0], levels[-1]) == (0, count - 1)
            assert np.diff(levels).max() <= 2
            lost |= {(j, level) for level in range(count) if level not in levels}
    assert (len(folds), len(lost)) == (5, 10 + 5)


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
def test_validation_leaves_out_whole_levels_and_so_is_not_optimistic(name):
    def rough_across(x):
        return np.interp(x[:, 0], np.linspace(0, 1, 400), RANDOM(0).normal(0, 0.2, 400)) + x[:, 1]

    x, queries = grid(25, 30), RANDOM(0).random((2000, 2))
    model = quiet_fit(x, rough_across(x), name, effort=1)
    assert 0.5 < model.errors.rrms / model.validate(queries, rough_across(queries)).rrms < 3


@pytest.mark.parametrize("name", ["tensor", "tensor_gp"])
def test_error_falls_as_the_grid_is_refined(name):
    queries = RANDOM(0).random((500, 2))
    models = [quiet_fit(grid(n, n), smooth(grid(n, n)), name, cv=None) for n in (4, 8, 16)]
    errors = [model.validate(queries, smooth(queries)).rrms for model in models]
    assert 0.1 > errors[0] > 5 * errors[1] > 10 * errors[2]
