"""A model in a few words, for the command line, the report and notebooks."""

import math
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from locum.errors import listing

if TYPE_CHECKING:
    from locum.model.model import Model
    from locum.validation.metrics import Errors


INPUT_HEADINGS = ("input", "values in the runs", "distribution")
USELESS_RRMS = 0.9  # chance alone takes an estimate from few runs this far below 1
_WEAK_RRMS = 0.67
_EXACT_RRMS = 1e-6
_MOST_SHOWN = 30  # outputs in a notebook


@dataclass(frozen=True)
class OutputSummary:
    """`errors` is None for a model that was not validated."""

    name: str
    technique: str
    errors: Errors | None

    HEADINGS = (
        "output",
        "technique",
        "expected RRMS",
        "measured RRMS",
        "RMS error",
        "max error",
        "in 95% interval",
        "verdict",
    )

    @property
    def rrms(self) -> float:
        """The expected RRMS, for ranking outputs: 0 where it is undefined."""
        return self.errors.expected if self.errors and self.errors.expected > 0 else 0.0

    @property
    def verdict(self) -> str:
        """How the model compares with predicting the mean of the runs."""
        if self.errors is None or math.isnan(self.errors.rms):
            return "not validated"
        rrms = self.errors.expected
        if math.isnan(rrms):
            return "constant"
        if rrms >= USELESS_RRMS:
            return "no better than the mean"
        if rrms >= _WEAK_RRMS:
            return "only a little better than the mean"
        if rrms < _EXACT_RRMS:
            return "over a million times better than the mean"
        return f"{float(f'{1 / rrms:.2g}'):,g} times better than the mean"

    @property
    def outlook(self) -> str:
        """The range of the expected error, the part that noise has in the measured one, and what more runs would do."""
        if (errors := self.errors) is None or not errors.runs_to_halve > 0 or errors.expected < _EXACT_RRMS:
            return ""
        words = f"Its RRMS is probably {errors.expected_low:.2g} to {errors.expected_high:.2g}."
        if errors.noise > 0.5 * errors.rrms:
            words += f" Noise of about {errors.noise:.2g} is part of the measured RRMS, but not of this."
        if math.isinf(errors.runs_to_halve):
            return f"{words} More runs would hardly lower it with this technique."
        return f"{words} Roughly {float(f'{errors.runs_to_halve:.1g}'):,.0f} more runs would halve it."

    def cells(self) -> list[str]:
        """A cell for each of `HEADINGS`."""
        errors = self.errors
        figures = ["-"] * 5
        if errors is not None:
            figures = [
                *map(figure, (errors.expected, errors.rrms, errors.rms, errors.max)),
                figure(errors.coverage, ".0%"),
            ]
        return [self.name, self.technique, *figures, self.verdict]


def figure(value: float, style: str = ".3g") -> str:
    return "-" if math.isnan(value) else format(value, style)


def summarise(model: Model, errors: Errors | None = None) -> list[OutputSummary]:
    """Each output with the given errors, or else with its cross-validated ones."""
    errors = errors or model.errors
    return [
        OutputSummary(name, str(model.details["outputs"][name]["technique"]), errors and errors[o])
        for o, name in enumerate(model.outputs)
    ]


def input_cells(model: Model) -> list[list[str]]:
    """For each input, a cell for each of `INPUT_HEADINGS`."""
    return [
        [
            described(model, each.name),
            listing(each.categories, 12) if each.categories else f"{each.low:.6g} to {each.high:.6g}",
            str(each.marginal or "not given"),
        ]
        for each in model.inputs
    ]


def described(model: Model, name: str) -> str:
    """A column's name, with the description or the unit that its table gave."""
    table = model.details.get("table", {})
    if label := table.get("labels", {}).get(name):
        return f"{name} ({label})"
    unit = table.get("units", {}).get(name, "").strip("[]()")
    return name if unit in ("", "-", "1") else f"{name} [{unit}]"


def unused_columns(model: Model) -> str:
    """The columns of the model's table that it does not use, with the reasons."""
    reasons: dict[str, list[str]] = {}
    for name, why in model.details.get("table", {}).get("left_out", {}).items():
        reasons.setdefault(why, []).append(name)
    return "; ".join(f"{listing(names)} ({why})" for why, names in reasons.items())


def notebook_html(model: Model) -> str:
    def row(cells: list[str] | tuple[str, ...], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    outputs = summarise(model)
    body = "".join(row(output.cells(), "td") for output in outputs[:_MOST_SHOWN])
    lines = [f"And {len(outputs) - _MOST_SHOWN} more outputs."] * (len(outputs) > _MOST_SHOWN)
    notes = "".join(f"<li>{escape(line)}</li>" for line in [*lines, *model.notices])
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'  # a name with dollar signs is no formula
        f"<p><b>locum.Model</b> from {model.run_count:,} runs of "
        f"{escape(listing(model.input_names, 20))}. Measured errors are cross-validated.</p>"
        f"<table><thead>{row(OutputSummary.HEADINGS, 'th')}</thead><tbody>{body}</tbody></table>"
        f"{f'<ul>{notes}</ul>' if notes else ''}</div>"
    )
