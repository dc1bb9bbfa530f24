"""The errors that a model reports, against scikit-learn's; and that no fold sees what it is judged on."""

import signal
import time
from dataclasses import dataclass

import numpy as np
import pytest
from samples import quiet_fit, smooth
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from toy_techniques import Plane, slope, uniform

import locum
from locum.training.tasks import keeping_best_on_interrupt

X = uniform(40, 2)
Y = smooth(X)


@pytest.mark.parametrize("weights", [None, uniform(40, 1, 1)[:, 0]], ids=["plain", "weighted"])
def test_metrics_equal_scikit_learns(weights):
    model, x = locum.fit(X, Y, Plane()), uniform(40, 2, 5)
    true, predicted, errors = smooth(x), model.predict(x), model.validate(x, smooth(x), weights=weights)
    for ours, theirs in (
        (errors.r2, metrics.r2_score),
        (1 - errors.rrms**2, metrics.r2_score),
        (errors.rms, metrics.root_mean_squared_error),
        (errors.mean, metrics.mean_absolute_error),
        (errors.median, metrics.median_absolute_error),
    ):
        assert ours == pytest.approx(theirs(true, predicted, sample_weight=weights))
    assert errors.max == pytest.approx(metrics.max_error(true, predicted))
    low, high = model.interval(x, noise=True)
    assert errors.coverage == pytest.approx(np.average((low <= true) & (true <= high), weights=weights))
    if weights is None:
        assert [errors.q95, errors.q99] == pytest.approx(np.quantile(abs(true - predicted), [0.95, 0.99]))
        assert errors.relative_l2 == pytest.approx(np.linalg.norm(true - predicted) / np.linalg.norm(true))


def test_a_failed_test_row_counts_for_the_other_outputs():
    y = np.column_stack([Y, -Y])
    model = locum.fit(X, y, Plane())
    y[0, 1] = np.nan
    errors = model.validate(X, y)
    assert errors["y0"].rms == pytest.approx(np.sqrt(np.mean((model.predict(X)[:, 0] - Y) ** 2)))
    assert errors["y1"].rms == pytest.approx(model.validate(X[1:], y[1:]).rms[1])


def test_leave_one_out_and_groups_equal_scikit_learns():
    groups = np.repeat(list("abcd"), 10)
    for cv, theirs in (("loo", {"cv": LeaveOneOut()}), (groups, {"cv": LeaveOneGroupOut(), "groups": groups})):
        model, expected = (locum.fit(X, Y, Plane(), cv=cv), cross_val_predict(LinearRegression(), X, Y, **theirs))
        np.testing.assert_allclose(model.held_out[:, 0], expected)
        assert model.errors.r2 == pytest.approx(metrics.r2_score(Y, expected))


@pytest.mark.parametrize(("rows", "cv", "folds"), [(200, "auto", 5), (12, "auto", 10), (40, 3, 3), (4, 9, 4)])
def test_the_number_of_folds(rows, cv, folds):
    technique = Plane()
    model = locum.fit(x := uniform(rows, 2), smooth(x), technique, cv=cv)
    assert model.details["outputs"]["y"]["folds"] == folds == len(technique.calls) - 1
    assert np.isfinite(model.held_out).all()


def test_without_validation_there_are_no_errors():
    model = locum.fit(X, Y, Plane(), cv=None)
    assert model.errors is None
    assert "not validated" in repr(model)


@pytest.mark.parametrize(
    "make",
    [
        lambda y: locum.fit(X, y, Plane(), output_mode="joint"),
        lambda y: locum.fit(X, y, Plane(), output_mode="linear"),
        lambda y: locum.fit(X, y, Plane(), base=locum.fit(X[::2] ** 2, np.tile(X[::2, :1], 3), Plane())),
        lambda y: locum.fit(X, y, "response_surface").smooth(0.5),
        lambda y: locum.fit(X[:30], y[:30], "gp", effort=1, cv=2).update(X[30:], y[30:]),
    ],
    ids=["joint", "linear", "base", "smooth", "update"],
)
def test_nothing_around_a_technique_sees_a_held_out_output(make):
    y = np.column_stack([Y, slope(X), Y + slope(X)])
    changed = y.copy()
    changed[5] += [30, 10, 40]
    np.testing.assert_allclose(make(changed).held_out[5], make(y).held_out[5], rtol=1e-9)


@dataclass(frozen=True, kw_only=True)
class Hungry(Plane):
    def least_rows(self, inputs):
        return 40


def test_size_errors_give_the_number_needed():
    with pytest.raises(locum.LocumError, match=r"needs 40 distinct runs.*has 39"):
        locum.fit(X[1:], Y[1:], Hungry())
    with pytest.raises(locum.LocumError, match=r"needs 40 distinct runs.*cv=None"):
        locum.fit(X, Y, Hungry())
    x = uniform(41, 2)
    assert locum.fit(x, smooth(x), Hungry()).details["outputs"]["y"]["folds"] == 41


class Clock:
    now = 1e10

    def __call__(self):
        return self.now


@dataclass(frozen=True, kw_only=True)
class Searcher(Plane):
    """It searches in steps of `step` seconds on a clock of our own, until it is told to stop."""

    step: float

    def fit(self, sample, job):
        time.time.now += self.step
        while not job.out_of_time():
            time.time.now += self.step
        return super().fit(sample, job)


@pytest.mark.parametrize("step", [0.01, 0.3, 1.1])
@pytest.mark.parametrize("outputs", [1, 3])
def test_a_time_limit_covers_all_outputs_and_folds(monkeypatch, outputs, step):
    monkeypatch.setattr(time, "time", clock := Clock())
    model = quiet_fit(X, np.tile(Y, (outputs, 1)).T, Searcher(step=step), time_limit=10, cv=5)
    assert 9 < clock.now - Clock.now < 11
    assert np.isfinite(model.errors.rrms).all()
    cut_short = min(entry["folds"] for entry in model.details["outputs"].values()) < 5
    assert cut_short == any("Time ran out" in notice for notice in model.details["notices"])


def test_validation_that_ctrl_c_cuts_short_says_so():
    x = np.linspace(0, 1, 30)
    with keeping_best_on_interrupt(), pytest.warns(locum.LocumWarning, match="Ctrl-C ended the validation"):
        locum.fit(x, x**2, "pce", progress=lambda done, _: done or signal.raise_signal(signal.SIGINT))
