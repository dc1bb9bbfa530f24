"""How far predictions are from the truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.data.runs import Runs
from locum.errors import find_name
from locum.numerics.arrays import Matrix, Vector, varies

METRICS = ("rrms", "rms", "r2", "mean", "median", "q95", "q99", "max", "coverage", "relative_l2")
ESTIMATES = ("expected", "expected_low", "expected_high", "noise", "runs_to_halve")
FIELDS = METRICS + ESTIMATES


@dataclass(frozen=True, eq=False)
class Errors:
    """Error measures: numbers for a 1-D y, else arrays by output; `errors["cl"]` gives one output's.

    `rrms` is `rms` over the standard deviation of the true values, so 1 is no better than their mean, and
    `r2` is 1 − rrms²; both are NaN for a constant. `mean`, `median`, `q95`, `q99` and `max` describe the
    absolute errors. `coverage` is the share of rows inside the 95% interval for a new observation, and
    `relative_l2` is the norm of the errors over that of the true values.

    `expected` is the best estimate of this very model's RRMS against the noise-free truth, and lies from
    `expected_low` to `expected_high` in most cases. `noise` is the noise's standard deviation on the scale of `rrms`,
    and `runs_to_halve` is roughly how many more runs would halve `expected`. On a test set, and in a model that was
    saved without these, the first three are `rrms` and the last two NaN.
    """

    outputs: tuple[str, ...]
    rrms: Any
    rms: Any
    r2: Any
    mean: Any
    median: Any
    q95: Any
    q99: Any
    max: Any
    coverage: Any
    relative_l2: Any
    expected: Any
    expected_low: Any
    expected_high: Any
    noise: Any
    runs_to_halve: Any

    @staticmethod
    def of(table: Matrix, outputs: tuple[str, ...], flat: bool) -> Errors:
        """From a row of `FIELDS` for each output, or of `METRICS` alone."""
        if table.shape[1] == len(METRICS):
            rrms, unknown = table[:, METRICS.index("rrms")], np.full(len(table), np.nan)
            table = np.column_stack([table, rrms, rrms, rrms, unknown, unknown])
        return Errors(outputs, *(table[0].tolist() if flat else table.T.copy()))

    def __getitem__(self, output: str | int) -> Errors:
        o = output if isinstance(output, int) else find_name(output, self.outputs, "output")
        return Errors((self.outputs[o],), *(float(np.ravel(getattr(self, name))[o]) for name in FIELDS))

    def as_dict(self) -> dict[str, dict[str, float]]:
        """`{output: {metric: value}}`."""
        table = np.column_stack([getattr(self, name) for name in FIELDS]).tolist()
        return {name: dict(zip(FIELDS, row, strict=True)) for name, row in zip(self.outputs, table, strict=True)}

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            return np.array2string(np.asarray(value), formatter={"float_kind": "{:.3g}".format}, threshold=8)

        return f"Errors({', '.join(f'{name}={shown(getattr(self, name))}' for name in FIELDS)})"


def measure(true: Matrix, predicted: Matrix, weights: Vector | None, covered: Matrix | None = None) -> Matrix:
    """A row of `METRICS` for each output. `covered` says which true values lie in their intervals."""
    if not len(true):
        return np.full((true.shape[1], len(METRICS)), np.nan)

    def mean(values: Matrix) -> Vector:
        return np.average(values, axis=0, weights=weights)

    with np.errstate(all="ignore"):
        errors = abs(predicted - true)
        rms = np.sqrt(mean(errors**2))
        rrms = np.where(varies(true), rms / np.sqrt(mean((true - mean(true)) ** 2)), np.nan)
        if weights is None or not np.ptp(weights):
            quantiles = np.quantile(errors, [0.5, 0.95, 0.99], axis=0)
        else:
            quantiles = np.quantile(errors, [0.5, 0.95, 0.99], axis=0, weights=weights, method="inverted_cdf")
        coverage = np.full(len(rms), np.nan) if covered is None else mean(covered)
        relative = rms / np.sqrt(mean(true**2))
    return np.column_stack([rrms, rms, 1 - rrms**2, mean(errors), *quantiles, errors.max(axis=0), coverage, relative])


def measure_finished(test: Runs, predicted: Matrix, covered: Matrix) -> Matrix:
    """`measure`, for each output on the rows where it is finite and that have some weight."""
    rows = []
    for o in range(len(test.outputs)):
        used = np.isfinite(test.y[:, o]) & (True if test.weights is None else test.weights > 0)
        true, estimate, within = (array[used, o : o + 1] for array in (test.y, predicted, covered))
        rows.append(measure(true, estimate, None if test.weights is None else test.weights[used], within))
    return np.vstack(rows)
