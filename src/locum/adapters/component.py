"""A model as an OpenMDAO component with exact partial derivatives."""

import re
from typing import Any

import numpy as np

from locum.adapters.evaluation import jacobian, values
from locum.errors import find_name, listing, optional_module
from locum.export.names import distinct, identifier
from locum.model import Model

om: Any = optional_module("openmdao.api", "The OpenMDAO component", "openmdao")


class Component(om.ExplicitComponent):
    """`Component(model=model)` has a variable for each input and output. A categorical input is discrete.

    A name that OpenMDAO would refuse is simplified: `Débit (m³/s)` becomes `Debit_m3_s`. Where the model has
    no value, as near failed runs, the component raises `AnalysisError`, so that a driver can step back.
    """

    def initialize(self) -> None:
        self.options.declare("model", types=Model, recordable=False, desc="The fitted model.")
        self.options.declare("vec_size", 1, types=int, lower=1, desc="The points computed at once.")
        self.options.declare("units", {}, types=dict, desc="The units of the model's columns, by name.")

    def setup(self) -> None:
        model, size = self.options["model"], self.options["vec_size"]
        columns = [*model.input_names, *model.outputs]
        units = {find_name(name, columns): unit for name, unit in self.options["units"].items()}
        names = distinct(columns, _variable_name)
        self._input_names, self._output_names = names[: len(model.inputs)], names[len(model.inputs) :]
        self._continuous = [j for j, each in enumerate(model.inputs) if not each.categories]
        for j, (name, each) in enumerate(zip(self._input_names, model.inputs, strict=True)):
            if each.categories:
                self.add_discrete_input(name, each.categories[0], desc=each.name)
            else:
                self.add_input(name, np.full(size, each.low / 2 + each.high / 2), units=units.get(j), desc=each.name)
        for k, name in enumerate(self._output_names, len(model.inputs)):
            self.add_output(name, shape=size, units=units.get(k), desc=columns[k])
        if self._continuous:
            diagonal = np.arange(size)
            continuous = [self._input_names[j] for j in self._continuous]
            self.declare_partials(self._output_names, continuous, rows=diagonal, cols=diagonal)

    def compute(self, inputs: Any, outputs: Any, discrete_inputs: Any = None, discrete_outputs: Any = None) -> None:
        results = values(self.options["model"], *self._points(inputs, discrete_inputs))
        for name, column in zip(self._output_names, results.T, strict=True):
            outputs[name] = column
        if unknown := [name for name in self._output_names if not np.isfinite(outputs[name]).all()]:
            raise om.AnalysisError(f"{self.pathname}: the model has no value of {listing(unknown)} here.")

    def compute_partials(self, inputs: Any, partials: Any, discrete_inputs: Any = None) -> None:
        slopes = jacobian(self.options["model"], self._points(inputs, discrete_inputs)[0])
        for o, name in enumerate(self._output_names):
            for j in self._continuous:
                partials[name, self._input_names[j]] = slopes[:, o, j]

    def _points(self, inputs: Any, discrete_inputs: Any) -> tuple[np.ndarray, np.ndarray]:
        """The points, and their imaginary parts, which are not zero under complex step."""
        shape = self.options["vec_size"], len(self._input_names)
        points, imaginary = np.empty(shape, object if discrete_inputs else float), np.zeros(shape)
        for j, (name, each) in enumerate(zip(self._input_names, self.options["model"].inputs, strict=True)):
            if each.categories:
                points[:, j] = discrete_inputs[name]
            else:
                points[:, j], imaginary[:, j] = inputs[name].real, inputs[name].imag
        return points, imaginary


def _variable_name(column: str) -> str:
    return column if re.fullmatch(r"\w[\w:]*", column, re.ASCII) else identifier(column) or "column"
