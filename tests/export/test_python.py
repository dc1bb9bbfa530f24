"""The Python target."""

import runpy

import consumers
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from awkward_model import by_value, case, mixed_model


def test_the_awkward_model_agrees_with_the_library(tmp_path):
    case().check(consumers.in_bare_python({"mixed": by_value(case())}, tmp_path)["mixed"])


def test_python_takes_what_predict_takes(tmp_path):
    model, queries = mixed_model()
    model.export(tmp_path / "mixed.py")
    module = runpy.run_path(tmp_path / "mixed.py")
    predict, expected = module["predict"], model.predict(queries).to_numpy()
    assert (module["INPUTS"], module["OUTPUTS"]) == (model.input_names, list(model.outputs))
    for points in (
        queries.iloc[:, ::-1],
        queries.to_dict("list"),
        queries.to_numpy().tolist(),
        queries.astype({"double": int}),
    ):
        np.testing.assert_allclose(predict(points), expected, rtol=1e-6)
    for point in (queries.iloc[0], queries.iloc[0].to_dict(), queries.iloc[0].tolist()):
        np.testing.assert_allclose(predict(point), expected[:1], rtol=1e-6)
    assert predict(queries[:0]).shape == (0, 2)
    assert np.isnan(predict(queries.assign(double=pd.Series(["8", None] * 12)))).all()
    with pytest.raises(ValueError, match="no column 'a-b'"):
        predict(queries.rename(columns={"a-b": "other"}))


@pytest.fixture
def predict(model, tmp_path):
    model.export(tmp_path / "wing.py")
    return runpy.run_path(tmp_path / "wing.py")["predict"]


def test_whatever_has_names_is_matched_by_them(model, predict):
    reversed_columns = pd.DataFrame({"b": [1.1, 1.9], "a": [1.7, 1.2]})
    records = reversed_columns.to_records(index=False)
    for points in (records, pa.table(reversed_columns), reversed_columns.to_dict("records")):
        np.testing.assert_allclose(predict(points), model.predict(reversed_columns))
    np.testing.assert_allclose(predict(records[0]), model.predict(reversed_columns[:1]))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (pd.Series({"b": 1.1, "c": 1.7}), "no column 'a'"),
        (pa.table({"b": [1.1], "c": [1.7]}), "no column 'a'"),
        ({"a": pd.Series([1.1, 1.2]), "b": pd.Series([1.3, 1.4], [1, 0])}, "different indexes"),
        (np.array([[1.1 + 1e-20j, 1.7]]), "complex"),
    ],
)
def test_points_that_would_be_misread_are_refused(predict, points, message):
    with pytest.raises(ValueError, match=message):
        predict(points)


def test_a_masked_or_missing_value_gives_nan(predict):
    masked = np.ma.masked_equal([[1.5, 1.5], [-999, 1.5]], -999)
    nullable = {"a": pd.array([1.5, None], "Float64"), "b": 1.5}
    for points in (masked, nullable):
        assert np.isnan(predict(points)).ravel().tolist() == [False, True]
