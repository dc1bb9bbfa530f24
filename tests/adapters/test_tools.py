"""The adapters to scikit-learn, SciPy and OpenMDAO, against those libraries."""

import pickle

import consumers
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import NonlinearConstraint, minimize
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import locum
from locum import adapters
from locum.adapters import Objective, Regressor


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"a": random.random(40), "b": random.random(40), "kind": ["p", "q"] * 20})
    shift = 0.2 * (x.kind == "q")
    return x, pd.DataFrame({"bowl": (x.a - 0.3 - shift) ** 2 + (x.b - 0.6) ** 2, "sum": x.a + x.b})


@pytest.fixture(scope="module")
def bowl(table):
    return locum.fit(*table, locum.PCE(degree=2), cv=None)


@pytest.mark.filterwarnings("ignore::locum.LocumWarning", "ignore::sklearn.exceptions.SkipTestWarning")
def test_the_regressor_passes_scikit_learns_checks():
    results = check_estimator(Regressor("gp", effort=1, options={"cv": None}), on_fail=None)
    assert len(results) > 40
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


def test_the_regressor_takes_text_columns_and_gives_error_bars(table, bowl):
    x, y = table
    regressor = Regressor(locum.PCE(degree=2), options={"cv": None})
    assert cross_val_score(regressor, x, y, cv=3).min() > 0.999999
    predicted, std = clone(regressor).fit(x, y).predict(x, return_std=True)
    np.testing.assert_allclose(predicted, bowl.predict(x))
    np.testing.assert_allclose(std, bowl.std(x), atol=1e-12)


def test_scipy_finds_a_constrained_optimum_with_exact_gradients(bowl):
    f, total = (Objective(bowl, name, fixed={"kind": "q"}) for name in ("bowl", "sum"))
    limit = NonlinearConstraint(total, -np.inf, 0.9, jac=total.jac)
    best = minimize(f, f.x0, jac=f.jac, bounds=f.bounds, constraints=limit, tol=1e-12)
    assert f.point(best.x) == {"a": pytest.approx(0.4), "b": pytest.approx(0.5), "kind": "q"}


def test_maximizing_turns_the_sign_and_survives_pickling(bowl):
    f = pickle.loads(pickle.dumps(Objective(bowl, "bowl", maximize=True, fixed={"kind": "p", "b": 0.6})))
    assert f([0.8]) == pytest.approx(-0.25)
    assert f.jac([0.8]) == pytest.approx([-1.0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Name one of: bowl, sum"),
        ({"output": "bowl"}, "cannot vary a category"),
        ({"output": "bowl", "fixed": {"kind": "r"}}, "has not seen"),
        ({"output": "bowl", "fixed": {"knd": "p"}}, "Did you mean 'kind'"),
    ],
)
def test_an_objective_that_is_not_well_defined_is_refused(bowl, arguments, message):
    with pytest.raises(locum.LocumError, match=message):
        Objective(bowl, **arguments)


@pytest.fixture
def problem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return consumers.module("openmdao.api").Problem(reports=False)


def test_openmdao_checks_the_partials(problem, bowl):
    component = adapters.Component(model=bowl, vec_size=3, units={"a": "m"})
    problem.model.add_subsystem("bowl", component, promotes=["*"])
    problem.setup()
    problem.set_val("a", [10, 50, 90], units="cm")
    problem.set_val("b", [0.6, 0.6, 0.7])
    problem.set_val("kind", "q")
    problem.run_model()
    np.testing.assert_allclose(problem["bowl"], [0.16, 0, 0.17], atol=1e-9)
    checked = problem.check_partials(out_stream=None, form="central")
    assert len(checked["bowl"]) == 4
    consumers.module("openmdao.utils.assert_utils").assert_check_partials(checked, atol=1e-7, rtol=1e-7)


def test_openmdao_takes_any_names_and_hears_where_runs_fail(problem):
    model, queries = consumers.mixed_model()
    problem.model.add_subsystem("mixed", adapters.Component(model=model), promotes=["*"])
    problem.setup()
    names = ["Debit_m3_s", "a_b_c", "1_1", "double", "a_b", "a_b_2", "line_break_x"]
    for name, value in zip(names, queries.iloc[0], strict=True):
        problem.set_val(name, value)
    problem.run_model()
    np.testing.assert_allclose([problem["y"][0], problem["int"][0]], model.predict(queries).iloc[0])
    problem.set_val("a_b_2", 0.97)
    with pytest.raises(consumers.module("openmdao.api").AnalysisError, match="no value of y, int"):
        problem.run_model()
