"""locum as a scikit-learn regressor, for pipelines, searches and comparisons."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from locum.inputs.names import is_pandas
from locum.model import fit
from locum.training import Technique
from locum.training.job import DEFAULT_EFFORT


class Regressor(RegressorMixin, BaseEstimator):
    """`locum.fit` behind scikit-learn's interface. After `fit`, `model_` is the `locum.Model`.

    `options` holds any further arguments of `locum.fit`, such as `{"cv": None}` inside a search that
    validates for itself. A DataFrame's text columns are categories.
    """

    def __init__(
        self,
        technique: str | Technique = "auto",
        *,
        effort: int = DEFAULT_EFFORT,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.technique = technique
        self.effort = effort
        self.seed = seed
        self.options = options

    def fit(self, X: Any, y: Any, weights: Any = None) -> Regressor:
        """Fit the model. `weights` say how far each run is trusted.

        They differ from scikit-learn's `sample_weight`, which stands for repeats of a row: locum counts a run
        that is repeated exactly as one run.
        """
        checks = {"multi_output": True, "y_numeric": True, "ensure_min_samples": 2}
        x_array, y_array = validate_data(self, X, y, **_conversion(X), **checks)
        x = X if is_pandas(X, "DataFrame") else x_array
        y = y if is_pandas(y, "DataFrame") or is_pandas(y, "Series") else y_array
        settings = {"effort": self.effort, "seed": self.seed, **(self.options or {})}
        self.model_ = fit(_with_index_of(y, x), y, self.technique, weights=weights, **settings)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions and, with `return_std`, their error bars."""
        check_is_fitted(self)
        x_array = validate_data(self, X, reset=False, **_conversion(X))
        x = X.set_axis(self.model_.input_names, axis=1) if is_pandas(X, "DataFrame") else x_array
        predicted = np.array(self.model_.predict(x))
        return (predicted, np.array(self.model_.std(x))) if return_std else predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _conversion(x: Any) -> dict[str, Any]:
    """How scikit-learn should check `x`. A DataFrame's columns are left to locum, which knows categories and gaps."""
    return {"dtype": object, "ensure_all_finite": False} if is_pandas(x, "DataFrame") else {"dtype": np.float64}


def _with_index_of(y: Any, x: Any) -> Any:
    """A step of a pipeline often renumbers the rows of x from 0. They are then still those of y, in its order."""
    if is_pandas(x, "DataFrame") and not isinstance(y, np.ndarray):
        renumbered = np.array_equal(x.index, np.arange(len(x)))
        if renumbered and not x.index.isin(y.index).all():
            return x.set_axis(y.index)
    return x
