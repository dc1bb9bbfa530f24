"""A report's plain words: how accurate, which inputs matter, what was done to the data, what would help."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from locum.errors import listing
from locum.model import Model
from locum.model.summary import USELESS_RRMS, OutputSummary, described, unused_columns
from locum.reporting.statistics import Statistics

_GRADES = ((0.01, "Very accurate"), (0.05, "Accurate"), (0.2, "Fair"), (USELESS_RRMS, "Rough"))
_GOOD_RRMS = 0.05
_NEGLIGIBLE = 0.01  # of the variance
_RUNS_PER_INPUT = 10  # the usual first design (Loeppky, Sacks and Welch 2009)
_FEW_RUNS = 20


def accuracy(output: OutputSummary) -> str:
    errors = output.errors
    if errors is None or math.isnan(errors.rms):
        return "Unknown: the model was not validated."
    if math.isnan(errors.rrms):
        return "It has the same value in every run, and the model predicts that value."
    grade = next((word for limit, word in _GRADES if errors.rrms < limit), "Not usable")
    return (
        f"{grade}: {output.verdict}. On runs that the model had not seen, it missed by {errors.rms:.2g} "
        f"typically (RMS) and by {errors.max:.2g} at worst. "
        f"Its 95% intervals held {errors.coverage:.0%} of them."
    )


def influence(model: Model, output: OutputSummary, statistics: Statistics) -> str:
    if output.rrms >= USELESS_RRMS:
        return "The model is too inaccurate to tell."
    if statistics.indices is None:
        return "Unknown."
    own = statistics.indices.as_dict()["outputs"][output.name]
    if not own["variance"] > 0:
        return "None: it does not vary."
    if len(model.inputs) == 1:
        return f"{described(model, model.input_names[0])} is the only input."
    total = own["total"]
    order = sorted(model.domain.free.tolist(), key=lambda j: -total[j])
    strong = [f"{described(model, model.input_names[j])} {total[j]:.0%}" for j in order if total[j] >= _NEGLIGIBLE]
    weak = [model.input_names[j] for j in order if total[j] < _NEGLIGIBLE]
    words = [f"Share of its variance that each input has a part in: {listing(strong, 6)}."] if strong else []
    if weak:
        words.append(f"Below 1%: {listing(weak, 6)}.")
    if still := [name for j, name in enumerate(model.input_names) if j not in order]:
        words.append(f"The runs cannot tell what {listing(still, 6)} would do alone.")
    if (together := 1 - sum(own["first"])) > 0.1 and not statistics.indices.scenario.conditional:
        words.append(f"Inputs acting together account for {together:.0%}.")
    return " ".join(words)


def failures(model: Model) -> str:
    failure = model.details.get("failure", {})
    if "rule" not in failure:
        return ""
    words = (
        f"{failure['failed_runs']:,} runs failed. Where to expect a failure: {failure['rule']}. "
        f"That is right for {failure['rule_accuracy']:.0%} of the runs."
    )
    if "accuracy" in failure:
        words += f" The model's own forecast of failure was right for {failure['accuracy']:.0%} of held-out runs."
    return words


def treatment(model: Model) -> list[str]:
    lines = list(model.details["notices"])
    if unused := unused_columns(model):
        lines.append(f"Columns not used: {unused}.")
    logs = {name: None for entry in model.details["outputs"].values() for name in entry.get("logs", ())}
    if logs:
        lines.append(f"Logarithms of {listing(logs)} were used in fitting. All results are in the original units.")
    return lines or ["Nothing: every run was used as it is."]


def advice(model: Model, outputs: Sequence[OutputSummary]) -> list[str]:
    if model.errors is None:
        return ["Validate the model before relying on it: fit it with cross-validation, or test it on new runs."]
    lines: list[str] = []
    if weak := [output for output in outputs if output.rrms >= _GOOD_RRMS]:
        lines += _for_accuracy(model, weak)
    if model.details["rows"] < _FEW_RUNS:
        lines.append("With so few runs, the error estimate is itself uncertain. Check it on a few new runs.")
    if narrow := [output.name for output in outputs if output.errors and output.errors.coverage < 0.85]:
        lines.append(f"The intervals of {listing(narrow)} are too narrow. Allow a wider margin.")
    return lines or ["Nothing is needed within the region of the runs. Outside it, these errors do not hold."]


def _for_accuracy(model: Model, weak: Sequence[OutputSummary]) -> Iterator[str]:
    details = model.details["outputs"]
    noisy = [o.name for o in weak if o.errors and details[o.name].get("noise_std", 0) > 0.8 * o.errors.rms]
    wanted = _RUNS_PER_INPUT * len(model.domain.free)
    if min(details[output.name]["distinct_rows"] for output in weak) < wanted:
        yield (
            f"More runs: {len(model.domain.free)} inputs usually need {wanted} or more. "
            "“locum suggest” lists the runs that would help most."
        )
    elif smooth := [output.name for output in weak if output.name not in noisy]:
        yield f"More runs would improve {listing(smooth)}. “locum suggest” lists those that would help most."
    if unexplained := [o.name for o in weak if o.name in noisy or o.rrms >= USELESS_RRMS]:
        yield (
            f"Much of the error in {listing(unexplained)} looks like scatter that the inputs do not explain. "
            "Check the solver's convergence, and look for an input that is missing from the table."
        )
    for output in weak[:3]:
        if rows := _dominant_rows(model, model.outputs.index(output.name)):
            yield (
                f"Most of the error in {output.name} comes from row(s) {listing(rows)}, counted from 0. "
                "Check those runs, and add runs near them if they are sound."
            )
    if model.details["technique"] != "auto":
        yield f"Only {model.details['technique']} was tried. The automatic choice may do better."


def _dominant_rows(model: Model, o: int) -> list[int]:
    """Up to three runs, if they are a small share of all and cause most of the squared error."""
    if model.runs is None or model.held_out is None:
        return []
    squares = np.nan_to_num((model.held_out[:, o] - model.runs.y[:, o]) ** 2, posinf=0.0)
    worst = np.argsort(-squares)[: min(3, len(squares) // 20)]
    enough = np.flatnonzero(np.cumsum(squares[worst]) > 0.6 * squares.sum())
    return sorted(worst[: enough[0] + 1].tolist()) if len(enough) else []
