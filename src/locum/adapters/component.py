"""A model as an OpenMDAO component with exact partial derivatives."""

import re
from typing import Any

import numpy as np

from locum.errors import find_name, listing, optional_module
from locum.export.names import distinct, identifier
from locum.model import Model

om: Any = optional_module("openmdao.api", "The OpenMDAO component", "openmdao")


class Component(om.ExplicitComponent):
    """`Component(model=model)` has a variable for each column; a category is a discrete input.

    A name that OpenMDAO would refuse is simplified: `Débit (m³/s)` becomes `Debit_m3_s`. Where the model has
    no value, as near failed runs, it raises `AnalysisError`, from which drivers can step back.
    """

    def initialize(self) -> None:
        self.options.declare("model", types=Model, recordable=False, desc="The fitted model.")
        self.options.declare("vec_size", 1, types=int, lower=1, desc="The points computed at once.")
        self.options.declare("units", {}, types=dict, desc="The units of the model's columns, by name.")

    def setup(self) -> None:
        model, size = self.options["model"], self.options["vec_size"]
        columns = [*model.input_names, *model.outputs]
        units = {find_name(name, columns): unit for name, unit in self.options["units"].items()}
        names = distinct(map(_variable_name, columns))
        self._arguments, self._results = names[: len(model.inputs)], names[len(model.inputs) :]
        self._varied = [j for j, each in enumerate(model.inputs) if not each.categories]
        for j, (name, each) in enumerate(zip(self._arguments, model.inputs, strict=True)):
            if each.categories:
                self.add_discrete_input(name, each.categories[0], desc=each.name)
            else:
                self.add_input(name, np.full(size, each.low / 2 + each.high / 2), units=units.get(j), desc=each.name)
        for k, name in enumerate(self._results, len(model.inputs)):
            self.add_output(name, shape=size, units=units.get(k), desc=columns[k])
        if self._varied:
            diagonal = np.arange(size)
            varied = [self._arguments[j] for j in self._varied]
            self.declare_partials(self._results, varied, rows=diagonal, cols=diagonal)

    def compute(self, inputs: Any, outputs: Any, discrete_inputs: Any = None, discrete_outputs: Any = None) -> None:
        values = self.options["model"].predict(self._points(inputs, discrete_inputs))
        for name, column in zip(self._results, values.reshape(len(values), -1).T, strict=True):
            outputs[name] = column
        if unknown := [name for name in self._results if np.isnan(outputs[name]).any()]:
            raise om.AnalysisError(f"{self.pathname}: the model has no value of {listing(unknown)} here.")

    def compute_partials(self, inputs: Any, partials: Any, discrete_inputs: Any = None) -> None:
        slopes = self.options["model"].gradient(self._points(inputs, discrete_inputs))
        slopes = slopes.reshape(len(slopes), len(self._results), -1)
        for o, name in enumerate(self._results):
            for j in self._varied:
                partials[name, self._arguments[j]] = slopes[:, o, j]

    def _points(self, inputs: Any, discrete_inputs: Any) -> np.ndarray:
        points = np.empty((self.options["vec_size"], len(self._arguments)), object if discrete_inputs else float)
        for j, name in enumerate(self._arguments):
            points[:, j] = inputs[name] if j in self._varied else discrete_inputs[name]
        return points


def _variable_name(column: str) -> str:
    return column if re.fullmatch(r"\w[\w:]*", column, re.ASCII) else identifier(column) or "column"
