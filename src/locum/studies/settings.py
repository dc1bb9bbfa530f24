"""The options of `adapt`, checked before any run is spent on them."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from locum.acquisition.goal import Goal
from locum.designs.hypercube import latin_hypercube
from locum.errors import LocumError, LocumWarning, find_name, whole_number
from locum.inputs import InputSpace
from locum.model import Model, fit
from locum.model.options import Options
from locum.studies.history import inputs_of
from locum.techniques import as_technique
from locum.training import Runs, Technique
from locum.wrappers.bounds import read_bounds

# What `fit` takes for each row cannot be known for runs that are yet to be made.
_NOT_FOR_STUDIES = ("x", "y", "technique", "inputs", "weights", "gradients", "seed", "executor", "progress")
FIT_OPTIONS = [name for name in inspect.signature(fit).parameters if name not in _NOT_FOR_STUDIES]

_FOR_GUIDE = ("transform", "exact", "noise_variance", "output_mode", "base")
_TOLERANCE = 1e-2
_GROWTH = 0.15  # a batch, as a share of the runs so far, unless the user fixes it


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `locum.adapt`. `options` are those of `fit`."""

    space: InputSpace
    technique: Technique
    goal: Goal
    tolerance: float | None
    budget: int
    initial: int
    batch: int | None
    seed: int
    options: dict[str, Any]

    @staticmethod
    def of(
        space: InputSpace, technique: Any, goal: Goal, sizes: Mapping[str, Any], options: Mapping[str, Any]
    ) -> Settings:
        """`sizes` has the tolerance, budget, initial, batch and seed as the user gave them."""
        inputs, seeking, tolerance = len(space.variables), goal.objective is not None, sizes["tolerance"]
        if tolerance is not None and (
            type(tolerance) is bool or not (isinstance(tolerance, Real) and 0 <= float(tolerance) < np.inf)
        ):
            raise LocumError(f"tolerance must be an RRMS, such as 0.01, not {tolerance!r}.")
        if tolerance is None and sizes["budget"] is None and not seeking:
            tolerance = _TOLERANCE
        counts = {
            name: None if sizes[name] is None else whole_number(sizes[name], name, least)
            for name, least in (("budget", 0), ("initial", 0), ("batch", 1))
        }
        budget = (20 if seeking else 50) * (inputs + 1) if counts["budget"] is None else counts["budget"]
        if seeking and technique is None:  # the result is the best run, and the model that led to it
            technique, options = "gp", {"effort": 1, **options}
        chosen = as_technique("auto" if technique is None else technique)
        initial = counts["initial"]
        if initial is None:
            usual = 2 * inputs + 2 if seeking else max(2 * inputs + 2, min(5 * inputs + 5, budget // 3))
            initial = max(usual, -(-5 * chosen.least_rows(inputs) // 4))
        return Settings(
            space=space,
            technique=chosen,
            goal=goal,
            tolerance=float(tolerance) if tolerance else None,
            budget=budget,
            initial=initial,
            batch=counts["batch"],
            seed=whole_number(sizes["seed"], "seed", 0),
            options=_checked(options, bool(tolerance)),
        )

    def rehearse(self, outputs: Sequence[str] | None, started: bool) -> None:
        """Fit made-up outputs, so that what cannot work is refused before any run, and so that no worker
        waits while the first fit loads its code."""
        if self.budget == 1 and not started:
            raise LocumError("A model needs two runs or more. Raise the budget.")
        if outputs is not None:
            self.goal.among(outputs)
            read_bounds(self.options.get("bounds"), tuple(outputs))
        unit = latin_hypercube(
            2 * self.least_rows + 8, np.empty((0, len(self.space.variables))), np.random.default_rng(0)
        )
        x = np.unique(self.space.from_unit(unit), axis=0)
        if len(x) >= self.least_rows:
            runs = Runs(inputs_of(self.space), ("y",), x, self.space.to_unit(x).sum(axis=1, keepdims=True))
            options = {"exact": self.options.get("exact", False), "transform": None, "cv": None, "effort": 1}
            self._fit(runs, "gp" if self.technique.name == "auto" else self.technique, options)

    @property
    def least_rows(self) -> int:
        """The finished runs that a validated fit needs."""
        return max(self.technique.least_rows(len(self.space.variables)) + 1, 3)

    @property
    def guided(self) -> bool:
        """Whether a quick Gaussian process chooses the points, in place of the user's technique."""
        return self.goal.objective is not None or self.technique.name in ("auto", "gp")

    def batch_after(self, runs: int) -> int:
        return self.batch or max(1, int(runs * (_GROWTH if self.goal.objective is None else _GROWTH / 8)))

    def fit(self, runs: Runs, executor: Any = None) -> Model:
        """The user's technique, with the user's options."""
        return self._fit(runs, self.technique, self.options | {"executor": executor})

    def fit_guide(self, runs: Runs) -> Model:
        options = {name: self.options[name] for name in _FOR_GUIDE if name in self.options}
        technique = self.technique if self.technique.name == "gp" else "gp"
        validated = self.goal.objective is None or self.tolerance is not None
        if not (options or validated):
            runs = runs.only([runs.outputs.index(name) for name in self.goal.among(runs.outputs).outputs])
            # Where larger sizes are better, a log would spend the fit on the worst runs.
            if len(runs.outputs) == 1 and not (self.goal.sign * runs.y > 0).any():
                options["transform"] = None
        return self._fit(runs, technique, options | {"cv": 5 if validated else None, "effort": 1})

    def _fit(self, runs: Runs, technique: Any, options: Mapping[str, Any]) -> Model:
        """Its notices stay in its details: only the last model's are worth a warning."""
        import pandas as pd

        flat = len(runs.outputs) == 1
        unnamed = runs.outputs == (("y",) if flat else tuple(f"y{o}" for o in range(len(runs.outputs))))
        y = runs.y[:, 0] if flat else runs.y
        if not unnamed:
            y = pd.Series(y, name=runs.outputs[0]) if flat else pd.DataFrame(y, columns=runs.outputs)
        x = self.space.present(runs.x)
        for axis in self.space.variables:
            if axis.categories:
                x[axis.name] = pd.Categorical(x[axis.name], axis.categories)
        inputs = list(self.space.variables)
        with warnings.catch_warnings(action="ignore", category=LocumWarning):
            return fit(x, y, technique, inputs=inputs, seed=self.seed, **options)


def _checked(options: Mapping[str, Any], needs_errors: bool) -> dict[str, Any]:
    checked = {FIT_OPTIONS[find_name(name, FIT_OPTIONS, "option")]: value for name, value in options.items()}
    simple = {each.name for each in fields(Options)}
    Options(**{name: value for name, value in checked.items() if name in simple})
    if needs_errors and checked.get("cv", "auto") is None:
        raise LocumError("Only a validated error can meet a tolerance, so a study with one cannot take cv=None.")
    if checked.get("failed") == "raise":
        raise LocumError("A study records failed runs and goes on, so it cannot take failed='raise'.")
    if np.ndim(checked.get("noise_variance", 0.0)):
        raise LocumError("A study takes one noise_variance for all runs.")
    return checked
