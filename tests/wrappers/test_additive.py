"""Runs that vary one input at a time show no interactions, and the model claims none."""

import numpy as np
import pandas as pd
import pytest
from samples import quiet_fit
from toy_techniques import uniform

import locum

CENTRE = np.array([1.3, 1.6, 1.2])
STAR = np.vstack([CENTRE, *(np.where(axis, np.linspace(1, 2, 7)[:, None], CENTRE) for axis in np.eye(3))])
FRESH = 1 + uniform(300, 3)


def response(x):
    return x[:, 0] ** 2 * x[:, 1] / x[:, 2]


def sum_of_sections(function, x):
    return sum(function(np.where(axis, x, CENTRE)) for axis in np.eye(3)) - 2 * function(CENTRE[None])


@pytest.mark.parametrize("technique", ["auto", "gp", "sparse_pce", "response_surface"])
def test_the_model_is_additive_and_its_interval_holds_the_truth(technique):
    with pytest.warns(locum.LocumWarning, match="one input at a time"):
        model = locum.fit(STAR, response(STAR), technique, effort=2, cv=3)
    np.testing.assert_allclose(model(FRESH), sum_of_sections(model, FRESH))
    np.testing.assert_allclose(model(FRESH), sum_of_sections(response, FRESH), atol=0.1)
    assert model.validate(FRESH, response(FRESH)).coverage > 0.95
    assert model.inside(STAR).all() and model.inside([[1.9, 1.6, 1.2]]).all()
    assert model.inside(FRESH).mean() < 0.1


def test_logs_that_the_user_asks_for_make_it_a_product():
    model = quiet_fit(STAR, -response(STAR), "gp", transform="log", cv=None)
    np.testing.assert_allclose(model(FRESH), -response(FRESH), rtol=1e-3)


def test_a_plane_keeps_its_formula():
    model = quiet_fit(STAR, STAR @ [1, 2, 3], locum.ResponseSurface(terms="linear", solver="least_squares"))
    assert "3*x2" in locum.formula(model)


def test_inputs_that_were_varied_together_keep_their_interaction(tmp_path):
    a, b = (each.ravel() for each in np.meshgrid(*[np.linspace(1, 2, 5)] * 2))
    x = pd.DataFrame({"a": [*a, 1.5], "b": [*b, 1.5], "metal": ["steel"] * 25 + ["brass"]})
    quiet_fit(x, x.a * x.b + (x.metal == "brass"), "gp", cv=None).save(tmp_path / "model.locum", runs=False)
    model = locum.load(tmp_path / "model.locum")
    assert model.domain.baseline.blocks.tolist() == [0, 0, 1]
    points = [[1.9, 1.1, "steel"], [1.9, 1.1, "brass"]]
    np.testing.assert_allclose(model(points), [2.09, 3.09], atol=0.02)
    assert model.inside(points).tolist() == [True, False]
