"""`update`, `base` and `smooth`."""

import numpy as np
import pandas as pd
import pytest
from samples import TECHNIQUES, ground, quiet_fit, smooth
from toy_techniques import Plane, slope, uniform

import locum

X, FRESH = uniform(60, 2), uniform(400, 2, 1)
Y = smooth(X)


def test_an_update_equals_a_fit_to_all_runs_and_only_the_model_starts_warm():
    technique, weights = Plane(), 1 + X[:, 0]
    first = locum.fit(X[:40], Y[:40], technique, weights=weights[:40], bounds=(0, None), cv=5, seed=4)
    model = first.update(X[40:], Y[40:], weights=weights[40:])
    whole = locum.fit(X, Y, Plane(), weights=weights, bounds=(0, None), cv=5, seed=4)
    np.testing.assert_array_equal(model.predict(9 * FRESH - 4), whole.predict(9 * FRESH - 4))
    np.testing.assert_array_equal(model.held_out, whole.held_out)
    assert [job.start.get("rows") for _, job in technique.calls[6:]] == [40, *[None] * 5]
    assert len(first.runs) == 40


@pytest.mark.parametrize("name", TECHNIQUES)
def test_a_loaded_model_takes_more_runs(name, tmp_path):
    x = pd.DataFrame(ground(name).x).add_prefix("x")
    y = smooth(x.to_numpy())
    early = x.x0 < 0.7
    quiet_fit(x[early], y[early], name, cv=None, effort=1).save(tmp_path / "m.locum")
    first = locum.load(tmp_path / "m.locum")
    model = first.update(x[~early], y[~early])
    assert model.validate(x, y).rrms < 0.3
    assert model.inside(x).all()
    assert not first.inside(x).all()


def test_an_update_brings_new_categories_and_single_rows():
    x = pd.DataFrame({"a": X[:, 0], "kind": np.repeat(["steel", "wood", "glass"], 20)})
    y = pd.DataFrame({"mass": x.a + np.repeat([1, 2, 7], 20), "cost": -x.a})
    model = locum.fit(x[:40], y[:40], Plane()).update(x[40:59], y[40:59]).update(x.iloc[59], y.iloc[59])
    assert model.inputs[1].categories == ("steel", "wood", "glass")
    pd.testing.assert_frame_equal(model.predict(x), y)


def test_new_rows_of_an_earlier_group_are_held_out_with_it():
    groups = np.arange(60) % 3
    first = locum.fit(X[:30], Y[:30], Plane(), cv=groups[:30])
    model = first.update(X[:29:-1], Y[:29:-1], cv=groups[:29:-1] * 1.0)
    np.testing.assert_allclose(model.held_out[:30], locum.fit(X, Y, Plane(), cv=groups).held_out[:30])
    with pytest.raises(locum.LocumError, match="group labels"):
        first.update(X[30:], Y[30:])


def test_what_a_refit_lacks_is_named(tmp_path):
    model = locum.fit(X, Y, "response_surface", noise_variance=0.1)
    with pytest.raises(locum.LocumError, match="new runs have no noise_variance"):
        model.update(FRESH, smooth(FRESH))
    with pytest.raises(locum.LocumError, match="400 rows and y has 60"):
        model.update(FRESH, Y)
    model.save(tmp_path / "m.locum", runs=False)
    for refit in (lambda bare: bare.update(X, Y), lambda bare: bare.smooth(0.5)):
        with pytest.raises(locum.LocumError, match="runs=False"):
            refit(locum.load(tmp_path / "m.locum"))


def coarse(x):
    return np.sin(7 * x[:, 0]) * np.cos(4 * x[:, 1])


def fine(x):
    return 1.7 * coarse(x) + x[:, 0] - 0.5 * x[:, 1] ** 2


def test_a_few_fine_runs_scale_and_correct_many_coarse_ones(tmp_path):
    many, few = uniform(100, 2, 2), X[:10]
    base = locum.fit(many, coarse(many), "gp", effort=1, cv=None)
    alone = quiet_fit(few, fine(few), "gp", effort=1, cv=None)
    quiet_fit(few, fine(few), "gp", effort=1, cv=None, base=base).save(tmp_path / "m.locum")
    model = locum.load(tmp_path / "m.locum")
    errors = [each.validate(FRESH, fine(FRESH)).rrms for each in (alone, model, model.update(X[10:20], fine(X[10:20])))]
    assert errors[0] / 10 > errors[1] > errors[2]
    assert model.details["outputs"]["y"]["base_scale"] == pytest.approx(1.7, rel=0.05)
    assert curvature(model.smooth(0.5)).sum() < 0.5 * curvature(model).sum()


