"""The `monotone` option: which outputs must rise or fall with which inputs, and where the runs disagree."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from locum.data.columns import as_mapping
from locum.data.repeats import same_rows
from locum.data.runs import Runs
from locum.errors import LocumError, find_position, named_rows
from locum.numerics.arrays import IntMatrix, IntVector


def read_monotone(given: Any, runs: Runs) -> IntMatrix | None:
    """The direction of each output by each input, from `{input: ±1}` or `{output: {input: ±1}}`."""
    if given is None:
        return None
    if not isinstance(given := as_mapping(given), Mapping):
        raise LocumError(f"monotone must be {{input: +1 or -1}} or {{output: {{input: +1}}}}, not {given!r}.")
    signs = np.zeros((len(runs.outputs), len(runs.inputs)), int)
    by_output = {name: each for name, value in given.items() if isinstance(each := as_mapping(value), Mapping)}
    _set_signs(signs, {name: value for name, value in given.items() if name not in by_output}, runs)
    for name, directions in by_output.items():
        _set_signs(signs[find_position(name, runs.outputs, "output")], directions, runs)
    return signs if signs.any() else None


def _set_signs(signs: np.ndarray, directions: Mapping[Any, Any], runs: Runs) -> None:
    for name, sign in directions.items():
        j = find_position(name, [each.name for each in runs.inputs], "input")
        if not isinstance(sign, Real) or isinstance(sign, bool) or sign not in (1, 0, -1):
            raise LocumError(f"monotone[{name!r}] must be +1 (rising) or -1 (falling), not {sign!r}.")
        if runs.inputs[j].categories:
            raise LocumError(f"Input {name!r} is categorical, so it has no order to be monotone in.")
        signs[..., j] = sign


def monotone_notices(runs: Runs, signs: IntMatrix) -> list[str]:
    """A notice for each output that moves the wrong way between runs that differ in one input alone."""
    notices = []
    for j in np.flatnonzero(signs.any(axis=0)).tolist():
        earlier, later = _neighbours(runs, j)
        for o in np.flatnonzero(signs[:, j]):
            y = np.where(np.isfinite(runs.y[:, o]), runs.y[:, o], np.nan)
            against = np.flatnonzero(signs[o, j] * (y[later] - y[earlier]) < -1e-12 * abs(y[later]))
            if len(against):
                pairs = "; ".join(named_rows([earlier[k], later[k]]) for k in against[:4])
                notices.append(
                    f"Output {runs.outputs[o]!r} {'falls' if signs[o, j] > 0 else 'rises'} with "
                    f"{runs.inputs[j].name!r} in these pairs of runs: {pairs}. The model is monotone all the same."
                )
    return notices[:8]


def _neighbours(runs: Runs, j: int) -> tuple[IntVector, IntVector]:
    """Pairs of rows that follow each other along input j, and agree in all others."""
    lines = same_rows(np.delete(runs.x, j, axis=1))
    order = np.lexsort((runs.x[:, j], lines))
    along = (np.diff(lines[order]) == 0) & (np.diff(runs.x[order, j]) > 0)
    return order[:-1][along], order[1:][along]
