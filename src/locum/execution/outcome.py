"""What one run of a simulator gave."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

type Value = float | None
type Outputs = Value | list[Value] | dict[str, Value]

LONGEST_MESSAGE = 2000
_LARGEST = 1e150  # some solvers mark a failure with the largest float, which a fit could not square


@dataclass(frozen=True)
class Outcome:
    """The result of a run.

    Attributes:
        y: A number, a list or a dict by name, with None for each missing value.
        error: Why the run failed, if it did. A failed run may still have some outputs.
        seconds: How long it took.
        folder: The name of a command's folder.
    """

    y: Outputs = None
    error: str = ""
    seconds: float = 0.0
    folder: str = ""

    @staticmethod
    def of(result: Any, seconds: float, folder: str = "", wanted: Collection[str] | None = None) -> Outcome:
        """Convert a number, an array or a mapping. Of a mapping, only the `wanted` entries must be numbers."""
        try:
            y = _plain(result)
        except TypeError, ValueError, OverflowError:
            error = f"The simulator returned {result!r:.200}, not a number, nor a list or a dict of numbers."
            return Outcome(None, error, seconds, folder)
        if isinstance(y, dict):
            missing = [repr(name) for name in wanted or y if name in y and y[name] is None]
        else:
            missing = [str(o) for o, value in enumerate(y if isinstance(y, list) else [y]) if value is None]
        error = f"The simulator gave no finite number for output {', '.join(missing)}." if missing else ""
        return Outcome(y, error[:LONGEST_MESSAGE], seconds, folder)


def finite_or_none(value: float) -> Value:
    return float(value) if math.isfinite(value) and abs(value) <= _LARGEST else None


def _plain(result: Any) -> Outputs:
    if isinstance(result, Mapping) and result:
        return {str(name): _entry(value) for name, value in result.items()}
    values = [finite_or_none(each) for each in _reals(result).ravel().tolist()]
    return values[0] if len(values) == 1 else values


def _entry(value: Any) -> Value:
    try:
        return finite_or_none(_reals(value).item())
    except TypeError, ValueError, OverflowError:
        return None


def _reals(value: Any) -> np.ndarray:
    if np.iscomplexobj(value) or not np.size(value):
        raise TypeError("not real numbers")
    return np.ma.filled(np.ma.asarray(value, float), np.nan)
