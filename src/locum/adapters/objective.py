"""One output of a model as a function that SciPy's optimisers take."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from locum.adapters.evaluation import jacobian, values
from locum.errors import LocumError, find_name, listing
from locum.inputs.names import is_pandas
from locum.model import Model
from locum.numerics.arrays import Vector


class Objective:
    """An output as a function of a vector of the inputs that are not `fixed`.

        f = Objective(model, "drag")
        scipy.optimize.minimize(f, f.x0, jac=f.jac, bounds=f.bounds)

    With `maximize`, the function is minus the output. Every categorical input must be fixed. Where runs are
    predicted to fail, the function is infinite.

    Attributes:
        names: The free inputs, in the vector's order.
        bounds: Their ranges in the training data.
        x0: The middle of those ranges.
    """

    def __init__(
        self, model: Model, output: str | None = None, *, maximize: bool = False, fixed: Mapping[str, Any] | None = None
    ) -> None:
        if output is None and len(model.outputs) > 1:
            raise LocumError(f"An objective is one output. Name one of: {listing(model.outputs)}.")
        given = {} if fixed is None else fixed
        held = {find_name(name, model.input_names, "input"): value for name, value in given.items()}
        self._free = [j for j in range(len(model.inputs)) if j not in held]
        free = [model.inputs[j] for j in self._free]
        if categorical := [each for each in free if each.categories]:
            example = {categorical[0].name: categorical[0].categories[0]}
            raise LocumError(f"An optimiser cannot vary a category. Fix it, as in fixed={example}.")
        self._model, self._sign = model, -1.0 if maximize else 1.0
        self._output = 0 if output is None else find_name(output, model.outputs, "output")
        kind = object if any(each.categories for each in model.inputs) else float
        self._row = np.array([[held.get(j, 0.0) for j in range(len(model.inputs))]], kind)
        model.encode(self._row)  # an unknown category shows now, and not inside the optimiser
        self.names = [each.name for each in free]
        self.bounds = [(each.low, each.high) for each in free]
        self.x0 = np.array([each.low / 2 + each.high / 2 for each in free])

    def __call__(self, x: Any) -> Any:
        """The value, or infinity where the model has none: SciPy's global optimisers take NaN for the best."""
        vector = self._vector(x)
        value = values(self._model, *self._points(vector))[0, self._output]
        if np.isnan(value):
            return np.inf
        return self._sign * (complex(value) if np.iscomplexobj(vector) else float(value))

    def jac(self, x: Any) -> Vector:
        """The exact gradient."""
        return self._sign * jacobian(self._model, self._points(self._vector(x))[0])[0, self._output, self._free]

    def point(self, x: Any) -> dict[str, Any]:
        """All the inputs by name, the fixed ones too."""
        return dict(zip(self._model.input_names, self._points(self._vector(x))[0][0].tolist(), strict=True))

    def _vector(self, x: Any) -> np.ndarray:
        """A mapping, a one-row DataFrame or a Series with names is matched by them."""
        has_names = is_pandas(x, "DataFrame") or (is_pandas(x, "Series") and x.index.dtype.kind != "i")
        if has_names or isinstance(x, Mapping):
            labels = list(x.keys())
            x = [x[labels[find_name(name, labels, "input")]] for name in self.names]
        if np.size(x) != len(self._free):
            raise LocumError(f"The objective takes one value for each of {listing(self.names)}, not {np.size(x)}.")
        return np.ravel(x)

    def _points(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row of all the inputs, and its imaginary parts, which are not zero under `jac="cs"`."""
        row, imaginary = self._row.copy(), np.zeros(self._row.shape)
        row[0, self._free], imaginary[0, self._free] = vector.real, vector.imag
        return row, imaginary
