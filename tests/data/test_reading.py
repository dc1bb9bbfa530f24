"""What `fit` and `predict` take, what they give back, and what they say of the rest."""

import numpy as np
import pandas as pd
import pytest
from samples import quiet_fit, smooth
from scipy import stats
from toy_techniques import Plane, slope, uniform

import locum

X = uniform(20, 2)
Y = slope(X)
FRAME = pd.DataFrame(X, columns=["span", "chord"], index=range(100, 120))


def steel_and_wood():
    x = FRAME.assign(material=["steel", "wood"] * 10)
    return x, pd.Series(Y + 5 * (x.material == "wood"), name="mass")


@pytest.mark.parametrize(
    "x",
    [X.tolist(), FRAME, FRAME.to_dict("list"), FRAME.to_records(index=False), FRAME.astype("Float64")],
    ids=["list", "frame", "mapping", "records", "nullable"],
)
def test_every_kind_of_table_gives_the_same_model(x):
    np.testing.assert_allclose(locum.fit(x, Y.tolist(), Plane()).predict(x), Y)


def test_results_take_the_shape_of_y():
    flat, column = locum.fit(X, Y, Plane()), locum.fit(X, Y[:, None], Plane())
    assert (flat.predict(X).shape, flat.gradient(X).shape, flat.std(X).shape) == ((20,), (20, 2), (20,))
    assert (column.predict(X).shape, column.gradient(X).shape) == ((20, 1), (20, 1, 2))
    assert (np.ndim(flat.errors.rrms), np.ndim(column.errors.rrms)) == (0, 1)
    assert column.inside(X).shape == column.margin(X).shape == (20,)


def test_a_flat_x_is_one_input_or_one_point():
    np.testing.assert_allclose(locum.fit(X[:, 0], 2 * X[:, 0], Plane()).predict([1, 2, 3]), [2, 4, 6])
    np.testing.assert_allclose(locum.fit(X, Y, Plane()).predict([1, 1]), [4])


@pytest.mark.parametrize("none", [X[:0], [], FRAME[:0]], ids=["array", "list", "frame"])
def test_no_points_give_no_results(none):
    model = locum.fit(FRAME, Y, Plane())
    for method in (model.predict, model.std, model.gradient, model.inside, lambda x: model.interval(x)[0]):
        assert len(method(none)) == 0


def test_named_columns_are_matched_by_name_and_keep_their_index():
    model = locum.fit(FRAME, pd.DataFrame({"lift": Y, "drag": -Y}, FRAME.index), Plane())
    shuffled = FRAME[["chord", "span"]].assign(note="spare")
    pd.testing.assert_frame_equal(model.predict(shuffled), pd.DataFrame({"lift": Y, "drag": -Y}, FRAME.index))
    np.testing.assert_allclose(model.gradient(shuffled)["drag", "chord"], -2)
    np.testing.assert_allclose(model.predict(shuffled.iloc[3]), [[Y[3], -Y[3]]])
    assert model.inside(shuffled).index.equals(FRAME.index)
    with pytest.raises(locum.LocumError, match="no column 'span'"):
        model.predict(FRAME.rename(columns={"span": "b"}))


@pytest.mark.parametrize("kind", [object, "category", "string"])
def test_text_columns_are_categories(kind):
    x, y = steel_and_wood()
    model = locum.fit(x.astype({"material": kind}), y, Plane())
    pd.testing.assert_series_equal(model.predict(x), y)
    np.testing.assert_allclose(model.predict([[0, 0, "wood"]]), [6])
    assert model.gradient(x).material.isna().all()
    assert model.decode(model.encode(x)).material.tolist() == x.material.tolist()
    with pytest.raises(locum.LocumError, match=r"'glass' in row 0.*steel, wood"):
        model.predict(x.assign(material="glass"))


def test_categories_that_look_alike_are_one():
    x, y = steel_and_wood()
    spellings = np.resize(["tôle fine", "tôle\xa0fine", "to\u0302le  fine"], len(x))
    x = x.assign(material=np.where(x.material == "steel", spellings, "wood"))
    model = locum.fit(x, y, Plane())
    assert len(model.inputs[2].categories) == 2
    pd.testing.assert_series_equal(model.predict(x), y)


def test_distributions_are_kept_in_a_list_or_by_name():
    listed = locum.fit(X, Y, Plane(), inputs=[(0, 1), stats.norm(0.5, 0.2)])
    named = locum.fit(FRAME, Y, Plane(), inputs={"chord": stats.norm(0.5, 0.2)})
    assert [each.marginal.family for each in listed.inputs] == ["uniform", "norm"]
    assert [each.marginal and each.marginal.family for each in named.inputs] == [None, "norm"]


