"""The options of `adapt`, checked before any run is spent on them, and the fits that they call for."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from locum.acquisition.defaults import rule_for
from locum.acquisition.goal import Goal
from locum.acquisition.rule import AcquisitionRule
from locum.data.failure_markers import FailedValue
from locum.designs.hypercube import latin_hypercube
from locum.errors import LocumError, LocumWarning, find_name, whole_number
from locum.inputs import InputSpace, labelled_items
from locum.model import Model, fit
from locum.model.options import Options
from locum.studies.earlier_runs import default_names
from locum.techniques import as_technique
from locum.techniques.auto import Auto
from locum.techniques.gp import GP
from locum.training import Runs, Technique
from locum.wrappers.bounds import read_bounds

# What `fit` takes for each row cannot be known for runs that are yet to be made.
_NOT_FOR_STUDIES = ("x", "y", "technique", "inputs", "weights", "gradients", "seed", "executor", "progress")
FIT_OPTIONS = [name for name in inspect.signature(fit).parameters if name not in _NOT_FOR_STUDIES]

_GUIDE_OPTIONS = ("transform", "exact", "noise_variance", "output_mode", "base")
_DEFAULT_TOLERANCE = 1e-2


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `locum.adapt`, with their defaults filled in. `options` are those of `fit`."""

    space: InputSpace
    technique: Technique
    goal: Goal
    rule: AcquisitionRule
    outputs: Sequence[str] | None
    tolerance: float | None
    budget: int
    initial: int
    batch: int | None
    seed: int
    options: dict[str, Any]

    @staticmethod
    def of(
        space: InputSpace,
        technique: Any,
        goal: Goal,
        *,
        acquisition: Any,
        outputs: Sequence[str] | None,
        tolerance: Any,
        budget: Any,
        initial: Any,
        batch: Any,
        seed: Any,
        options: Mapping[str, Any],
    ) -> Settings:
        technique = None if technique is None else as_technique(technique)
        rule, inputs = rule_for(goal, technique, acquisition), len(space.variables)
        if technique is None and not rule.needs_global_accuracy:
            technique, options = GP(), {"effort": 1, **options}
        technique = technique or Auto()
        if tolerance is None and budget is None and rule.needs_global_accuracy:
            tolerance = _DEFAULT_TOLERANCE
        if tolerance is not None and not _is_rrms(tolerance):
            raise LocumError(f"tolerance must be an RRMS, such as 0.01, not {tolerance!r}.")
        budget = rule.runs_per_input * (inputs + 1) if budget is None else whole_number(budget, "budget", 0)
        if initial is None:
            wanted = min(5 * inputs + 5, budget // 3) if rule.needs_global_accuracy else 0
            initial = max(wanted, 2 * inputs + 2, -(-5 * technique.least_rows(inputs) // 4))
        return Settings(
            space=space,
            technique=technique,
            goal=goal,
            rule=rule,
            outputs=outputs,
            tolerance=float(tolerance) if tolerance else None,
            budget=budget,
            initial=whole_number(initial, "initial", 0),
            batch=None if batch is None else whole_number(batch, "batch", 1),
            seed=whole_number(seed, "seed", 0),
            options=_fit_options(options, bool(tolerance)),
        )

    def try_out(self) -> None:
        """Fit made-up outputs, so that what cannot work is refused before any run. It also loads the fit's code,
        which no worker then has to wait for."""
        if self.outputs is not None:
            self.goal.named(self.outputs)
            read_bounds(self.options.get("bounds"), tuple(self.outputs))
        no_points = np.empty((0, len(self.space.variables)))
        unit = latin_hypercube(2 * self.least_rows + 8, no_points, np.random.default_rng(0))
        x = np.unique(self.space.from_unit(unit), axis=0)
        if len(x) >= self.least_rows:
            inputs = tuple(variable.as_input() for variable in self.space.variables)
            runs = Runs(inputs, ("y",), x, self.space.to_unit(x).sum(axis=1, keepdims=True))
            options = {"exact": self.options.get("exact", False), "transform": None, "cv": None, "effort": 1}
            self._fit(runs, GP() if isinstance(self.technique, Auto) else self.technique, options)

    @property
    def failed_value(self) -> FailedValue:
        return Options(failed_value=self.options.get("failed_value", "auto")).failed_value

    @property
    def least_rows(self) -> int:
        """The finished runs that a validated fit needs."""
        return max(self.technique.least_rows(len(self.space.variables)) + 1, 3)

    @property
    def uses_guide(self) -> bool:
        """Whether points are chosen with a guide, a quick Gaussian process, in place of the user's technique."""
        return not self.rule.needs_global_accuracy or isinstance(self.technique, Auto | GP)

    def fit(self, runs: Runs, executor: Any = None) -> Model:
        """The user's technique, with the user's options."""
        return self._fit(runs, self.technique, self.options | {"executor": executor})

    def fit_guide(self, runs: Runs) -> Model:
        options = {name: self.options[name] for name in _GUIDE_OPTIONS if name in self.options}
        validated = self.rule.needs_global_accuracy or self.tolerance is not None
        goal = self.goal.named(runs.outputs)
        if goal.objectives and not (options or validated):
            runs = runs.only([runs.outputs.index(name) for name in goal.outputs])
            # Where larger magnitudes are better, a logarithm would spend the fit on the worst runs.
            if len(runs.outputs) == 1 and not (goal.objectives[0].sign * runs.y > 0).any():
                options["transform"] = None
        technique = self.technique if isinstance(self.technique, GP) else GP()
        return self._fit(runs, technique, options | {"cv": 5 if validated else None, "effort": 1})

    def _fit(self, runs: Runs, technique: Technique, options: Mapping[str, Any]) -> Model:
        """The fit's notices are not issued, since only those of a study's last model are worth a warning."""
        import pandas as pd

        y = runs.y[:, 0] if len(runs.outputs) == 1 else runs.y
        if list(runs.outputs) != default_names(len(runs.outputs)):
            y = pd.Series(y, name=runs.outputs[0]) if y.ndim == 1 else pd.DataFrame(y, columns=runs.outputs)
        # In an early journal, a template may have rounded a point to just outside its input's range.
        inputs = [
            None if (x.min() < each.marginal.support[0] - slack or x.max() > each.marginal.support[1] + slack) else each
            for each, x, slack in zip(self.space.variables, runs.x.T, 1e-6 * np.ptp(runs.x, axis=0), strict=True)
        ]
        # A number that may or may not mark a failure must not stop the study. The summary reports it.
        options = {**options, "failed_value": () if self.failed_value == "auto" else self.failed_value}
        with warnings.catch_warnings(action="ignore", category=LocumWarning):
            return fit(self.space.present(runs.x), y, technique, inputs=inputs, seed=self.seed, **options)


def _is_rrms(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < np.inf


def _fit_options(given: Mapping[str, Any], needs_errors: bool) -> dict[str, Any]:
    options = {FIT_OPTIONS[find_name(name, FIT_OPTIONS, "option")]: value for name, value in given.items()}
    Options(**{each.name: options[each.name] for each in fields(Options) if each.name in options})
    if needs_errors and options.get("cv", "auto") is None:
        raise LocumError("Only a validated error can meet a tolerance, so a study with one cannot take cv=None.")
    if options.get("failed") == "raise":
        raise LocumError("A study records failed runs and goes on, so it cannot take failed='raise'.")
    if np.ndim(options.get("noise_variance", 0.0)) and not labelled_items(options["noise_variance"]):
        raise LocumError("A study takes one noise_variance for all runs, or one for each output by name.")
    return options
