"""The scikit-learn regressor."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import locum
from locum.adapters import Regressor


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


QUICK = Regressor(locum.PCE(degree=2), options={"cv": None})


@pytest.mark.parametrize(
    "recode",
    [
        lambda kind: kind.astype(pd.ArrowDtype(pa.string())),
        lambda kind: kind.astype("category"),
        lambda kind: kind == "q",
        lambda kind: kind.map({"p": 4, "q": 6}).astype("category"),
    ],
    ids=["arrow", "categorical", "boolean", "numbered"],
)
def test_a_category_may_be_held_in_any_type(table, recode):
    x, y = table[0].assign(kind=recode(table[0].kind)), table[1]
    np.testing.assert_allclose(clone(QUICK).fit(x, y).predict(x), y, atol=1e-9)


def test_the_outputs_keep_their_names(table):
    assert clone(QUICK).fit(*table).model_.outputs == ("bowl", "sum")


def test_rows_in_another_order_are_never_paired_by_position(table):
    x, y = table
    with pytest.warns(locum.LocumWarning, match="matched by their index"):
        predicted = clone(QUICK).fit(x, y[::-1]).predict(x)
    np.testing.assert_allclose(predicted, y, atol=1e-9)


def test_a_pipeline_may_renumber_the_rows(table):
    renumber = FunctionTransformer(lambda x: x.reset_index(drop=True))
    assert cross_val_score(make_pipeline(renumber, QUICK), *table, cv=3).min() > 0.999999
