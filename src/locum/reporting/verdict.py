"""The report's verdict: how accurate the model is, which inputs matter, and what was done to the data."""

import math

from locum.errors import listing
from locum.model import Model
from locum.model.summary import USELESS_RRMS, OutputSummary, described, unused_columns
from locum.reporting.statistics import Statistics

_GRADES = ((0.01, "Very accurate"), (0.05, "Accurate"), (0.2, "Fair"), (USELESS_RRMS, "Rough"))
_NEGLIGIBLE = 0.01  # of the variance


def accuracy(output: OutputSummary) -> str:
    errors = output.errors
    if errors is None or math.isnan(errors.rms):
        return "Unknown: the model was not validated."
    if math.isnan(errors.rrms):
        return "It has the same value in every run, and the model predicts that value."
    grade = next((word for limit, word in _GRADES if errors.expected < limit), "Not usable")
    return (
        f"{grade}: {output.verdict}. {output.outlook} On runs that the model had not seen, it was off by "
        f"{errors.rms:.2g} typically (RMS), and by {errors.max:.2g} at worst. "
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
    one_at_a_time = model.domain.baseline is not None
    shares = own["first" if one_at_a_time else "total"]
    order = sorted((j for j in model.domain.free.tolist() if not math.isnan(shares[j])), key=lambda j: -shares[j])
    strong = [f"{described(model, model.input_names[j])} {shares[j]:.0%}" for j in order if shares[j] >= _NEGLIGIBLE]
    meaning = "explains alone, if their effects simply add" if one_at_a_time else "has a part in"
    words = [f"Share of its variance that each input {meaning}: {listing(strong, 6)}."] if strong else []
    if weak := [model.input_names[j] for j in order if shares[j] < _NEGLIGIBLE]:
        words.append(f"Below 1%: {listing(weak, 6)}.")
    if unknown := [name for j, name in enumerate(model.input_names) if j not in order]:
        words.append(f"The runs cannot tell what {listing(unknown, 6)} would do alone.")
    scenario = statistics.indices.scenario
    if one_at_a_time:
        words.append("The runs vary one input at a time, so they cannot tell how inputs act together.")
    elif scenario.untested:
        words.append("These shares are the model's, and the runs cannot confirm them: see below.")
    elif (together := 1 - sum(own["first"])) > 0.1 and not scenario.conditional:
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
    lines = list(model.notices)
    if unused := unused_columns(model):
        lines.append(f"Columns not used: {unused}.")
    logs = {name: None for entry in model.details["outputs"].values() for name in entry.get("logs", ())}
    if logs:
        lines.append(f"Logarithms of {listing(logs)} were used in fitting. All results are in the original units.")
    return lines or ["Nothing: every run was used as it is."]
