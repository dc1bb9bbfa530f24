"""PCE, SparsePCE, FunctionTrain and ResponseSurface through `fit`."""

import numpy as np
import pandas as pd
import pytest
from samples import grid, quiet_fit
from scipy import stats

import locum
from locum import PCE, FunctionTrain, LocumError, LocumWarning, ResponseSurface, SparsePCE, problems

SOLVERS = ["auto", "bayes", "forward", "lars", "lasso", "omp"]


def cube(rows, inputs, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, inputs))


def own(model):
    return model.details["outputs"][model.outputs[0]]


def error(model, function, inputs):
    queries = cube(500, inputs, 99)
    return model.validate(queries, function(queries)).rrms


def wavy(x):
    return np.sin(2 * x[:, 0] + x[:, 1]) + np.exp(x[:, 0] * x[:, -1] / 2) - 1


def test_the_workflow_tutorial():
    def f(x):
        return np.sin(1.5 * np.pi * x) * np.exp(-(x**2))

    x, test = np.random.RandomState(42).uniform(-1, 1, 20), np.random.RandomState(123).uniform(-1, 1, 500)
    model = locum.fit(x, f(x), PCE(degree=6))
    assert model.validate(test, f(test)).relative_l2 == pytest.approx(0.18992160922, abs=1e-11)


def test_the_table_of_degrees_equals_weighted_refits():
    x = cube(30, 2)
    y, weights = wavy(x), np.random.default_rng(1).uniform(0.2, 3, 30)
    model = locum.fit(x, y, PCE(degree=range(1, 5)), weights=weights, cv=None)
    table = own(model)["degrees"]
    assert [row["terms"] for row in table] == [3, 6, 10, 15]
    assert own(model)["degree"] == min(table, key=lambda row: row["cv_error"])["degree"]
    for row in table[:2]:
        refits = locum.fit(x, y, PCE(degree=row["degree"]), weights=weights, cv="loo")
        assert row["cv_error"] * y.std() == pytest.approx(refits.errors.rms)


@pytest.mark.parametrize("selection", ["loo", 5])
def test_the_lowest_exact_degree_is_chosen(selection):
    x = cube(80, 2)
    assert own(locum.fit(x, x[:, 0] ** 2 * x[:, 1], PCE(selection=selection), cv=None))["degree"] == 3


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({"degree": 5, "q": 0.5}, 19),
        ({"degree": 3, "interactions": 1}, 10),
        ({"degree": 2, "input_degrees": [2, 1, 0]}, 5),
        ({"degree": 2, "input_degrees": {"x2": 0}}, 6),
        ({"indices": [[0, 0, 0], [1, 1, 0]]}, 2),
        ({"indices": [[[0, 0, 0], [1, 0, 0]], [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]]}, 4),
    ],
)
def test_index_set_options(options, terms, tmp_path):
    x = cube(60, 3)
    model = locum.fit(x, x[:, 0] * x[:, 1], PCE(**options), cv=None)
    assert own(model)["terms"] == terms
    model.save(tmp_path / "model.locum")
    assert locum.load(tmp_path / "model.locum").recipe.technique() == PCE(**options)


def test_a_forced_degree_with_few_rows_draws_a_notice_and_honest_errors():
    x = cube(22, 2)
    with pytest.warns(LocumWarning, match="21 terms for 22 rows"):
        model = locum.fit(x, np.abs(x).sum(axis=1), PCE(degree=5))
    assert model.errors.rrms > 0.5
    with pytest.raises(LocumError, match="231 terms"):
        locum.fit(x, wavy(x), PCE(degree=20))


def test_a_ridge_shrinks_orthonormal_coefficients():
    x = cube(12, 1)[:, 0]
    model = locum.fit(x, np.exp(x), PCE(degree=8, ridge=0.5), inputs=[(-1, 1)], cv=None)
    terms = np.polynomial.legendre.legvander(x, 8) * np.sqrt(2 * np.arange(9) + 1)
    coefficients = np.linalg.solve(terms.T @ terms + 0.5 * np.diag(np.arange(9) > 0), terms.T @ np.exp(x))
    np.testing.assert_allclose(model(x), terms @ coefficients)


@pytest.mark.parametrize("technique", ["pce", "sparse_pce"])
def test_gradients_stand_in_for_runs(technique):
    x = cube(9, 2)
    slopes = np.column_stack([3 * x[:, 0] ** 2 + x[:, 1] ** 2, 2 * x[:, 0] * x[:, 1]])
    slopes[0, 1] = np.nan

    def f(x):
        return x[:, 0] ** 3 + x[:, 0] * x[:, 1] ** 2

    assert error(locum.fit(x, f(x), technique, gradients=slopes, cv=None), f, 2) < 1e-9


