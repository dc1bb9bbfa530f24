"""Boosted trees: the form against LightGBM's own predictions, and what the technique promises."""

import sys

import lightgbm
import numpy as np
import pytest
from samples import quiet_fit
from sklearn.ensemble import ExtraTreesRegressor

import locum
from locum.forms.expression import evaluate, variable
from locum.forms.record import InvalidRecordError
from locum.forms.trees import MOST_LEVELS, Trees
from locum.techniques.boosted_trees.conversion import read_trees, spread_splits
from locum.training import Job, Transform, train


def points(rows, inputs=3, seed=0):
    return np.random.default_rng(seed).random((rows, inputs))


def wavy(x):
    return 1 + x[:, 0] ** 2 - np.sqrt(x[:, 1]) + 0.5 * np.sin(7 * x[:, 2])


def fit(x, y, technique="boosted_trees", **options):
    return quiet_fit(x, y, technique, **{"cv": None, "effort": 2, "transform": None} | options)


@pytest.fixture(scope="module")
def booster():
    settings = {"num_leaves": 20, "min_data_in_leaf": 2, "num_threads": 1, "verbosity": -1}
    return lightgbm.train(settings, lightgbm.Dataset(points(300), wavy(points(300))), 30)


def test_the_form_predicts_what_lightgbm_does(booster):
    form, queries = read_trees(booster.model_to_string(), 3), points(700, seed=1)
    expected = booster.predict(queries, num_threads=1)[:, None]
    np.testing.assert_allclose(form(queries), expected, rtol=1e-12)
    np.testing.assert_allclose(evaluate(form.express(variable(3)), queries), expected, rtol=1e-12)


def test_moving_the_splits_changes_no_run(booster):
    form = read_trees(booster.model_to_string(), 3)
    moved = spread_splits(form, points(300))
    np.testing.assert_array_equal(moved(points(300)), form(points(300)))
    assert (moved(points(300, seed=1)) != form(points(300, seed=1))).any()


def test_a_tie_goes_first_and_nan_second():
    stump = Trees(1, 1, [0, -1, -1], [0.5, 10.0, 20.0])
    x = np.array([[0.5], [0.6], [np.nan], [-np.inf], [np.inf]])
    for values in (stump(x), evaluate(stump.express(variable(1)), x)):
        assert values.ravel().tolist() == [10, 20, 20, 10, 20]


@pytest.mark.parametrize(
    ("trees", "tested", "fault"),
    [
        (1, [-1, 0, -1], "own ancestor"),
        (1, [0, -1], "number of nodes"),
        (1, [2, -1, -1], "unknown input"),
        (1, [0, -2, -1, -1, -1], "unknown input"),
        (0, [], "empty"),
        (1, [0, *[0, -1] * MOST_LEVELS, -1, -1], "levels deep"),
    ],
)
def test_trees_that_could_not_be_walked_are_refused(trees, tested, fault):
    with pytest.raises(InvalidRecordError, match=fault):
        Trees(2, trees, tested, np.zeros(len(tested)))


def test_a_step_is_crossed_between_its_neighbouring_runs():
    x = np.linspace(0, 1, 12)
    model = fit(x, 1.0 * (x > 0.5), effort=3)
    ramp = model.predict(np.linspace(x[5], x[6], 5))
    np.testing.assert_allclose(ramp, [0, 0.25, 0.5, 0.75, 1], atol=0.12)


def test_it_beats_extra_trees_on_correlated_inputs():
    x = points(2500, 4)
    x[:, 1:] = x[:, :1] + 0.2 * x[:, 1:]
    y = np.sin(20 * (x[:, 1] - x[:, 2])) + x[:, 0]
    forest = ExtraTreesRegressor(30, random_state=0).fit(x[:1500], y[:1500])
    theirs = np.sqrt(np.mean((forest.predict(x[1500:]) - y[1500:]) ** 2))
    assert fit(x[:1500], y[:1500]).validate(x[1500:], y[1500:]).rms < 0.7 * theirs


