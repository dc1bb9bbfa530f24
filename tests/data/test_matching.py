"""Whatever has names or an index is matched by them."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import quiet_fit
from toy_techniques import Plane, uniform

import locum

X = pd.DataFrame(uniform(20, 2), columns=["span", "chord"], index=[f"run {k}" for k in range(20)])
Y = pd.DataFrame({"lift": X.span + 2 * X.chord, "drag": 3 - X.span})
MODEL = locum.fit(X, Y, Plane())
SLOPES = pd.DataFrame({"span": X.chord, "chord": X.span})


def backwards(table):
    return table.iloc[::-1]


def test_rows_are_matched_by_their_index_in_every_argument():
    weights, labels = 1 + X.span, (10 * X.chord).round()
    given = {"weights": weights, "noise_variance": Y / 100, "cv": labels}
    straight = locum.fit(X, Y, Plane(), **given)
    with pytest.warns(locum.LocumWarning, match="matched by their index"):
        turned = locum.fit(X, backwards(Y), Plane(), **{name: backwards(each) for name, each in given.items()})
    for name in ("y", "weights", "noise_variance"):
        np.testing.assert_array_equal(getattr(turned.runs, name), getattr(straight.runs, name))
    assert turned.runs.groups.tolist() == straight.runs.groups.tolist()


def test_the_columns_of_a_mapping_are_matched_by_their_index():
    model = quiet_fit({"span": X.span, "chord": backwards(X.chord)}, {"lift": backwards(Y.lift)}, Plane())
    np.testing.assert_allclose(model([[1, 1]]), [[3]])


@pytest.mark.filterwarnings("ignore::locum.LocumWarning")
def test_test_sets_and_updates_are_matched_by_index_and_name():
    turned = backwards(Y)[["drag", "lift"]]
    assert MODEL.validate(X, turned).max.max() < 1e-12
    assert MODEL.update(X + 1, backwards(MODEL(X + 1))[["drag", "lift"]]).errors.max.max() < 1e-12


@pytest.mark.parametrize("use", [lambda x, y: locum.fit(x, y, Plane()), MODEL.validate, MODEL.update])
def test_tables_that_hold_different_rows_are_refused(use):
    with pytest.raises(locum.LocumError, match="index of y lacks run 9"):
        use(X.drop("run 3"), Y.drop("run 9"))


@pytest.mark.parametrize("index", [X.index, pd.MultiIndex.from_product([range(4), range(5)]), [*range(10)] * 2])
def test_an_index_that_only_counts_rows_pairs_them_by_position(index):
    assert locum.fit(X.set_axis(index), pd.Series(Y.lift.to_numpy()), Plane()).errors.max < 1e-12


def test_two_halves_of_a_table_are_not_paired():
    x, y = X.reset_index(drop=True), Y.reset_index(drop=True)
    with pytest.raises(locum.LocumError, match="different rows"):
        locum.fit(x[10:], y[:10], Plane())


@pytest.mark.parametrize(
    "noise",
    [
        {"drag": 2.0, "lift": 1.0},
        pd.Series({"drag": 2.0, "lift": 1.0}),
        {"drag": np.full(20, 2.0), "lift": np.ones(20)},
        pd.DataFrame({"drag_variance": 2.0, "var(lift)": 1.0}, X.index),
    ],
)
def test_noise_is_matched_by_the_names_of_the_outputs(noise):
    assert locum.fit(X, Y, Plane(), noise_variance=noise, cv=None).runs.noise_variance[0].tolist() == [1, 2]


@pytest.mark.parametrize("noise", [{"drag": 1.0}, {"drag": 1.0, "lfit": 2.0}, pd.Series({"a": 1.0, "b": 2.0})])
def test_noise_under_other_names_is_refused(noise):
    with pytest.raises(locum.LocumError, match="named after 'lift'"):
        locum.fit(X, Y, Plane(), noise_variance=noise)


@pytest.mark.parametrize(
    "gradients",
    [
        backwards(SLOPES[["chord", "span"]]),
        SLOPES[["chord", "span"]].assign(note=1.0),
        {"darea/dchord": X.span, "darea/dspan": X.chord},
    ],
)
def test_gradients_are_matched_by_the_names_of_the_inputs(gradients):
    model = quiet_fit(X, (X.span * X.chord).rename("area"), locum.PCE(degree=2), gradients=gradients, cv=None)
    np.testing.assert_array_equal(model.runs.gradients[:, 0], SLOPES)


def test_a_models_own_gradients_are_matched_in_any_order():
    gradients = MODEL.gradient(X)
    model = locum.fit(X, Y, locum.PCE(degree=1), gradients=gradients[gradients.columns[::-1]], cv=None)
    np.testing.assert_allclose(model.runs.gradients[0], [[1, 2], [-1, 0]], atol=1e-12)


Point = namedtuple("Point", ["chord", "span"])


@pytest.mark.parametrize("query", [Point(1, 0), [Point(1, 0)], pa.table({"chord": [1], "span": [0]})])
def test_other_kinds_of_named_points_are_matched_by_name(query):
    np.testing.assert_allclose(MODEL(query), [[2, 3]])


def test_a_series_is_matched_by_its_name_or_its_labels():
    model = locum.fit(X.span, Y.drag, Plane())
    assert model(X.iloc[4]) == pytest.approx([Y.drag.iloc[4]])
    with pytest.raises(locum.LocumError, match="no column 'span'"):
        model(X.chord)
    with pytest.raises(locum.LocumError, match="no column 'drag'"):
        model.validate(X.span, Y.lift)
    assert model.validate(X.span, 3 - X.span).max < 1e-12  # pandas calls this one "span"


def test_options_given_as_a_series_are_matched_by_name():
    model = quiet_fit(X, Y, Plane(), bounds=pd.Series({"drag": (0, 9), "lift": (-1, 8)}))
    assert model([[100, 100]]).tolist() == [[8, 0]]
    smoothed = MODEL.smooth(pd.Series({"chord": 0.5, "span": 0.0}))
    assert smoothed.details["outputs"]["lift"]["smoothing"] == {"span": 0, "chord": 0.5}


def test_a_domain_completes_a_frame_by_name():
    domain = quiet_fit(X.assign(twice=2 * X.span), Y, Plane()).domain
    assert domain.completed(pd.DataFrame({"twice": [0.0], "chord": [5.0], "span": [1.0]})).tolist() == [[1, 5, 2]]
