"""Related runs are held out together, so that the errors are not optimistic."""

import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import locum

RANDOM = np.random.default_rng(0)
FRESH = RANDOM.random((1000, 4))
DESIGNS, PLACES = RANDOM.random((14, 3)), RANDOM.random((24, 4))
STEPS = np.column_stack([DESIGNS.repeat(8, axis=0), np.tile(np.linspace(0, 1, 8), 14)])
TIME = np.linspace(0, 1, 15)[:, None]
HISTORIES = np.vstack([a + (b - a) * TIME + 0.05 * np.sin(3 * TIME) for a, b in PLACES[:16].reshape(8, 2, 4)])
TABLES = {
    "histories": (HISTORIES, "along . curves"),
    "sweeps with steps of their own": (np.column_stack([STEPS[:, :3], RANDOM.random(112)]), "sweeps of 14 designs"),
    "sweeps with failed runs": (STEPS[RANDOM.random(112) < 0.7], "sweeps of 14 designs"),
    "sweeps that end early": (STEPS[STEPS[:, 3] < 0.2 + STEPS[:, 0]], "sweeps of 14 designs"),
    "rounded copies": (np.vstack([PLACES, PLACES.round(3)]), "24 distinct places"),
    "finite differences": (np.vstack([PLACES, *(PLACES + 1e-3 * step for step in np.eye(4))]), "24 distinct places"),
}


def response(x):
    return np.sin(2 * x[:, 0] + x[:, 1]) * np.cos(2 * x[:, 2]) + abs(x[:, 1] - 0.4) + np.exp(-3 * x[:, 3]) * x[:, 0]


@pytest.mark.parametrize("technique", ["gp", "sparse_pce"])
@pytest.mark.parametrize("table", TABLES)
def test_the_errors_are_those_of_new_points(table, technique):
    x, notice = TABLES[table]
    with pytest.warns(locum.LocumWarning, match=notice):
        model = locum.fit(x, response(x), technique, effort=2)
    fresh = FRESH[FRESH[:, 3] < 0.2 + FRESH[:, 0]]  # where every table has runs
    true = model.validate(fresh, response(fresh))
    assert model.errors.rrms > 0.3 * min(true.rrms, 1)
    assert true.coverage > 0.7


@pytest.mark.parametrize(
    "technique", ["auto", "pce", "response_surface", "function_train", "network", "boosted_trees", "sparse_gp"]
)
def test_every_kind_of_tuning_copes_with_sweeps_and_equals_the_users_own_labels(technique):
    x = TABLES["sweeps with failed runs"][0]
    with pytest.warns(locum.LocumWarning, match="held out whole"):
        found = locum.fit(x, response(x), technique, effort=1)
    told = locum.fit(x, response(x), technique, effort=1, cv=np.unique(x[:, 0], return_inverse=True)[1])
    np.testing.assert_allclose(found(FRESH), told(FRESH))
    assert found.errors.rrms == pytest.approx(told.errors.rrms)


def test_leave_one_out_is_what_it_says():
    x = TABLES["rounded copies"][0]
    model = locum.fit(x, response(x), locum.PCE(degree=1), cv="loo")
    assert model.details["outputs"]["y"]["folds"] == len(x)


@pytest.mark.parametrize(
    ("x", "notice"),
    [
        (STEPS[:32], "sweeps of 4 designs"),
        (STEPS[:40][np.arange(40) % 3 > 0], "5 designs"),
        (HISTORIES[:45], "3 curves"),
    ],
)
def test_a_few_groups_are_held_out_whole_too(x, notice):
    with pytest.warns(locum.LocumWarning, match=f"{notice}.*held out whole"):
        model = locum.fit(x, response(x), "gp", effort=1)
    assert model.errors.rms > 0.3 * model.validate(FRESH, response(FRESH)).rms


def test_histories_are_found_in_a_long_table():
    time = np.linspace(0, 1, 3000)[:, None]
    x = np.vstack([a + (b - a) * time for a, b in PLACES[:16].reshape(8, 2, 4)])
    with pytest.warns(locum.LocumWarning, match="along 8 curves"):
        locum.fit(x, response(x), locum.ResponseSurface(terms="linear"))


def unrelated_tables():
    random = np.random.default_rng(1)
    for rows in (12, 40, 300):
        for inputs in (1, 2, 5):
            yield random.random((rows, inputs))
            yield random.lognormal(0, 2, (rows, inputs))
    grid = np.stack(np.meshgrid([0, 1e-4, 1e-3, 0.1, 1], np.arange(4), np.arange(4)), -1).reshape(-1, 3)
    yield grid[random.random(80) < 0.7]
    mach = np.linspace(0.3, 0.9, 8).repeat(6)
    yield np.column_stack([mach, mach**1.5, random.random(48)])
    materials = pd.DataFrame({"material": list("abcdefg"), "modulus": random.random(7), "density": random.random(7)})
    yield materials.loc[np.arange(7).repeat(8)].reset_index(drop=True).assign(load=random.random(56))


@pytest.mark.parametrize("x", list(unrelated_tables()))
def test_unrelated_runs_are_left_alone(x):
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        locum.fit(x, np.random.default_rng(2).random(len(x)), locum.ResponseSurface(terms="linear"))
    assert not [each for each in notices if "errors" in str(each.message)]


CURVES = np.column_stack([np.linspace(0, 1, 6).repeat(30), np.tile(np.linspace(0, 1, 30), 6)])
ON_LEVELS = {
    "full": CURVES,
    "with holes": CURVES[RANDOM.random(180) < 0.85],
    "ending early": CURVES[CURVES[:, 1] < 0.5 + 0.5 * CURVES[:, 0]],
    "steps of their own": np.column_stack([CURVES[:, 0], RANDOM.random(180)]),
}


def ringing(x):
    return np.exp(-(0.3 + 2 * x[:, 0]) * x[:, 1]) * np.cos((5 + 9 * x[:, 0]) * x[:, 1])


@pytest.mark.parametrize("table", ON_LEVELS)
def test_a_family_of_curves_is_judged_between_the_curves(table):
    x = ON_LEVELS[table]
    with pytest.warns(locum.LocumWarning, match="few levels of x0") if "own" in table else nullcontext():
        model = locum.fit(x, ringing(x), "gp", effort=2)
    fresh = FRESH[model.inside(FRESH[:, :2]), :2]
    true = model.validate(fresh, ringing(fresh))
    assert model.errors.rrms > true.rrms
    assert true.coverage > 0.8


def test_a_count_has_nothing_between_its_levels_and_two_values_are_named():
    x = ON_LEVELS["steps of their own"]
    assert locum.fit(np.column_stack([(5 * x[:, 0]).round(), x[:, 1]]), ringing(x), "gp").errors.rrms < 0.01
    with pytest.warns(locum.LocumWarning, match="only two values of x0"):
        model = locum.fit(x[:60], ringing(x[:60]), "pce")
    assert model.std([0.1, 0.5]) > 5 * model.std([0.0, 0.5])


def test_sweeps_are_found_among_hundreds_of_inputs():
    x = np.column_stack([np.random.default_rng(3).random((20, 400)).round(3).repeat(5, axis=0), np.arange(100) % 5])
    with pytest.warns(locum.LocumWarning) as notices:
        locum.fit(x[1:], x[1:, 0] + x[1:, -1], locum.ResponseSurface(terms="linear"))
    assert any("sweeps of 20 designs" in str(each.message) for each in notices)
