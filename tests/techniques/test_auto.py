from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from samples import TECHNIQUES, grid, quiet_fit, smooth

import locum
from locum.forms import Affine
from locum.forms.record import InvalidRecordError
from locum.training.stacking import stack_weights


def uniform(rows, inputs, seed=0):
    return np.random.default_rng(seed).random((rows, inputs))


def chosen(model):
    return model.details["outputs"]["y"]


def step(x):
    return 1.0 * (x[:, 0] > 0.37) + 1.0 * (x[:, 1] > 0.6)


def test_stack_weights_are_the_closed_form_for_independent_errors():
    misses = np.random.default_rng(0).choice([-1.0, 1.0], (3, 20_000)) * [[1.0], [2.0], [50.0]]
    np.testing.assert_allclose(stack_weights(misses, np.ones(3)), [0.8, 0.2, 0.0], atol=0.02)


def test_every_technique_is_ranked_or_has_a_reason():
    x = uniform(40, 2)
    details = chosen(quiet_fit(x, np.abs(x[:, 0] - 0.5) + x[:, 1], cv=None))
    board = details["leaderboard"]
    assert {row["technique"] for row in board} | set(details["omitted"]) >= set(TECHNIQUES) - {"auto"}
    assert not {row["technique"] for row in board} & set(details["omitted"])
    assert [row["rrms"] for row in board] == sorted(row["rrms"] for row in board)
    assert sum(row["weight"] for row in board) == pytest.approx(1)


def test_each_output_is_chosen_for_separately():
    x = uniform(150, 4)
    y = pd.DataFrame({"poly": x[:, 0] ** 5 * x[:, 1] - x[:, 2] * x[:, 3] ** 3, "steps": step(x)})
    outputs = quiet_fit(x, y, cv=None, effort=2).details["outputs"]
    assert outputs["poly"]["technique"] == "sparse_pce"
    assert "sparse_pce" not in outputs["steps"]["technique"]


def test_differentiable_keeps_steps_out():
    x = uniform(150, 4)
    model = quiet_fit(x, step(x), locum.Auto(differentiable=True), cv=None, effort=2)
    assert np.isfinite(model.gradient(x)).all()
    assert chosen(model)["omitted"]["boosted_trees"] == "has no gradient"


def test_linear_gives_a_plane():
    x = uniform(40, 3) + 1
    slopes = quiet_fit(x, np.exp(x.sum(axis=1)), locum.Auto(linear=True), cv=None).gradient(10 * uniform(9, 3, 1))
    np.testing.assert_allclose(slopes, np.tile(slopes[0], (9, 1)), rtol=1e-9)


def test_single_and_the_allowed_list():
    x = uniform(60, 2)
    y = smooth(x) + np.random.default_rng(1).normal(0, 0.1, 60)
    details = chosen(quiet_fit(x, y, locum.Auto(techniques=["pce", locum.GP(kernel="matern32")], single=True)))
    assert {row["technique"] for row in details["leaderboard"]} == {"pce", "gp", "mean"}
    assert sorted(row["weight"] for row in details["leaderboard"]) == [0, 0, 1]


def test_a_good_enough_error_ends_the_search():
    x = uniform(60, 2)
    model = quiet_fit(x, smooth(x), locum.Auto(tolerance=0.01))
    assert "accurate enough" in chosen(model)["omitted"]["gp"]
    assert model.errors.rrms < 0.01


def test_a_test_set_decides_and_is_not_saved(tmp_path):
    x, far = uniform(40, 1), np.linspace(2, 3, 20)
    y = x[:, 0] + 0.05 * np.sin(25 * x[:, 0])
    options = {"techniques": [locum.PCE(degree=1), locum.GP(kernel="squared_exponential")], "single": True}
    assert chosen(quiet_fit(x, y, locum.Auto(**options), cv=None, transform=None))["technique"] == "gp"
    model = quiet_fit(x, y, locum.Auto(**options, test=(far, far)), cv=None, transform=None)
    assert chosen(model)["technique"] == "pce"
    model.save(tmp_path / "model.locum", runs=False)
    assert far.tobytes() not in (tmp_path / "model.locum").read_bytes()


@pytest.mark.parametrize(("metric", "degree"), [("median", 2), ("max", 1)])
def test_the_metric_decides(metric, degree):
    x = np.linspace(-1, 1, 21)
    spoilt = np.where(x == 1, -3.0, x**2)  # the parabola is right but for one point, which the line misses less
    options = {"techniques": [locum.PCE(degree=1), locum.PCE(degree=2)], "test": (x, spoilt), "single": True}
    model = quiet_fit(x, x**2, locum.Auto(**options, metric=metric), cv=None)
    assert (model.predict([0.0])[0] == pytest.approx(0, abs=1e-9)) == (degree == 2)


@dataclass(frozen=True, kw_only=True)
class Broken(locum.Technique):
    action: Callable

    def fit(self, sample, job):
        return self.action()


def refuse():
    raise locum.LocumError("a reason of its own")


def test_a_candidate_that_cannot_fit_does_not_end_the_search():
    x = uniform(30, 2)
    model = quiet_fit(x, smooth(x), locum.Auto(techniques=[Broken(action=refuse), "tensor", "gp"]), cv=None)
    assert "a reason of its own" in chosen(model)["omitted"]["Broken"]
    assert "grid" in chosen(model)["omitted"]["tensor"]
    assert model.validate(uniform(50, 2, 1), smooth(uniform(50, 2, 1))).rrms < 0.01
    with pytest.raises(locum.LocumError, match="a reason of its own"):
        locum.fit(x, smooth(x), locum.Auto(techniques=[Broken(action=refuse)]))


