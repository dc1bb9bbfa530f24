"""The objective for SciPy's optimisers."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import NonlinearConstraint, differential_evolution, minimize

import locum
from locum.adapters import Objective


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


def test_a_point_with_names_is_matched_by_them(bowl):
    f, point = Objective(bowl, "bowl", fixed=pd.Series({"kind": "p"})), {"b": 0.1, "a": 0.5}
    for named in (point, pd.Series(point), pd.DataFrame([point])):
        assert f(named) == pytest.approx(0.29)
        assert f.jac(named) == pytest.approx([0.4, -1.0])


def test_scipy_can_differentiate_by_complex_step(bowl):
    f = Objective(bowl, "bowl", fixed={"kind": "q"})
    assert minimize(f, [0.9, 0.1], jac="cs").x == pytest.approx([0.5, 0.6], abs=1e-5)


def test_a_global_search_does_not_end_where_runs_fail():
    model = locum.load(Path(__file__).parents[1] / "storage" / "format_1" / "failed.locum")
    f = Objective(model)
    assert f([1.99, 1.5]) == np.inf
    best = differential_evolution(f, f.bounds, rng=0, maxiter=10, polish=False)
    assert np.isfinite(model.predict([best.x])).all() and best.x[0] > 1.6
