"""locum as a scikit-learn regressor, for pipelines, searches and comparisons."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from locum.data.columns import is_pandas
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
        """`weights` say how far each run is trusted. They are not scikit-learn's `sample_weight`, which
        stands for repeats of a row: to locum, a run that is repeated exactly is still one run."""
        checks = {"multi_output": True, "y_numeric": True, "ensure_min_samples": 2}
        numbers, y = validate_data(self, X, y, dtype=_kind(X), **checks)
        settings = {"effort": self.effort, "seed": self.seed, **(self.options or {})}
        points = X if is_pandas(X, "DataFrame") else numbers
        self.model_ = fit(points, y, self.technique, weights=weights, **settings)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions; with `return_std`, as a Gaussian process gives them, their error bars too."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=_kind(X), reset=False)
        predicted = self.model_.predict(points)
        return (predicted, self.model_.std(points)) if return_std else predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _kind(x: Any) -> Any:
    """What scikit-learn should convert `x` to: floats, unless it is a table with text."""
    return object if is_pandas(x, "DataFrame") and any(kind.kind == "O" for kind in x.dtypes) else np.float64