def with_cell(value):
    x = FRAME.astype(object)
    x.iloc[7, 1] = value
    return x


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X.T}, "transposing"),
        ({"x": X[:0], "y": Y[:0]}, "nothing to fit"),
        ({"x": X[:, :, None]}, "one or two axes"),
        ({"x": [[1, 2], [3]], "y": [1, 2]}, "differ in length"),
        ({"x": X + 1j}, "not a real number"),
        ({"x": with_cell("n/a")}, "'chord' holds 'n/a' in row 7"),
        ({"x": with_cell(np.inf)}, r"'chord' is infinite.*row 7"),
        ({"x": with_cell(None)}, r"'chord' has no value in row 7.*boosted_trees"),
        ({"x": FRAME.assign(run=[f"r{i}" for i in range(20)])}, "'run' is text"),
        ({"x": FRAME.set_axis(["a", "a"], axis=1)}, "both named 'a'"),
        ({"x": FRAME, "y": pd.Series(Y, FRAME.index + 1)}, "index of y lacks 100"),
        ({"failed_value": "-1"}, "failed_value must be"),
        ({"x": None}, "rows"),
        ({"y": Y * np.nan}, "nothing to fit"),
        ({"y": Y * 1e200}, "make it NaN"),
        ({"y": ["good"] * 20}, "not a real number"),
        ({"inputs": [(0, 1)]}, "describes 1 input"),
        ({"inputs": [(0, 1), (0, 0.5)]}, "'x1' lies outside"),
        ({"weights": -Y}, "weights is negative"),
        ({"weights": Y[:5]}, "each of the 20 rows"),
        ({"weights": 0 * Y}, "weight of zero"),
        ({"gradients": X[:5]}, "gradients has shape"),
        ({"cv": 1}, "cv must be"),
        ({"cv": True}, "cv must be"),
        ({"cv": 2.5}, "cv must be"),
        ({"cv": [1] * 20}, "one group"),
        ({"cv": [1, 2]}, "2 group labels"),
        ({"effort": 6}, "effort must be"),
        ({"seed": -1}, "seed must be"),
        ({"time_limit": 0}, "time_limit must be"),
        ({"failed": "skip"}, "'drop', 'raise', 'predict'"),
        ({"output_mode": "shared"}, "'independent', 'joint', 'linear'"),
        ({"transform": "sqrt"}, "transform must be"),
        ({"transform": "log", "y": Y - 2}, "changes sign"),
        ({"executor": 4}, "executor must be"),
        ({"executor": 0}, "executor must be"),
        ({"technique": "kriging"}, "no technique 'kriging'"),
        ({"base": np.sin}, "base must be a model"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(locum.LocumError, match=message):
        locum.fit(**{"x": X, "y": Y, "technique": Plane()} | change)


def test_given_logs_are_undone_in_values_gradients_and_intervals():
    x = 1 + 9 * X
    model = locum.fit(x, -3 * x[:, 0] ** 2 / x[:, 1], Plane(), transform="log")
    np.testing.assert_allclose(model.predict([[2, 4]]), [-3])
    np.testing.assert_allclose(model.gradient([[2, 4]]), [[-3, 0.75]])
    assert model.details["outputs"]["y"]["logs"] == ["x0", "x1", "y"]
    rough = locum.fit(x, np.exp(2 * smooth(X)), Plane(), transform=["y"])
    assert (rough.interval(x, 0.999)[0] > 0).all()


def test_one_run_is_enough_for_the_techniques_that_need_no_more():
    for name in ("response_surface", "boosted_trees", "lookup"):
        model = quiet_fit([[1.0, 2.0]], [3.0], name)
        assert model.predict([[1.0, 2.0]]).tolist() == [3.0]
        assert model.errors is None
    with pytest.raises(locum.LocumError, match="two or more"):
        locum.fit([[1.0, 2.0]], [3.0])


def test_an_output_whose_variance_would_underflow_is_refused():
    with pytest.raises(locum.LocumError, match="never larger than 9e-170"):
        locum.fit(np.arange(10.0), 1e-170 * np.arange(10.0))


def test_an_output_left_among_the_inputs_is_refused():
    table = pd.DataFrame({"alpha": np.arange(9.0), "cl": np.arange(9.0) ** 2})
    with pytest.raises(locum.LocumError, match="'cl' is also a column of x"):
        locum.fit(table, table["cl"])


def test_one_word_among_a_few_numeric_levels_is_no_category():
    table = pd.DataFrame({"a": np.arange(12.0), "gap": [1.5, 2.5] * 5 + [1.5, "oops"]})
    with pytest.raises(locum.LocumError, match="'oops' in row 11"):
        locum.fit(table, np.arange(12.0))


def test_a_list_of_records_is_matched_by_name():
    records = [{"a": a, "b": b} for a in range(3) for b in range(3)]
    model = locum.fit(records, [row["a"] + 10 * row["b"] for row in records], "pce", cv=None)
    np.testing.assert_allclose(model([{"b": 1.5, "a": 0.5}]), [15.5])


def test_a_name_without_its_unit_gets_the_whole_name_as_a_hint():
    model = locum.fit(np.arange(6.0), {"Fuel Flow (lb/h, output)": np.arange(6.0)}, "pce")
    with pytest.raises(locum.LocumError, match="Did you mean 'Fuel Flow"):
        model.errors["fuel flow"]
