"""Solvers on plain arrays, against real refits and scikit-learn."""

import numpy as np
import pytest
from sklearn import linear_model

from locum.numerics.least_squares import LeastSquares
from locum.numerics.penalised import elastic_net_path, ridge_path, stepwise
from locum.numerics.selection import Path, least_angle, matching_pursuit, refitted


def regression(terms=8, rows=40, seed=0):
    random = np.random.default_rng(seed)
    table = random.normal(size=(terms, rows)) + 0.9 * random.normal(size=rows)
    table[0] = 1.0
    return table, random.normal(size=terms) @ table + random.normal(size=rows)


@pytest.mark.parametrize("fold_count", [None, 2, 10])
@pytest.mark.parametrize("crowding", [1.0, 1e-5])
def test_closed_form_validation_equals_refits(fold_count, crowding):
    terms, target = regression()
    terms[5] = terms[4] + crowding * terms[5]
    root = np.sqrt(np.random.default_rng(1).uniform(0.1, 3, 40))
    terms, targets = terms * root, np.column_stack([target, target**2]) * root[:, None]
    factors, folds = LeastSquares.of(terms), np.array_split(np.arange(40), fold_count or 40)
    for size in (3, 8):
        residuals = targets - terms[:size].T @ factors.solve(targets, size)
        quick = factors.held_out(residuals, size, folds if fold_count else None)
        for fold in folds:
            refit = np.linalg.lstsq(np.delete(terms[:size].T, fold, 0), np.delete(targets, fold, 0))[0]
            np.testing.assert_allclose(quick[fold], targets[fold] - terms[:size, fold].T @ refit, rtol=1e-6)


def test_validation_is_undefined_with_as_many_terms_as_rows():
    factors = LeastSquares.of(regression(8, 8)[0])
    for folds in (None, [np.arange(4), np.arange(4, 8)]):
        assert np.isnan(factors.held_out(np.zeros((8, 1)), 8, folds)).all()


def test_dependent_terms_are_left_out_in_order():
    terms, _ = regression(120, 200)
    terms[3], terms[70] = terms[1] - terms[2], 2 * terms[5]
    factors = LeastSquares.of(terms)
    assert np.setdiff1d(np.arange(120), factors.kept).tolist() == [3, 70]
    assert factors.condition(118) == pytest.approx(np.linalg.cond(factors.terms), rel=0.1)


class Recorded(Path):
    """A path that runs to its end and keeps every set that it held."""

    done = property(lambda self: len(self.members) >= self.most)

    def __init__(self, *arguments):
        self.sets = []
        super().__init__(*arguments)

    def add(self, members, terms):
        added = super().add(members, terms)
        self.sets.append(sorted(j - 1 for j in self.members[1:]))
        return added


def standardised(terms, target):
    centred = terms[1:].T - terms[1:].mean(axis=1)
    return centred / np.linalg.norm(centred, axis=0), target - target.mean()


def test_least_angle_and_pursuit_take_terms_in_the_order_of_scikit_learn():
    terms, target = regression(30)
    least_angle(terms, path := Path(terms[0], target, 9))
    assert [j - 1 for j in path.members[1:]] == linear_model.lars_path(*standardised(terms, target))[1][:8]
    matching_pursuit(terms, path := Recorded(terms[0], target, 9))
    theirs = linear_model.orthogonal_mp(*standardised(terms, target), n_nonzero_coefs=8, return_path=True)
    assert path.sets[1:] == [np.flatnonzero(column).tolist() for column in theirs.T]


def test_the_lasso_path_drops_terms_where_scikit_learn_does():
    terms, target = regression(60)
    least_angle(terms, path := Recorded(terms[0], target, 36), lasso=True)
    knots = linear_model.lars_path(*standardised(terms, target), method="lasso")[2].T
    theirs = [np.flatnonzero(np.abs(between) > 1e-12).tolist() for between in knots[1:] + knots[:-1]]
    assert (np.diff([len(each) for each in path.sets]) < 0).any()
    assert path.sets[1:] == theirs[: len(path.sets) - 1]


@pytest.mark.parametrize("solver", [least_angle, matching_pursuit, lambda *a: least_angle(*a, lasso=True)])
def test_tied_and_collinear_terms_give_the_smallest_exact_model(solver):
    terms = np.polynomial.legendre.legvander2d(*np.mgrid[-1:1:7j, -1:1:7j].reshape(2, -1), [3, 3]).T
    terms = np.vstack([terms, -2 * terms[4], terms[1], np.zeros(49)])
    target = 5 + terms[1] + terms[4]
    members = np.sort(solver(terms, Path(terms[0], target, 15)).members)
    kept, coefficients = refitted(terms[members], target)
    assert members[kept].tolist() == [0, 1, 4]
    np.testing.assert_allclose(coefficients, [5, 1, 1])


def test_ridge_and_elastic_net_equal_scikit_learn():
    terms, target = regression()
    coefficients, residuals = ridge_path(terms, target, np.array([3.0]))
    ridge = linear_model.RidgeCV([3.0], store_cv_results=True).fit(terms[1:].T, target)
    np.testing.assert_allclose(coefficients[:, 0], [ridge.intercept_, *ridge.coef_])
    np.testing.assert_allclose(residuals**2, ridge.cv_results_)
    net = linear_model.ElasticNet(0.2, l1_ratio=0.7, tol=1e-12).fit(terms[1:].T, target)
    ours = elastic_net_path(terms, target, np.array([0.2]), 0.7)[:, 0]
    np.testing.assert_allclose(ours, [net.intercept_, *net.coef_], atol=1e-7)


def test_stepwise_removes_a_term_that_later_ones_explain():
    random = np.random.default_rng(0)
    terms = np.vstack([np.ones(200), random.normal(size=(5, 200))])
    terms[1] = terms[2] + terms[3] + 0.3 * terms[1]
    assert stepwise(terms, terms[2] + terms[3] + 0.01 * random.normal(size=200)).tolist() == [0, 2, 3]