@pytest.mark.parametrize(
    ("bug", "raised"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: Affine(np.eye(2), np.zeros(3)), InvalidRecordError)],
)
def test_a_bug_in_a_candidate_is_not_taken_for_a_failed_fit(bug, raised):
    x = uniform(30, 2)
    with pytest.raises(raised):
        locum.fit(x, smooth(x), locum.Auto(techniques=[Broken(action=bug), "gp"]), cv=None)


@pytest.mark.parametrize(("rows", "inputs"), [(2, 1), (3, 1), (3, 4), (4, 1), (5, 2), (7, 1), (6, 12), (10, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_few_rows_give_a_bounded_model_with_wide_error_bars(rows, inputs, seed):
    x, queries = uniform(rows, inputs, seed), 2 * uniform(200, inputs, 9) - 0.5
    y = 5 + np.random.default_rng(seed + 20).normal(size=rows)
    model = quiet_fit(x, y)
    assert abs(model.predict(queries) - y.mean()).max() < 5 * np.ptp(y)
    assert np.median(model.std(queries, noise=True)) > 0.4 * y.std()


def test_pure_noise_comes_down_to_the_mean():
    x, y = uniform(60, 4), np.random.default_rng(1).normal(size=60)
    model = quiet_fit(x, y)
    assert model.errors.rrms > 0.9
    assert model.predict(uniform(300, 4, 2)).std() < 0.35


def test_a_full_grid_is_judged_between_its_nodes():
    def wavy(x):
        return np.sin(14 * x[:, 0]) * (1 + x[:, 1]) + x[:, 1] ** 2

    x, queries = grid(6, 14), uniform(500, 2)
    model = quiet_fit(x, wavy(x), effort=2)
    assert model.errors.rrms > 0.5 * model.validate(queries, wavy(queries)).rrms > 0.05


def test_effort_one_picks_by_rules():
    x = grid(12, 10, 10)
    details = chosen(quiet_fit(x, smooth(x) + x[:, 1], cv=None, effort=1))
    assert (details["technique"], details["reason"]) == ("tensor_gp", "the runs lie on a large grid")


def test_requests_narrow_the_field():
    x = uniform(80, 2)
    y = x[:, 0] + 0.2 * np.sin(12 * x[:, 0]) + x[:, 1]
    line = np.column_stack([np.linspace(-1, 2, 500), np.full(500, 0.4)])
    assert (np.diff(quiet_fit(x, y, monotone={"x0": 1}, cv=None, effort=2).predict(line)) > -1e-14).all()
    x[3, 1] = np.nan
    assert chosen(quiet_fit(x, y, cv=None, effort=2))["technique"] == "boosted_trees"


def test_two_workers_give_the_model_of_one(monkeypatch):
    x, queries = uniform(50, 3), uniform(20, 3, 1)
    alone = quiet_fit(x, np.abs(smooth(x) - 1), effort=2)
    monkeypatch.setenv("LOCUM_WORKERS", "2")
    for _ in range(2):  # the worker process joins in once it is up
        shared = quiet_fit(x, np.abs(smooth(x) - 1), effort=2)
        np.testing.assert_array_equal(shared.interval(queries), alone.interval(queries))


def test_a_missed_tolerance_is_told():
    x = uniform(14, 2)
    with pytest.warns(locum.LocumWarning, match="tolerance of 0.001 was missed"):
        model = locum.fit(x, step(x), locum.Auto(tolerance=1e-3), effort=1)
    assert chosen(model)["tolerance_met"] is False


@pytest.mark.parametrize("effort", [1, 2])
def test_scattered_runs_with_a_category_get_a_smooth_monotone_model(effort):
    x = pd.DataFrame(uniform(230, 2), columns=["a", "b"]).assign(alloy=np.resize(["al", "ti", "fe"], 230))
    y = np.sin(3 * x["a"]) + x["b"] ** 2 + (x["alloy"] == "ti")
    model = quiet_fit(x[:30], y[:30], "auto", monotone={"b": 1}, effort=effort, cv=None)
    assert model.validate(x[30:], y[30:]).rrms < 0.03
    assert (model(x.assign(b=x["b"] + 0.01)) >= model(x) - 1e-12).all()


def test_a_polynomial_member_does_not_run_away_just_outside_the_runs():
    x, beyond = uniform(75, 3), 1.5 * uniform(2000, 3, 1) - 0.25
    y = np.prod(1 / (0.1 + (x - 0.4) ** 2), axis=1)
    free, chosen_model = (quiet_fit(x, y, technique, cv=None, effort=2) for technique in ("sparse_pce", "auto"))
    assert "sparse_pce" in chosen(chosen_model)["technique"]
    assert abs(chosen_model.predict(beyond)).max() < 2 * y.max() < abs(free.predict(beyond)).max() / 5


def test_a_steep_tail_is_no_outlier():
    x = np.append(np.linspace(0, 0.7, 19), 1.0)
    model = locum.fit(x, np.exp(12 * x) - 5, cv=None)
    assert model([1.0]) == pytest.approx(np.exp(12) - 5, rel=0.01)