@pytest.mark.parametrize("technique", ["pce", "sparse_pce", "function_train"])
def test_bad_distributions_are_named(technique):
    x = pd.DataFrame({"load": cube(30, 1)[:, 0]})
    for spec, fault in ((stats.cauchy(), "finite variance"), (stats.expon(), "support")):
        with pytest.raises(LocumError, match=f"'load'.*{fault}"):
            locum.fit(x, x.load**2, technique, inputs=[spec])


@pytest.mark.parametrize(("function", "allowed"), [(lambda x: x, 1e-10), (np.arcsinh, 1e-2)])
def test_a_heavy_tail_gets_whichever_basis_converges(function, allowed):
    distribution = stats.t(4)
    x, queries = distribution.rvs(300, random_state=0), np.linspace(-4, 4, 50)
    model = locum.fit(x, function(x), "sparse_pce", inputs=[distribution], cv=None)
    assert model.validate(queries, function(queries)).rrms < allowed


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_solver_finds_a_sparse_polynomial(solver):
    def f(x):
        return 1 + x[:, 0] * x[:, 5] + 2 * x[:, 2] ** 3

    x = cube(70, 8)
    model = locum.fit(x, f(x), SparsePCE(solver=solver), inputs=[(-1, 1)] * 8, cv=None)
    assert error(model, f, 8) < 1e-9
    assert own(model)["terms"] == 4
    assert own(model)["inputs_used"] == ["x0", "x2", "x5"]


def test_averaging_beats_selection_on_a_smooth_response():
    x = cube(80, 4)
    averaged, selected = (locum.fit(x, wavy(x), SparsePCE(solver=s), cv=None) for s in ("auto", "forward"))
    assert error(averaged, wavy, 4) < 0.5 * error(selected, wavy, 4)


@pytest.mark.parametrize("solver", ["auto", "lars"])
def test_the_search_keeps_to_its_limits(solver):
    x = cube(80, 3)
    technique = SparsePCE(solver=solver, degree=4, interactions=1, max_terms=6)
    found = own(locum.fit(x, wavy(x), technique, cv=None))
    assert found["degree"] <= 4 and found["interactions"] == 1 and found["terms"] <= 6


def test_high_effort_compares_solvers_without_losing_accuracy():
    x = cube(40, 2)
    usual, thorough = (locum.fit(x, wavy(x), "sparse_pce", effort=effort, cv=None) for effort in (3, 5))
    assert error(thorough, wavy, 2) < 3 * error(usual, wavy, 2)


@pytest.mark.parametrize("technique", ["sparse_pce", SparsePCE(solver="lars", q=1.0, degree=[3])])
def test_the_error_reported_for_pure_noise_is_not_optimistic(technique):
    draws = [(cube(40, 10, seed), np.random.default_rng(seed).normal(size=40)) for seed in range(3)]
    assert min(locum.fit(x, y, technique).errors.rrms for x, y in draws) > 0.9


def test_only_the_validation_declares_a_tolerance_met():
    x = cube(100, 3)
    met, full = (locum.fit(x, wavy(x), SparsePCE(tolerance=tolerance)) for tolerance in (0.2, None))
    assert own(met)["tolerance_met"] and met.errors.rrms <= 0.2
    assert own(met)["terms"] < own(full)["terms"]
    for cv, message in (("auto", "was missed"), (None, "not known")):
        with pytest.warns(LocumWarning, match=message):
            assert not own(locum.fit(x, np.abs(x[:, 0]), SparsePCE(tolerance=1e-6), cv=cv))["tolerance_met"]


def test_sparse_chaos_does_not_oscillate_between_the_levels_of_a_grid():
    def f(x):
        return np.abs(x[:, 0] - 0.1) + 1 / (1 + 25 * x[:, 1] ** 2)

    x = 2 * grid(15, 13) - 1
    assert error(quiet_fit(x, f(x), "sparse_pce", cv=None), f, 2) < 0.3


def test_rows_beyond_those_searched_still_count():
    x = cube(4000, 2)
    y = x[:, 0] + x[:, 1] ** 2
    np.testing.assert_allclose(locum.fit(x, y, "sparse_pce", cv=None, effort=1)(x), y, atol=1e-12)
    noisy = y + np.random.default_rng(0).normal(0, 0.5, 4000)
    assert locum.fit(x, noisy, "sparse_pce", cv=None, effort=1).validate(x, y).rrms < 0.05


@pytest.mark.parametrize("seed", [0, 5])
def test_a_train_recovers_a_rank_3_polynomial_of_20_inputs(seed):
    cores = np.random.default_rng(seed).normal(0, 0.25, (20, 3, 3, 3))
    cores[:, 0] += np.eye(3)

    def f(x):
        row = np.ones((len(x), 3))
        for core, column in zip(cores, x.T, strict=True):
            row = np.einsum("na,nk,kab->nb", row, np.polynomial.legendre.legvander(column, 2), core)
        return row.sum(axis=1)

    x = cube(2500, 20, seed)
    model = locum.fit(x, f(x), "function_train", cv=None)
    assert error(model, f, 20) < 1e-6
    assert own(model)["ranks"] == [3] * 19


