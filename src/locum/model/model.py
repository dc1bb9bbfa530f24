"""A fitted model: what users hold."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from locum.data import queries
from locum.data.row_data import RowData
from locum.domain.domain import Domain
from locum.domain.failures import Failures
from locum.errors import LocumError, listing
from locum.forms import Form, Record, register
from locum.forms.base import NO_TANGENTS
from locum.inputs import Input
from locum.model.progress import Progress
from locum.model.recipe import Recipe
from locum.model.summary import notebook_html
from locum.numerics.arrays import Cube, Matrix
from locum.training import Job, Runs
from locum.validation.error_bars import ErrorBars
from locum.validation.metrics import FIELDS, Errors, measure_finished


@register("Model")  # programs look for this spelling in the file
@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    """An immutable stand-in for a simulator, made by `locum.fit` or `locum.load`.

    Query points are rows. Named columns are matched by name, and others by position. A DataFrame in gives a
    pandas object out, with its index. A point that holds NaN gives NaN.

    Attributes:
        inputs: Each input's name, range, categories and distribution.
        outputs: The outputs' names.
        form: The function, of encoded points (see `encode`). It has a value even where runs fail.
        details: What was chosen and why, what was done to the data, and training errors, by output.
        runs: The training runs, unless the model was saved without them.
        held_out: Each run's prediction by the validation fold that did not see it.
        failures: Where runs fail, after `failed="predict"`.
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
    failures: Failures | None = None
    saved_domain: Domain | None = None

    def check(self) -> None:
        d, m = len(self.inputs), len(self.outputs)
        sizes = {(form.n_in, form.n_out) for form in (self.form, self.error_bars.variance)}
        self.require(sizes == {(d, m)} and (m == 1 or not self.flat), "its forms do not fit its columns")
        runs, recipe, failures = self.runs, self.recipe, self.failures
        shapes = (
            (self.error_table, (m, len(FIELDS))),
            (self.held_out, (len(runs.x), m) if runs is not None else None),
            (recipe.monotone, (m, d)),
            (recipe.smoothing, (m, d)),
            (recipe.bounds.low if recipe.bounds else None, (m,)),
            (failures.which if failures else None, (m,)),
        )
        self.require(all(a is None or a.shape == shape for a, shape in shapes), "an array has the wrong shape")
        self.require(runs is None or (runs.y.shape[1], runs.x.shape[1]) == (m, d), "its runs do not fit")
        for j, each in enumerate(self.inputs if runs else ()):
            known = not each.categories or (runs and np.isin(runs.x[:, j], range(len(each.categories))).all())
            self.require(known, f"a run has an unknown category of {each.name!r}")
        regions = [each.form.n_in for each in (failures, self.saved_domain) if each]
        self.require(set(regions) <= {d} and (runs or self.saved_domain), "its domain does not fit")
        self.require(recipe.base is None or isinstance(recipe.base, Model), "its base is not a model")
        entries = self.details.get("outputs")
        described = isinstance(entries, dict) and all(_is_entry(entries.get(name)) for name in self.outputs)
        counted = isinstance(self.details.get("rows"), int) and isinstance(self.details.get("notices"), list)
        self.require(described and counted, "its details are missing")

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

    @cached_property
    def domain(self) -> Domain:
        """The region that the runs fill, with their fixed and collinear inputs. It is found on first use."""
        if self.saved_domain:
            return replace(self.saved_domain, inputs=self.inputs)
        return Domain.of(self.training_runs("Its domain"))

    @property
    def run_count(self) -> int:
        """How many runs the model was given, even if it was saved without them."""
        return self.details["rows"]

    @property
    def notices(self) -> list[str]:
        """What was done to the data, and what the runs cannot show. Each was also issued as a warning."""
        return self.details["notices"]

    def predict(self, x: Any) -> Any:
        """The outputs at each row of `x`: (n,) for a 1-D y, else (n, outputs)."""
        plain = type(x) is np.ndarray and x.shape == self._one_point and x.dtype == np.float64
        if plain and x.flags.carray and abs(sum(x[0].tolist())) < np.inf:  # one finite point, as optimisers pass it
            y = self._prediction.push(x, NO_TANGENTS)[0]
            return y[0] if self.flat else y
        return self._values(self._prediction, x, self.outputs, self.flat)

    __call__ = predict

    def gradient(self, x: Any) -> Any:
        """Derivatives: (n, inputs) for a 1-D y, else (n, outputs, inputs). NaN by a category."""
        return self._gradients(self._differentiable(self._prediction), x, self.outputs, self.flat)

    def std(self, x: Any, *, noise: bool = False) -> Any:
        """The expected size of the model's own error; with `noise`, that of a new observation from it."""
        return self._values(self.masked(self.error_bars.std_form(noise)), x, self.outputs, self.flat)

    def std_gradient(self, x: Any, *, noise: bool = False) -> Any:
        """The derivatives of `std`, laid out like `gradient`."""
        form = self._differentiable(self.masked(self.error_bars.std_form(noise)))
        return self._gradients(form, x, self.outputs, self.flat)

    def interval(self, x: Any, level: float = 0.95, *, noise: bool = False) -> tuple[Any, Any]:
        """(low, high), between which the true value lies with probability `level`; with `noise`, a new
        observation does."""
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise LocumError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        ends = self._interval(self._prediction, self.encode(x), level, noise)
        low, high = (queries.labelled(ends[:, k], x, self.inputs, self.outputs, self.flat) for k in (0, 1))
        return low, high

    def inside(self, x: Any) -> Any:
        """Whether each point lies in the region that the runs fill: (n,). Outside, the errors do not hold."""
        inside = queries.evaluated(lambda some: self.domain.form(some) > 0, self.encode(x), self.inputs, 1)
        return queries.labelled(inside, x, self.inputs, ["inside"], True)

    def margin(self, x: Any) -> Any:
        """The smooth distance to that region's edge, in shares of the inputs' ranges; positive inside."""
        return self._values(self.domain.form, x, ["margin"], True)

    def margin_gradient(self, x: Any) -> Any:
        """The derivatives of `margin`: (n, inputs)."""
        return self._gradients(self.domain.form, x, ["margin"], True)

    def failure_probability(self, x: Any) -> Any:
        """The probability that a run at each point fails in any output: (n,)."""
        if self.failures is None:
            raise LocumError("This model has not learned where runs fail. Fit it with failed='predict'.")
        return self._values(self.failures.form, x, ["failure_probability"], True)

    def validate(self, x: Any, y: Any, *, weights: Any = None) -> Errors:
        """The errors on a test set. Rows where an output is NaN or infinite do not count for that output."""
        test = self.test_runs(x, y, weights)
        predicted = queries.evaluated(self.form, test.x, self.inputs, len(self.outputs))
        ends = self._interval(self.form, test.x, 0.95, noise=True)
        covered = (ends[:, 0] <= test.y) & (test.y <= ends[:, 1])
        return Errors.of(measure_finished(test, predicted, covered), self.outputs, self.flat)

    def update(
        self,
        x: Any,
        y: Any,
        *,
        weights: Any = None,
        noise_variance: Any = None,
        gradients: Any = None,
        cv: Any = None,
        failed_value: Any = "auto",
        executor: Any = None,
        progress: Progress = False,
    ) -> Model:
        """A model of the earlier runs and these, fitted from a warm start and validated again.

        The options describe the new rows, as in `locum.fit`; `cv` has their group labels. The model's own
        `failed_value` holds unless another is given.
        """
        from locum.model.updating import updated

        return updated(
            self, x, y, RowData(weights, noise_variance, gradients, cv), failed_value, Job(executor=executor), progress
        )

    def smooth(
        self,
        level: Any = None,
        *,
        tolerance: float | None = None,
        test: tuple[Any, Any] | None = None,
        executor: Any = None,
        progress: Progress = False,
    ) -> Model:
        """A smoother model, validated again on the real outputs. An exact fit is given up.

        Args:
            level: From 0 (unchanged) to 1 (nearly linear): one for all inputs, or a list or mapping by input.
            tolerance: Asks for the smoothest model whose RRMS, on the runs and cross-validated, is within it.
                A `level` then says how the inputs share the smoothing, and how far it may go.
            test: `(x, y)`, on which the tolerance must hold too.
        """
        from locum.model.smoothing import smoothed

        return smoothed(self, level, tolerance, test, executor, progress)

    def save(self, path: str | os.PathLike[str], *, runs: bool = True) -> None:
        """Write the model file. `runs=False` leaves out the training table, which refits and plots need."""
        from locum import storage

        model = replace(self, saved_domain=self.domain)
        if not runs:
            recipe = replace(self.recipe, states=(), base=None, groups=())
            model = replace(model, runs=None, held_out=None, recipe=recipe)
        storage.write(model, path)

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the model for use without locum. The suffix picks the target; see `locum.export.export`."""
        from locum.export import export

        export(self, path, **options)

    def encode(self, x: Any) -> Matrix:
        """Query points as the forms take them: floats in the inputs' order, a category as its position."""
        return queries.encoded(x, self.inputs, self.recipe.named_inputs)

    def test_runs(self, x: Any, y: Any, weights: Any = None) -> Runs:
        """A test set with its rows and columns matched, its points encoded, and NaN for its failed outputs."""
        recipe = self.recipe
        return recipe.columns(self).test_set(x, y, weights, recipe.options.failed_value, recipe.failure_markers)

    def decode(self, points: Matrix) -> Any:
        """Encoded points as a DataFrame with the inputs' names and categories."""
        return queries.decoded(points, self.inputs)

    def masked(self, form: Form) -> Form:
        """A form of the outputs, such as `self.form`, made NaN where runs are predicted to fail."""
        return self.failures.masked(form) if self.failures else form

    def training_runs(self, user: str) -> Runs:
        """`runs`, or an error that says who needs them."""
        if self.runs is None:
            raise LocumError(f"{user} needs the training runs, and this model was saved with runs=False.")
        return self.runs

    def __repr__(self) -> str:
        errors = "not validated"
        if self.errors is not None:
            errors = f"expected rrms {listing(f'{e:.3g}' for e in np.ravel(self.errors.expected))}"
        columns = f"{listing(self.input_names)} -> {listing(self.outputs)}"
        return f"<locum.Model {self.recipe.method.name}: {columns}; {errors}>"

    def _repr_html_(self) -> str:
        return notebook_html(self)

    @cached_property
    def _prediction(self) -> Form:
        return self.masked(self.form)

    @cached_property
    def _one_point(self) -> tuple[int, int] | None:
        return None if any(each.categories for each in self.inputs) else (1, len(self.inputs))

    def _differentiable(self, form: Form) -> Form:
        if not self.form.differentiable:
            raise LocumError(
                f"This {self.recipe.method.name} model is made of steps, so it has no gradient. Use a smooth "
                "technique such as gp, sparse_pce or network, or locum.Auto(differentiable=True)."
            )
        return form

    def _values(self, form: Form, x: Any, names: Sequence[str], flat: bool) -> Any:
        values = queries.evaluated(form, self.encode(x), self.inputs, len(names))
        return queries.labelled(values, x, self.inputs, names, flat)

    def _gradients(self, form: Form, x: Any, names: Sequence[str], flat: bool) -> Any:
        width = len(names) * len(self.inputs)
        slopes = queries.evaluated(lambda points: form.jacobian(points)[1], self.encode(x), self.inputs, width)
        return queries.labelled_gradients(slopes, x, self.inputs, names, flat)

    def _interval(self, form: Form, points: Matrix, level: float, noise: bool) -> Cube:
        """(points, 2, outputs)."""
        bounds, std = self.recipe.bounds, self.error_bars.std_form(noise)

        def ends(some: Matrix) -> Cube:
            both = np.stack(self.error_bars.interval(form(some), std(some), level), axis=1)
            return both if bounds is None else np.clip(both, bounds.low, bounds.high)

        return queries.evaluated(ends, points, self.inputs, 8 * len(self.outputs))


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and "technique" in entry and isinstance(entry.get("training_errors"), dict)


def require_model(given: object, user: str) -> None:
    if not isinstance(given, Model):
        raise LocumError(f"{user} takes a model from locum.fit or locum.load, not {type(given).__name__}.")


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Everything in it is checked, and nothing in it is run."""
    from locum import storage

    return storage.read(path)
