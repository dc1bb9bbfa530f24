"""The report's advice: what would make the model more accurate, or safer to rely on."""

from collections.abc import Iterator, Sequence

import numpy as np

from locum.errors import listing, named_rows
from locum.model import Model
from locum.model.summary import USELESS_RRMS, OutputSummary
from locum.numerics.arrays import Vector

_GOOD_RRMS = 0.05
_RUNS_PER_INPUT = 10  # the usual first design (Loeppky, Sacks and Welch 2009)
_FEW_RUNS = 20


def advice(model: Model, outputs: Sequence[OutputSummary]) -> list[str]:
    if model.errors is None:
        return ["Validate the model before relying on it: fit it with cross-validation, or test it on new runs."]
    lines: list[str] = []
    if model.domain.baseline is not None:
        lines.append("Add runs that vary several inputs at once. “locum design --existing” lists some.")
    if weak := [output for output in outputs if output.errors and max(output.rrms, output.errors.rrms) >= _GOOD_RRMS]:
        lines += _for_accuracy(model, weak)
    if model.run_count < _FEW_RUNS:
        lines.append("With so few runs, the error estimate is itself uncertain. Check it on a few new runs.")
    if narrow := [output.name for output in outputs if output.errors and output.errors.coverage < 0.85]:
        lines.append(f"The intervals of {listing(narrow)} are too narrow. Allow a wider margin.")
    return lines or ["Nothing is needed within the region of the runs. Outside it, these errors do not hold."]


def point_in_words(model: Model, point: Vector) -> str:
    values = model.decode(point[None]).iloc[0].items()
    return listing((f"{name} = {value if isinstance(value, str) else f'{value:.4g}'}" for name, value in values), 10)


def _for_accuracy(model: Model, weak: Sequence[OutputSummary]) -> Iterator[str]:
    noisy = [output.name for output in weak if output.errors and output.errors.noise**2 > 0.5 * output.errors.rrms**2]
    inputs = len(model.domain.free)
    if model.run_count < _RUNS_PER_INPUT * inputs:
        yield (
            f"More runs: {inputs} inputs usually need {_RUNS_PER_INPUT * inputs} or more. "
            "“locum suggest” lists the runs that would help most."
        )
    elif improvable := [output.name for output in weak if output.name not in noisy]:
        yield f"More runs would improve {listing(improvable)}. “locum suggest” lists those that would help most."
    if noisy:
        yield (
            f"The fit takes most of the error in {listing(noisy)} for noise. Two runs at nearly the same point would "
            "show whether it is. If they differ as much, check the solver's convergence, and look for an input that is "
            "missing from the table. If they agree, more runs will help."
        )
    if useless := [output.name for output in weak if output.rrms >= USELESS_RRMS and output.name not in noisy]:
        yield f"The model finds no pattern in {listing(useless)}. Look for an input that is missing from the table."
    for output in weak[:3]:
        if runs := _worst_runs(model, model.outputs.index(output.name)):
            yield (
                f"Most of the error in {output.name} comes from {runs}. "
                "Check those runs, and add runs near them if they are sound."
            )
    if (technique := model.recipe.method.name) != "auto":
        yield f"Only {technique} was tried. The automatic choice may do better."


def _worst_runs(model: Model, o: int) -> str:
    """Up to three runs, in words, if they are a small share of all and cause most of the squared error."""
    if model.runs is None or model.held_out is None:
        return ""
    squares = np.nan_to_num((model.held_out[:, o] - model.runs.y[:, o]) ** 2, posinf=0.0)
    worst = np.argsort(-squares)[: min(3, len(squares) // 20)]
    enough = np.flatnonzero(np.cumsum(squares[worst]) > 0.6 * squares.sum())
    rows = sorted(worst[: enough[0] + 1]) if len(enough) else []
    return " and ".join(f"{named_rows([row])} ({point_in_words(model, model.runs.x[row])})" for row in rows)