def test_a_train_keeps_a_given_rank_and_degree():
    x = cube(200, 4)
    found = own(locum.fit(x, wavy(x), FunctionTrain(rank=2, degree=3), cv=None))
    assert (found["ranks"], found["degrees"]) == ([2] * 3, [3] * 4)


@pytest.mark.parametrize(
    ("terms", "count"), [("linear", 4), ("interaction", 7), ("pure_quadratic", 7), ("quadratic", 10)]
)
def test_the_shapes_of_a_surface(terms, count):
    x = cube(40, 3)
    assert own(locum.fit(x, wavy(x), ResponseSurface(terms=terms, solver="least_squares")))["terms"] == count


@pytest.mark.parametrize("solver", ["ridge", "stepwise", "elastic_net"])
def test_a_surface_with_more_terms_than_rows(solver):
    def f(x):
        return 3 * x[:, 0] - 2 * x[:, 1] * x[:, 2]

    x = cube(40, 9)
    model = locum.fit(x, f(x), ResponseSurface(solver=solver), cv=None)
    assert error(model, f, 9) < (0.8 if solver == "ridge" else 1e-2)


@pytest.mark.parametrize("technique", ["response_surface", "pce", "sparse_pce"])
def test_a_formula_reads_in_the_users_names_and_units(technique):
    x = locum.design({"span": (10, 30), "wing load": (1, 2), "metal": ["al", "ti"]}, 40)
    y = (4 - 0.5 * x.span**2 + 3 * x["wing load"] * (x.metal == "ti")).rename("mass")
    model = locum.fit(x, y, technique, transform=None, cv=None)
    assert locum.formula(model) == "mass = 4 - 0.5*span**2 + 3*`wing load`*(metal == 'ti')"


@pytest.mark.parametrize("transform", [None, "log"])
def test_a_formula_reproduces_its_model_far_from_zero(transform):
    x = locum.design({"p": (1e5, 1e5 + 40), "t": (2, 9)}, 60)
    y = np.exp(np.sin((x.p - 1e5) / 20) / x.t)
    model = locum.fit(x, y, PCE(degree=5), transform=transform, cv=None)
    np.testing.assert_allclose(x.eval(own(model)["formula"]), model(x), atol=1e-5 * y.std())


def test_a_model_without_a_formula_says_so():
    x = locum.design(problems.ishigami.inputs, 30)
    with pytest.raises(LocumError, match="no short formula"):
        locum.formula(locum.fit(x, problems.ishigami(x), "gp", cv=None, effort=1))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (PCE, {"degree": -1}),
        (PCE, {"degree": 2.5}),
        (PCE, {"degree": []}),
        (PCE, {"q": 0}),
        (PCE, {"selection": 1}),
        (PCE, {"indices": [[0, 1], [2]]}),
        (PCE, {"indices": [[0]], "degree": 2}),
        (PCE, {"input_degrees": 3}),
        (SparsePCE, {"solver": "lar"}),
        (SparsePCE, {"q": 1.5}),
        (FunctionTrain, {"rank": 0}),
        (ResponseSurface, {"solver": "stepwise", "penalty": 1}),
    ],
)
def test_bad_options_are_refused_at_once(kind, options):
    with pytest.raises(LocumError, match=kind.__name__):
        kind(**options)


def test_correlated_inputs_do_not_hold_the_default_degree_down():
    x = np.random.default_rng(0).random((290, 2)) @ [[1.0, 0.8], [0.0, 0.2]]
    y = np.sin(5 * x[:, 0]) * np.exp(x[:, 1])
    model = locum.fit(x[:90], y[:90], "pce", cv=None)
    assert model.validate(x[90:], y[90:]).rrms < 1e-3


def test_the_default_degree_does_not_swing_between_a_few_shapes():
    def runs(sizes):
        size, load = (each.ravel() for each in np.meshgrid(sizes, np.linspace(0, 1, 30)))
        shape = [size, size**2 + 0.1 * np.sin(40 * size), np.sqrt(size)]
        return np.column_stack([*shape, load]), abs(size - 0.45) + np.exp(load)

    model = locum.fit(*runs(np.linspace(0.1, 1, 10)), "pce", cv=None)
    assert model.validate(*runs(np.linspace(0.15, 0.95, 9))).rrms < 0.4


@pytest.mark.parametrize("levels", [[0.2, 0.5, 0.8], ["al", "ti", "fe"]])
def test_folds_that_each_take_a_whole_level_do_not_hold_the_degree_down(levels):
    x = pd.DataFrame({"a": np.random.default_rng(0).random(60), "level": levels * 20})
    model = locum.fit(x, x["a"] ** 3, "pce", cv=x["level"])
    assert model.errors.rrms < 1e-9 and model.validate(x, x["a"] ** 3).rrms < 1e-9
