"""What one run of a simulator gave."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.inputs.names import is_pandas

type Value = float | None
type Outputs = Value | list[Value] | dict[str, Value]

LONGEST_MESSAGE = 2000
_LARGEST = 1e150  # solvers mark a failure with the largest float, and a fit cannot square it


@dataclass(frozen=True)
class Outcome:
    """`y` is a number, a list or a dict by name, with None for what is missing. A failed run has an `error`,
    and may still have some outputs. `folder` names a command's folder."""

    y: Outputs = None
    error: str = ""
    seconds: float = 0.0
    folder: str = ""

    @staticmethod
    def of(result: Any, seconds: float, folder: str = "") -> Outcome:
        """From whatever the simulator returned."""
        try:
            y = _plain(result)
        except TypeError, ValueError, OverflowError:
            error = f"The simulator returned {result!r:.200}, not a number, nor a list or a dict of numbers."
            return Outcome(None, error, seconds, folder)
        named = y if isinstance(y, dict) else dict(enumerate(y)) if isinstance(y, list) else {0: y}
        missing = ", ".join(repr(name) for name, value in named.items() if value is None)
        error = f"The simulator gave no finite value for output {missing}." if missing else ""
        return Outcome(y, error[:LONGEST_MESSAGE], seconds, folder)


def _plain(result: Any) -> Outputs:
    if is_pandas(result, "DataFrame") or (is_pandas(result, "Series") and result.index.dtype.kind != "i"):
        result = dict(result.items())
    if isinstance(result, Mapping) and result:
        return {str(name): finite_or_none(_reals(value).item()) for name, value in result.items()}
    values = _reals(result)
    return (
        finite_or_none(values.item())
        if values.size == 1
        else [finite_or_none(each) for each in values.ravel().tolist()]
    )


def _reals(value: Any) -> np.ndarray:
    if np.iscomplexobj(value) or not np.size(value):
        raise TypeError("not real numbers")
    return np.ma.filled(np.ma.asarray(value, float), np.nan)


def finite_or_none(value: float) -> Value:
    return float(value) if math.isfinite(value) and abs(value) <= _LARGEST else None
