import numpy as np
import pandas as pd
import pytest
from samples import quiet_fit
from toy_techniques import Plane, slope, uniform

import locum
from locum.forms.expression import evaluate, variable

X, FRESH = uniform(300, 3), uniform(2000, 3, 1)


def failing(x, failed, **options):
    return quiet_fit(x, np.where(failed, np.nan, slope(X)), Plane(), failed="predict", **options)


def test_failed_runs_are_dropped_by_default_and_can_be_refused():
    y = np.where(np.arange(300) == 17, np.inf, slope(X))
    with pytest.warns(locum.LocumWarning, match=r"1 failed run.*17"):
        model = locum.fit(X, y, Plane())
    np.testing.assert_allclose(model.predict(X), slope(X))
    with pytest.raises(locum.LocumError, match="failed='predict'"):
        model.failure_probability(X)
    with pytest.raises(locum.LocumError, match=r"'y' is NaN or infinite in row 17"):
        locum.fit(X, y, Plane(), failed="raise")


@pytest.mark.parametrize(
    "fails",
    [lambda x: x[:, 0] + x[:, 1] > 1.3, lambda x: np.hypot(x[:, 0] - 0.4, x[:, 2] - 0.5) < 0.25],
    ids=["corner", "pocket"],
)
def test_where_runs_fail_is_learned(fails):
    model = failing(X, fails(X))
    lost, chance = np.isnan(model.predict(FRESH)), model.failure_probability(FRESH)
    accuracy = (lost == fails(FRESH)).mean()
    assert accuracy > 0.96
    assert model.details["failure"]["accuracy"] == pytest.approx(accuracy, abs=0.03)
    assert chance.mean() == pytest.approx(fails(FRESH).mean(), abs=0.03)
    np.testing.assert_array_equal(lost, chance > 0.5)
    np.testing.assert_allclose(model.predict(FRESH)[~lost], slope(FRESH)[~lost])
    np.testing.assert_allclose(model.gradient(FRESH)[~lost], np.tile([1, 2, 3], ((~lost).sum(), 1)))
    for values in (model.std(FRESH), *model.interval(FRESH), model.gradient(FRESH)[:, 0]):
        np.testing.assert_array_equal(np.isnan(values), lost)
    exported = evaluate(model.masked(model.form).express(variable(3)), FRESH)
    np.testing.assert_allclose(exported[:, 0], model.predict(FRESH))


@pytest.mark.parametrize("share", [0.0, 0.004, 0.2])
def test_each_run_keeps_its_own_outcome(share):
    failed = uniform(300, 1, 2)[:, 0] < share
    model = failing(X, failed, cv=None)
    np.testing.assert_array_equal(np.isnan(model.predict(X)), failed)
    assert np.isnan(model.predict(FRESH)).mean() <= 2 * share


def test_the_rule_can_be_read_and_is_as_good_as_it_says():
    x = pd.DataFrame(X * [1, 1000, 1], columns=["a", "b", "c"])
    for truth, joint in (("a > 0.7 and c < 0.4", " and "), ("a > 0.9 or c < 0.1", " or "), ("a + b / 1000 > 1", "·")):
        about = failing(x, x.eval(truth), cv=None).details["failure"]
        assert joint in about["rule"]
        assert 0.98 < about["rule_accuracy"] == (x.eval(about["rule"].replace("·", "*")) == x.eval(truth)).mean()


def test_an_output_is_lost_only_where_it_failed(tmp_path):
    y = np.column_stack([slope(X), np.where(X[:, 0] > 0.7, np.nan, 1 + X[:, 1])])
    quiet_fit(X, y, Plane(), failed="predict", cv=None).save(tmp_path / "m.locum")
    np.testing.assert_allclose(locum.load(tmp_path / "m.locum").predict([0.9, 0.5, 0]), [[2.9, np.nan]])


def test_a_point_that_finished_when_run_again_has_not_failed():
    y = np.append(slope(X), np.nan)
    model = quiet_fit(np.vstack([X, X[:1]]), y, Plane(), failed="predict", cv=None)
    assert model.failure_probability(X[:1]) == 0
