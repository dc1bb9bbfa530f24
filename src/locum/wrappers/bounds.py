"""The `bounds` option: limits that an output cannot pass, to which predictions are clipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from locum.data.columns import as_mapping
from locum.errors import LocumError, find_position, named_rows
from locum.forms import Form, Record, chain, register
from locum.forms.elementwise import FLOOR, IDENTITY, elementwise
from locum.inputs.names import is_pandas
from locum.numerics.arrays import Vector
from locum.training import Fit, Job, Runs, Trainer


@register("bounds")
@dataclass(frozen=True, eq=False, repr=False)
class Bounds(Record):
    """Each output's least and greatest value; infinite where it has none."""

    low: Vector
    high: Vector

    def check(self) -> None:
        self.require(self.low.shape == self.high.shape and (self.low < self.high).all(), "low exceeds high")

    def only(self, outputs: list[int]) -> Bounds:
        return Bounds(self.low[outputs], self.high[outputs])

    def around(self, form: Form) -> Form:
        """The form, clipped. That never adds to an error, and keeps exact and monotone fits so."""
        for side, sign in ((self.low, 1.0), (self.high, -1.0)):
            if (given := np.isfinite(side)).any():
                functions, knees = np.where(given, FLOOR, IDENTITY), np.where(given, sign * side, 0.0)
                form = chain(form, elementwise(len(side), functions, scale=sign, knee=knees, gain=sign))
        return form


def train_bounded(trainer: Trainer, bounds: Bounds, runs: Runs, job: Job) -> Fit:
    fit = trainer(runs, job)
    return replace(fit, form=bounds.around(fit.form))


def read_bounds(given: Any, outputs: Sequence[str]) -> Bounds | None:
    """From `(low, high)` for all outputs, a mapping of such pairs, or a list with one for each output."""
    if given is None:
        return None
    table = np.tile([-np.inf, np.inf], (len(outputs), 1))
    given = given.to_dict("list") if is_pandas(given, "DataFrame") else given
    if isinstance(given := given if isinstance(given, tuple) else as_mapping(given), Mapping):
        for name, pair in given.items():
            table[find_position(name, outputs, "output")] = _pair(pair, f"The bounds of {name!r}")
    elif _listed(given) and len(given) == len(outputs) and any(map(_listed, given)):
        table[:] = [_pair(pair, f"The bounds of {n!r}") for n, pair in zip(outputs, given, strict=True)]
    else:
        table[:] = _pair(given, "bounds")
    return Bounds(*table.T) if np.isfinite(table).any() else None


def _listed(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _pair(pair: Any, what: str) -> tuple[float, float]:
    pair = (None, None) if pair is None else pair
    if _listed(pair) and len(pair) == 2 and all(side is None or isinstance(side, Real) for side in pair):
        low = -np.inf if pair[0] is None else float(pair[0])
        high = np.inf if pair[1] is None else float(pair[1])
        if low < high:
            return low, high
    raise LocumError(f"{what} must be (low, high) with low below high, and None for no limit; not {pair!r}.")


def bound_notices(runs: Runs, bounds: Bounds, exact: bool) -> list[str]:
    """A notice for each output whose runs pass its bounds, or an error if no model could respect both."""
    finished = np.isfinite(runs.y)
    outside = finished & ((runs.y < bounds.low) | (runs.y > bounds.high))
    notices = []
    for o in np.flatnonzero(outside.any(axis=0)):
        rows = np.flatnonzero(outside[:, o])
        fact = (
            f"Output {runs.outputs[o]!r} lies outside its bounds, {bounds.low[o]:g} to {bounds.high[o]:g}, "
            f"in {len(rows)} run(s): {named_rows(rows)}."
        )
        if len(rows) == finished[:, o].sum():
            raise LocumError(f"{fact} That is every run. Check the bounds and their units.")
        if exact:
            raise LocumError(f"{fact} No exact fit keeps them. Mend those rows, or leave out exact=True.")
        notices.append(f"{fact} The model keeps to the bounds.")
    return notices[:8] + [f"{len(notices) - 8} more outputs lie outside their bounds."] * (len(notices) > 8)
