"""A model's summary on the terminal."""

from locum.cli.console import show, show_table
from locum.errors import listing
from locum.model import Model
from locum.model.summary import OutputSummary, summarise, unused_columns
from locum.validation import Errors

_MOST_OUTPUTS = 40
_MOST_OUTLOOKS = 5


def show_summary(model: Model) -> None:
    table = model.details.get("table", {})
    show(f"Runs:     {model.run_count:,}" + (f" from {table['file']}" if table else ""))
    names = [f"{each.name} (category)" if each.categories else each.name for each in model.inputs]
    show(f"Inputs:   {listing(names, 100)}")
    if unused := unused_columns(model):
        show(f"Not used: {unused}")
    show("\nThe error to expect at new points, and the errors measured by cross-validation:" if model.errors else "")
    show_errors(model, model.errors)
    for output in sorted(summarise(model), key=lambda output: -output.rrms)[:_MOST_OUTLOOKS]:
        if output.outlook:
            show(f"{output.name}: {output.outlook}")


def show_errors(model: Model, errors: Errors | None) -> None:
    outputs = summarise(model, errors)
    if len(outputs) > _MOST_OUTPUTS:
        show(f"These are the {_MOST_OUTPUTS} least accurate of {len(outputs)} outputs.")
        show("`locum info --json` and `locum validate --json` give the errors of all.")
        outputs.sort(key=lambda output: -output.rrms)
    show_table(OutputSummary.HEADINGS, [output.cells() for output in outputs[:_MOST_OUTPUTS]])
    if errors is not None:
        show("RRMS is the RMS error over the output's standard deviation.")