@pytest.mark.parametrize(("sign", "transform"), [(1, None), (1, "log"), (-1, "log")])
def test_monotone_holds_everywhere_on_noisy_runs(sign, transform):
    x = points(300)
    y = sign * (3 + wavy(x) + np.random.default_rng(1).normal(0, 0.2, 300))
    model = fit(x, y, monotone={"x0": sign, "x1": -sign}, transform=transform, effort=3)
    queries = 1.4 * points(5000, seed=2) - 0.2
    for j, trend in ((0, sign), (1, -sign)):
        moved = queries + 0.03 * np.eye(3)[j]
        changes = trend * (model.predict(moved) - model.predict(queries))
        assert changes.min() >= 0 < changes.mean()
    assert model.validate(points(500, seed=3), sign * (3 + wavy(points(500, seed=3)))).rrms < 0.3


def test_a_missing_input_is_a_value_of_its_own():
    x = points(300, 2)
    y = x[:, 0].copy()
    x[::5, 0], y[::5] = np.nan, 3.0
    predicted = fit(x, y).predict([[np.nan, 0.5], [0.02, 0.5], [0.98, 0.5], [-5, 0.5], [5, 0.5]])
    np.testing.assert_allclose(predicted, [3, 0, 1, 0, 1], atol=0.1)


def test_held_out_predictions_of_pure_noise_are_no_better_than_the_mean():
    runs = fit(points(200), np.random.default_rng(1).normal(size=200), effort=1).runs
    held_out = train(locum.BoostedTrees(), runs, Job(held_out=True, transform=Transform())).held_out
    assert 0.97 < np.sqrt(np.mean((held_out - runs.y) ** 2)) / runs.y.std() < 1.15


def test_a_large_fit_is_the_same_on_any_number_of_cores(monkeypatch):
    x = points(10_000)
    runs, fits = fit(x, wavy(x), locum.BoostedTrees(trees=5, leaves=2)).runs, []
    for workers in "12":
        monkeypatch.setenv("LOCUM_WORKERS", workers)
        job = Job(held_out=True, transform=Transform())
        fits.append(train(locum.BoostedTrees(trees=10, leaves=8), runs, job))
    np.testing.assert_array_equal(fits[0].form(x), fits[1].form(x))
    np.testing.assert_array_equal(fits[0].held_out, fits[1].held_out)
    assert np.isfinite(fits[0].held_out).all()


def test_std_is_larger_where_the_runs_are_noisier():
    x = points(800, 2)
    model = fit(x, x[:, 1] + (x[:, 0] > 0.5) * np.random.default_rng(1).normal(0, 0.3, 800))
    calm, noisy = model.std([[0.2, 0.5], [0.8, 0.5]])
    assert noisy > 2 * calm


@pytest.mark.parametrize("rows", [2, 3, 6])
def test_very_few_runs_stay_within_their_range(rows):
    predicted = fit(points(rows), y := wavy(points(rows)), cv="auto").predict(3 * points(50, seed=1) - 1)
    assert y.min() - 0.3 * np.ptp(y) <= predicted.min() <= predicted.max() <= y.max() + 0.3 * np.ptp(y)


def test_options_that_are_given_are_kept():
    technique = locum.BoostedTrees(trees=12, leaves=3, learning_rate=0.4, random_splits=False, oblique=False)
    (trees,) = (part for part in fit(points(200), wavy(points(200)), technique).form.walk() if type(part) is Trees)
    assert (trees.inputs, trees.levels) == (3, 2)
    assert trees.trees <= 12
    with pytest.raises(locum.LocumError, match="leaves must be a whole number from 2"):
        locum.BoostedTrees(leaves=1)


def test_a_missing_openmp_runtime_is_named_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(locum.LocumError, match="apt install libgomp1"):
        locum.fit(np.arange(20.0), np.arange(20.0) ** 2, "boosted_trees", cv=None)
