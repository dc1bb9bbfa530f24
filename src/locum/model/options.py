"""The options of `fit` that are kept with a model, checked once."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing
from locum.forms import register
from locum.training import Job, Runs, Transform
from locum.training.job import DEFAULT_EFFORT
from locum.training.tasks import as_executor

_TRANSFORMS = ("auto", "try", "log", "log_inputs", "log_outputs")
_SECONDS_PER_VALUE = 1e-6  # kept back from a time limit, to assess the fits
_CHOICES = {"output_mode": ("independent", "joint", "linear"), "failed": ("drop", "raise", "predict")}


@register("options")
@dataclass(frozen=True, kw_only=True)
class Options:
    """See `locum.fit`. Group labels given as `cv` travel with the runs, and leave "auto" here."""

    exact: bool = False
    transform: str | tuple[str, ...] | None = "auto"
    output_mode: str = "independent"
    failed: str = "drop"
    failed_value: Any = "auto"
    cv: int | str | None = "auto"
    effort: int = DEFAULT_EFFORT
    time_limit: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.transform, list):
            object.__setattr__(self, "transform", tuple(self.transform))
        named = isinstance(self.transform, tuple) or self.transform is None
        wanted = f"None, a list of column names, or one of {listing(map(repr, _TRANSFORMS))}"
        self._require("transform", named or _among(self.transform, *_TRANSFORMS), wanted)
        for option, words in _CHOICES.items():
            self._require(option, _among(getattr(self, option), *words), f"one of {listing(map(repr, words))}")
        if not (self.failed_value is None or _among(self.failed_value, "auto")):
            listed = isinstance(self.failed_value, list | tuple | set | np.ndarray)
            values = tuple(self.failed_value) if listed else (self.failed_value,)
            self._require("failed_value", all(isinstance(v, Real) for v in values), "'auto', a number, a list or None")
            object.__setattr__(self, "failed_value", tuple(map(float, values)))
        self._require("exact", isinstance(self.exact, bool | np.bool_), "True or False")
        folds = self.cv is None or _among(self.cv, "auto", "loo") or _whole(self.cv, 2)
        self._require("cv", folds, "a fold count from 2 up, 'loo', a group label for each row, or None")
        self._require("effort", _whole(self.effort, 1) and self.effort <= 5, "a whole number from 1 to 5")
        limit = self.time_limit
        self._require("time_limit", limit is None or (isinstance(limit, Real) and limit > 0), "seconds above 0")
        self._require("seed", _whole(self.seed, 0), "a whole number from 0 up")

    def _require(self, option: str, holds: object, wanted: str) -> None:
        if not holds:
            raise LocumError(f"{option} must be {wanted}, not {getattr(self, option)!r}.")

    def applied_to(self, job: Job, values: int) -> Job:
        """The job with these options, for a fit to so many output `values`."""
        return replace(
            job,
            seed=int(self.seed),
            effort=int(self.effort),
            exact=bool(self.exact),
            try_transforms=self.transform == "try",
            deadline=job.began + (self.time_limit or np.inf) - _SECONDS_PER_VALUE * values,
            executor=None if job.executor is None else as_executor(job.executor),
        )

    def transform_for(self, runs: Runs, outputs: tuple[str, ...]) -> Transform | None:
        """The logs to take in `runs`, which hold some of the model's `outputs`; None to try them."""
        if self.transform in ("auto", "try"):
            return None
        if self.transform is None:
            return Transform()
        possible = Transform.of_all(runs)
        inputs = [each.name for each in runs.inputs]
        if isinstance(self.transform, tuple):
            names = list(dict.fromkeys([*inputs, *outputs]))
            of_inputs = of_outputs = {names[find_name(name, names)] for name in self.transform}
        else:  # "the inputs" are those that can take a log
            of_inputs = set() if self.transform == "log_outputs" else {inputs[j] for j in possible.inputs}
            if self.transform == "log_inputs" and not of_inputs:
                raise LocumError("transform='log_inputs' needs an input that is positive in every row.")
            of_outputs = set() if self.transform == "log_inputs" else set(runs.outputs)
        for j, name in enumerate(inputs):
            if name in of_inputs and (runs.inputs[j].categories or (runs.x[:, j] <= 0).any()):
                raise LocumError(f"Input {name!r} is not a positive number in every row, so it has no log.")
        for o, name in enumerate(runs.outputs):
            if name in of_outputs and not ((runs.y[:, o] > 0).all() or (runs.y[:, o] < 0).all()):
                raise LocumError(f"Output {name!r} is zero or changes sign, so it has no log. Change transform.")
        return Transform(
            tuple(j for j in possible.inputs if inputs[j] in of_inputs),
            tuple(o for o in possible.outputs if runs.outputs[o] in of_outputs),
        )


def _among(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
