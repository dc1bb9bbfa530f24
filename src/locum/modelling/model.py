"""A fitted model: what users hold."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.forms import Form, Record
from locum.forms.base import NO_TANGENTS
from locum.modelling import storage
from locum.modelling.columns import Table, is_pandas
from locum.modelling.error_bars import ErrorBars
from locum.modelling.intake import check_aligned, read_amounts
from locum.modelling.metrics import METRICS, Errors, measure
from locum.modelling.recipe import Recipe
from locum.modelling.summary import notebook_html
from locum.numerics.arrays import Matrix
from locum.training import Input, Runs


@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    """An immutable stand-in for a simulator, made by `locum.fit` or `locum.load`.

    Query points are rows. Named columns are matched by name, and others by position. A DataFrame in gives a
    pandas object out, with its index. A point that holds NaN gives NaN.

    Attributes:
        inputs: Each input's name, range, categories and distribution.
        outputs: The outputs' names.
        form: The function, of encoded points (see `encode`).
        details: What was chosen and why, what was done to the data, and training errors, by output.
        runs: The training runs, unless the model was saved without them.
        held_out: Each run's prediction by the validation fold that did not see it.
    """

    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    form: Form
    error_bars: ErrorBars
    recipe: Recipe
    details: dict[str, Any]
    error_table: Matrix | None = None
    runs: Runs | None = None
    held_out: Matrix | None = None

    def check(self) -> None:
        d, m = len(self.inputs), len(self.outputs)
        sizes = {(form.n_in, form.n_out) for form in (self.form, self.error_bars.variance)}
        self.require(sizes == {(d, m)} and (m == 1 or not self.flat), "its forms do not fit its columns")
        self.require(
            self.error_table is None or self.error_table.shape == (m, len(METRICS)), "errors are missing"
        )
        self.require(
            self.runs is None or self.runs.y.shape[1:] + self.runs.x.shape[1:] == (m, d), "runs differ"
        )
        if self.held_out is not None:
            self.require(
                self.runs is not None and self.held_out.shape == self.runs.y.shape, "held-out rows differ"
            )

    @cached_property
    def flat(self) -> bool:
        """Whether y was 1-D, so that results are."""
        return self.recipe.flat

    @cached_property
    def input_names(self) -> list[str]:
        return [each.name for each in self.inputs]

    @cached_property
    def errors(self) -> Errors | None:
        """The cross-validated errors; None after `cv=None`."""
        return None if self.error_table is None else Errors.of(self.error_table, self.outputs, self.flat)

    def predict(self, x: Any) -> Any:
        """The outputs at each row of `x`: (n,) for a 1-D y, else (n, outputs)."""
        if type(x) is np.ndarray and x.shape == self._one_point and x.dtype == np.float64 and x.flags.carray:
            if abs(sum(x[0].tolist())) < np.inf:  # optimisers call this in a loop, so it takes no detours
                y = self.form.push(x, NO_TANGENTS)[0]
                return y[0] if self.flat else y
        return self._labelled(self._evaluate(self.form, self.encode(x)), x)

    __call__ = predict

    def gradient(self, x: Any) -> Any:
        """Derivatives by each input: (n, inputs) for a 1-D y, else (n, outputs, inputs). NaN by a category."""
        return self._gradient(self.form, x)

    def std(self, x: Any, *, noise: bool = False) -> Any:
        """The expected size of the model's own error; with `noise`, that of a new observation from it."""
        return self._labelled(self._evaluate(self.error_bars.std_form(noise), self.encode(x)), x)

    def std_gradient(self, x: Any, *, noise: bool = False) -> Any:
        """The derivatives of `std`, laid out like `gradient`."""
        return self._gradient(self.error_bars.std_form(noise), x)

    def interval(self, x: Any, level: float = 0.95, *, noise: bool = False) -> tuple[Any, Any]:
        """(low, high), between which the true value lies with probability `level`; with `noise`, a new
        observation does."""
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise LocumError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        _, low, high = self._interval(self.encode(x), level, noise)
        return self._labelled(low, x), self._labelled(high, x)

    def validate(self, x: Any, y: Any, *, weights: Any = None) -> Errors:
        """The errors on a test set. Rows where an output is NaN or infinite do not count for that output."""
        check_aligned(x, y, weights)
        points, table = self.encode(x), Table.of(y, "y")
        true = table.matrix(
            self.outputs, table.positions(self.outputs, self.recipe.named_outputs and not table.flat)
        )
        if len(true) != len(points) or not len(true):
            raise LocumError(
                f"A test set needs as many outputs as points: x has {len(points)} and y {len(true)}."
            )
        if (unusable := self._unusable(points)) is not None:
            raise LocumError(
                f"The test inputs are NaN or infinite in row(s) {listing(np.flatnonzero(unusable))}."
            )
        shares = read_amounts(weights, "weights", (len(true),))
        if shares is not None and not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
            raise LocumError("weights must be finite, none negative and not all zero.")
        predicted, low, high = self._interval(points, 0.95, noise=True)
        covered = (low <= true) & (true <= high)
        rows = []
        for o in range(len(self.outputs)):
            used = np.isfinite(true[:, o]) & (True if shares is None else shares > 0)
            columns = [array[used, o : o + 1] for array in (true, predicted, covered)]
            rows.append(measure(columns[0], columns[1], None if shares is None else shares[used], columns[2]))
        return Errors.of(np.vstack(rows), self.outputs, self.flat)

    def save(self, path: str | os.PathLike[str], *, runs: bool = True) -> None:
        """Write the model file. `runs=False` leaves out the training table, which refits and plots need."""
        storage.write(self if runs else replace(self, runs=None, held_out=None), path)

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the model for use without locum. The suffix picks the target; see `locum.export.export`."""
        from locum.export import export

        export(self, path, **options)

    def encode(self, x: Any) -> Matrix:
        """Query points as the forms take them: floats in the inputs' order, a category as its position."""
        d = len(self.inputs)
        if d > 1 and is_pandas(x, "Series"):  # one row of a DataFrame
            x = x.to_dict() if self.recipe.named_inputs and x.index.dtype.kind != "i" else x.to_numpy()
        table = Table.of(x, "x")
        if table.flat and d > 1 and table.rows == d:
            table = Table.of(np.asarray(table.columns), "x")
        by_name = self.recipe.named_inputs and not table.flat
        return table.encoded(self.inputs, table.positions(self.input_names, by_name))

    def decode(self, points: Matrix) -> Any:
        """Encoded points as a DataFrame with the inputs' names and categories."""
        import pandas as pd

        columns = {
            each.name: np.array(each.categories, object)[column.astype(int)] if each.categories else column
            for each, column in zip(self.inputs, points.T, strict=True)
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        rrms = (
            "not validated"
            if self.errors is None
            else f"rrms {listing(f'{e:.3g}' for e in np.ravel(self.errors.rrms))}"
        )
        return f"<locum.Model {self.recipe.method.name}: {listing(self.input_names)} -> {listing(self.outputs)}; {rrms}>"

    def _repr_html_(self) -> str:
        return notebook_html(self)

    @cached_property
    def _one_point(self) -> tuple[int, int] | None:
        return None if any(each.categories for each in self.inputs) else (1, len(self.inputs))

    def _unusable(self, points: Matrix) -> np.ndarray | None:
        """The rows with an infinity, or with NaN where training had none; None if there are no such rows."""
        with np.errstate(all="ignore"):
            if np.isfinite(points.sum()):
                return None
        allowed = np.isnan(points) & [each.gaps for each in self.inputs]
        unusable = ~(np.isfinite(points) | allowed).all(axis=1)
        return unusable if unusable.any() else None

    def _evaluate(self, function: Any, points: Matrix) -> np.ndarray:
        unusable = self._unusable(points)
        with np.errstate(all="ignore"):
            if unusable is None:
                return function(points)
            values = function(np.where(unusable[:, None], [each.low for each in self.inputs], points))
        values[unusable] = np.nan
        return values

    def _interval(self, points: Matrix, level: float, noise: bool) -> tuple[Matrix, Matrix, Matrix]:
        predicted = self._evaluate(self.form, points)
        std = self._evaluate(self.error_bars.std_form(noise), points)
        return predicted, *self.error_bars.interval(predicted, std, level)

    def _gradient(self, form: Form, x: Any) -> Any:
        if not self.form.differentiable:
            raise LocumError(
                f"This {self.recipe.method.name} model is made of steps, so it has no gradient. Use a smooth "
                "technique such as gp, sparse_pce or network, or locum.Auto(differentiable=True)."
            )
        slopes = self._evaluate(lambda points: form.jacobian(points)[1], self.encode(x))
        if self._one_point is None:
            slopes[:, :, [bool(each.categories) for each in self.inputs]] = np.nan
        if not is_pandas(x, "DataFrame"):
            return slopes[:, 0] if self.flat else slopes
        import pandas as pd

        labels = pd.MultiIndex.from_product([self.outputs, self.input_names], names=["output", "input"])
        return pd.DataFrame(
            slopes.reshape(len(x), len(labels)), x.index, self.input_names if self.flat else labels
        )

    def _labelled(self, values: Matrix, x: Any) -> Any:
        if not (is_pandas(x, "DataFrame") or (is_pandas(x, "Series") and len(self.inputs) == 1)):
            return values[:, 0] if self.flat else values
        import pandas as pd

        if self.flat:
            return pd.Series(values[:, 0], x.index, name=self.outputs[0], copy=False)
        return pd.DataFrame(values, x.index, list(self.outputs), copy=False)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Everything in it is checked, and nothing in it is run."""
    return storage.read(path, Model)
