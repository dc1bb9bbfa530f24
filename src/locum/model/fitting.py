"""`fit`: from a table of runs to a validated model."""

import time
from numbers import Number
from typing import Any

from locum.data.columns import Table
from locum.data.monotonicity import read_monotone
from locum.data.reading import checked, indexed, read_runs
from locum.data.row_data import RowData
from locum.errors import LocumError
from locum.model.building import build
from locum.model.model import Model
from locum.model.options import Options
from locum.model.progress import Progress
from locum.model.recipe import Recipe
from locum.techniques import as_technique
from locum.training import Job, Technique
from locum.training.job import DEFAULT_EFFORT
from locum.wrappers.bounds import read_bounds


def fit(
    x: Any,
    y: Any,
    technique: str | Technique = "auto",
    *,
    inputs: Any = None,
    weights: Any = None,
    noise_variance: Any = None,
    gradients: Any = None,
    exact: bool = False,
    transform: Any = "auto",
    output_mode: str = "independent",
    failed: str = "drop",
    failed_value: Any = "auto",
    bounds: Any = None,
    monotone: Any = None,
    base: Model | None = None,
    cv: Any = "auto",
    effort: int = DEFAULT_EFFORT,
    time_limit: float | None = None,
    seed: int = 0,
    executor: Any = None,
    progress: Progress = False,
) -> Model:
    """Build a validated model of the outputs `y` from the inputs `x`. Rows are runs.

    Args:
        x: An array, list, mapping or DataFrame. Text and categorical columns are categorical inputs.
        y: The same; a 1-D `y` gives 1-D results.
        technique: A name such as "gp", or an object such as `locum.GP(kernel="matern52")`.
        inputs: SciPy distributions or `(low, high)` pairs, in a list or by name.
        weights: How much each row counts, in the fit and in the errors.
        noise_variance: The known variance of the outputs: one number, one for each row, or shaped like `y`.
        gradients: Derivatives as further data, (rows, inputs) or (rows, outputs, inputs); NaN if unknown.
        exact: Pass through every run, to 1e-8 of the output's spread.
        transform: Which columns to fit as logs: "auto" (the technique's default), "try", None, "log",
            "log_inputs", "log_outputs", or a list of names.
        output_mode: "independent"; "joint" for one fit to all outputs, such as a field; or "linear" to keep
            the linear relations among them.
        failed: For rows whose outputs are not finite: "drop", "raise", or "predict" NaN near them.
        failed_value: A number, or a list of them, that marks a failed run. By default plain markers such as -999
            or 1e30 are found, and a doubtful one is refused. None takes every number for a result.
        bounds: `(low, high)` for all outputs, or such pairs by name. None is no limit.
        monotone: `{input: +1 or -1}` for all outputs, or such mappings by output.
        base: A model to scale and correct, such as one of a coarser simulation.
        cv: The validation behind `model.errors`: a fold count, "loo", a group label for each row, or None.
        effort: From 1 to 5; more takes longer and searches further.
        time_limit: Seconds after which the best model so far is kept. Results then depend on the machine.
        seed: Decides every random choice.
        executor: A `concurrent.futures` executor or a Dask client; by default, this machine's cores.
        progress: True for a bar on standard error, or a function of (tasks done, tasks in all).
    """
    began = time.time()
    chosen = as_technique(technique)
    grouped = cv is not None and not isinstance(cv, str | Number)
    options = Options(
        exact=exact,
        transform=transform,
        output_mode=output_mode,
        failed=failed,
        failed_value=failed_value,
        cv="auto" if grouped else cv,
        effort=effort,
        time_limit=time_limit,
        seed=seed,
    )
    if base is not None and not isinstance(base, Model):
        raise LocumError(f"base must be a model from locum.fit or locum.load, not a {type(base).__name__}.")
    x_table, y_table = Table.of(x, "x"), Table.of(y, "y")
    row_data = RowData(weights, noise_variance, gradients, cv if grouped else None)
    runs, labels = row_data.added_to(read_runs(x_table, y_table, inputs), indexed(x_table, y_table))
    runs, markers = checked(runs, options.failed_value)
    recipe = Recipe(
        chosen,
        options,
        named_inputs=x_table.names is not None or runs.inputs[0].name != "x0",
        named_outputs=y_table.names is not None,
        flat=y_table.flat,
        bounds=read_bounds(bounds, runs.outputs),
        monotone=read_monotone(monotone, runs),
        base=base,
        groups=labels,
        failure_markers=markers,
    )
    return build(runs, recipe, Job(executor=executor, began=began), progress)
