import numpy as np
import pytest
from samples import quiet_fit, smooth
from toy_techniques import Plane, slope, uniform

import locum

X, FRESH = uniform(50, 2), uniform(200, 2, 1)


def field(x):
    t = np.linspace(0, 1, 300)
    return 10 + np.sin(2 * x[:, :1] + 3 * t * x[:, 1:]) * 10.0 ** (-3 * t)


def parts(x):
    return np.column_stack([1e3 * smooth(x), abs(x[:, 0] - 0.3), np.exp(x[:, 1]), 1e3 * smooth(x) + np.exp(x[:, 1])])


@pytest.mark.parametrize("name", ["gp", "sparse_pce", "response_surface", "piecewise_linear"])
def test_a_field_is_fitted_through_few_components_about_as_well_as_one_output(name):
    model = quiet_fit(X, field(X), name, output_mode="joint", cv=None, effort=1)
    alone = quiet_fit(X, field(X)[:, 200], name, cv=None, effort=1)
    assert model.details["outputs"]["y0"]["components"] < 15
    errors = model.validate(FRESH, field(FRESH))
    assert errors.rrms[200] < 3 * alone.validate(FRESH, field(FRESH)[:, 200]).rrms + 1e-3
    assert model.std(FRESH).shape == (200, 300)


def test_components_lose_nothing_of_a_linear_fit_and_its_validation():
    y = np.column_stack([np.exp(parts(X)[:, 1:3]), np.full(50, 0.1), np.exp(X @ uniform(2, 12))])
    apart, joint = (quiet_fit(X, y, Plane(), output_mode=mode) for mode in ("independent", "joint"))
    np.testing.assert_allclose(joint.predict(FRESH), apart.predict(FRESH), rtol=1e-2)
    np.testing.assert_allclose(joint.errors.rrms, apart.errors.rrms, rtol=0.05)
    np.testing.assert_allclose(joint.predict(FRESH)[:, 2], 0.1)
    logged = quiet_fit(X, y[:, 3:], Plane(), output_mode="joint", transform="log_outputs")
    np.testing.assert_allclose(logged.predict(FRESH), np.exp(FRESH @ uniform(2, 12)))


def test_a_joint_fit_can_be_exact():
    y = field(X) + np.random.default_rng(0).normal(0, 1e-3, (50, 300))
    model = quiet_fit(X, y, "piecewise_linear", output_mode="joint", exact=True, cv=None)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-10)


def test_outputs_that_failed_in_other_runs_keep_their_rows_and_places():
    y = np.outer(slope(X), [1, 2, 3, 4])
    y[:5, 1] = np.nan
    model = quiet_fit(X, y, Plane(), output_mode="joint")
    np.testing.assert_allclose(model.predict(FRESH), np.outer(slope(FRESH), [1, 2, 3, 4]))
    assert [entry["distinct_rows"] for entry in model.details["outputs"].values()] == [50, 45, 50, 50]
    np.testing.assert_array_equal(np.isnan(model.held_out), np.isnan(y))


@pytest.mark.parametrize("name", ["gp", "sparse_pce", "piecewise_linear"])
def test_linear_relations_hold_far_from_the_data(name):
    model = quiet_fit(X, parts(X), name, output_mode="linear", cv=None, effort=1)
    free = quiet_fit(X, parts(X), name, transform=None, cv=None, effort=1)
    for y in (each.predict(3 * FRESH - 1) for each in (model, model.smooth(0.3))):
        np.testing.assert_allclose(y[:, 0] + y[:, 2], y[:, 3], atol=1e-12 * abs(y).max())
    ours, theirs = (each.validate(FRESH, parts(FRESH)).rrms for each in (model, free))
    assert (ours < 1.5 * theirs + 1e-4).all()
    assert model.details["outputs"]["y3"]["linear_relations"] == 1


def test_linear_mode_says_when_it_has_nothing_to_keep_or_cannot_keep_it():
    with pytest.warns(locum.LocumWarning, match="no linear relation"):
        locum.fit(X, parts(X)[:, :3], Plane(), output_mode="linear")
    with pytest.warns(locum.LocumWarning, match="relation gives way"):
        locum.fit(X, parts(X), Plane(), output_mode="linear", bounds={"y3": (0, None)})
    with pytest.raises(locum.LocumError, match="cannot keep its linear relation"):
        locum.fit(X, parts(X), Plane(), output_mode="linear", monotone={"y2": {1: 1}})


def test_joint_mode_gives_way_to_separate_fits_that_are_better():
    def unlike(x):
        return np.column_stack([np.sin(12 * x[:, 0]), np.exp(x[:, 1])])

    with pytest.warns(locum.LocumWarning, match="each has its own"):
        model = locum.fit(X, unlike(X), "gp", output_mode="joint", effort=1, cv=None)
    apart = locum.fit(X, unlike(X), "gp", effort=1, cv=None)
    np.testing.assert_allclose(model(FRESH), apart(FRESH))