@pytest.mark.parametrize("cv", ["auto", None])
def test_the_base_models_own_error_shows_when_fine_runs_repeat_its_points(cv):
    base = locum.fit(X, coarse(X), "piecewise_linear", cv=cv)
    model = quiet_fit(X[:30], 2 * coarse(X[:30]) + slope(X[:30]), Plane(), base=base)
    errors = model.validate(FRESH, 2 * coarse(FRESH) + slope(FRESH))
    assert 0.5 < model.errors.rms / errors.rms < 2.5
    assert errors.coverage > 0.85


def test_a_base_is_matched_by_names_and_categories():
    x = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["p", "q", "r"] * 20})
    y = pd.DataFrame({"u": np.sin(5 * x.a) + (x.kind == "r"), "v": x.a**3})
    base = locum.fit(x[["kind", "a"]], y, "pce")
    some = x.kind != "p"
    model = locum.fit(x[some], (3 * y.u + x.b)[some].rename("u"), Plane(), base=base)
    np.testing.assert_allclose(model.predict(x[some]), (3 * y.u + x.b)[some], atol=0.05)
    for options, message in (
        ({"x": x[["b", "kind"]]}, "no input 'a'"),
        ({"x": x.replace("p", "z")}, "knows only these values of 'kind'"),
        ({"monotone": {"a": 1}}, "cannot be kept monotone"),
        ({"y": y + 5, "transform": "log"}, "no log"),
    ):
        with pytest.raises(locum.LocumError, match=message):
            locum.fit(**{"x": x, "y": y, "technique": Plane(), "base": base} | options)


def wavy(x):
    return np.sin(6 * x[:, 0]) + 0.3 * np.sin(9 * x[:, -1])


def curvature(model, step=0.15):
    """Second differences along each input, over a step that is longer than a tree's."""
    x = step + (1 - 2 * step) * uniform(400, len(model.inputs))
    bends = [model(x + h) - 2 * model(x) + model(x - h) for h in step * np.eye(x.shape[1])]
    return np.sqrt(np.mean(np.square(bends), axis=1))


@pytest.mark.parametrize("name", [name for name in TECHNIQUES if name != "lookup"])
def test_curvature_falls_steadily_to_that_of_the_techniques_plane(name):
    x = ground(name).x
    model = quiet_fit(x, wavy(x), name, cv=None, effort=1)
    bends = [curvature(model.smooth(level)).sum() for level in (0, 0.35, 0.6, 1)]
    assert bends == sorted(bends, reverse=True)
    assert bends[-1] < (0.3 if name == "boosted_trees" else 0.01) * bends[0]


def test_a_table_of_values_cannot_be_smoothed():
    with pytest.raises(locum.LocumError, match="nothing to smooth"):
        quiet_fit(X, Y, "lookup", cv=None).smooth(0.5)


@pytest.fixture(scope="module")
def rough():
    return locum.fit(X, wavy(X), locum.PCE(degree=6))


def test_the_limit_of_smoothing_is_the_best_plane_judged_on_the_real_outputs(rough):
    plane, model = locum.fit(X, wavy(X), Plane()), rough.smooth(1)
    np.testing.assert_allclose(model.predict(FRESH), plane.predict(FRESH), atol=1e-3)
    assert model.errors.rrms == pytest.approx(plane.errors.rrms, rel=0.01)
    assert model.validate(FRESH, wavy(FRESH)).coverage > 0.85
    assert rough.smooth(0) is rough


@pytest.mark.parametrize("level", [{"x1": 1}, [0, 1], np.array([0, 1.0])])
def test_one_input_can_be_smoothed_alone(rough, level):
    np.testing.assert_allclose(curvature(rough.smooth(level)), curvature(rough) * [1, 0], rtol=0.1, atol=0.01)


@pytest.mark.parametrize("tolerance", [0.3, 0.5])
def test_the_error_limited_form_uses_its_limit_and_keeps_it(tolerance):
    y, true = (np.column_stack([wavy(x), smooth(x)]) for x in (X, FRESH))
    model = locum.fit(X, y, "gp", effort=1, cv=3).smooth(tolerance=tolerance, test=(FRESH, true))
    errors = np.array([model.errors.rrms, model.validate(X, y).rrms, model.validate(FRESH, true).rrms])
    assert ((0.6 * tolerance < errors.max(axis=0)) & (errors.max(axis=0) <= tolerance)).all()


def test_smoothing_gives_up_an_exact_fit():
    model = locum.fit(X, wavy(X), "gp", exact=True, effort=1, cv=None).smooth(0.4)
    assert model.validate(X, wavy(X)).rrms > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a level"),
        ({"level": 1.5}, "from 0 to 1"),
        ({"level": np.nan}, "from 0 to 1"),
        ({"level": [0.5]}, "one for each"),
        ({"level": {"x9": 0.5}}, "no input 'x9'"),
        ({"tolerance": -1}, "above 0"),
        ({"tolerance": 1e-9}, "Before any smoothing"),
    ],
)
def test_a_smoothing_that_cannot_be_done_is_refused(rough, options, message):
    with pytest.raises(locum.LocumError, match=message):
        rough.smooth(**options)
