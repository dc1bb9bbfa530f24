from pathlib import Path
from typing import Annotated

import typer

from locum.cli import arguments
from locum.cli.arguments import AsJson, Block, Decimal, FailedValue, Missing, ModelFile, Separator, Sheet
from locum.cli.console import show, show_json
from locum.errors import LocumError


def validate(
    model_file: ModelFile,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Runs that the model has not seen.")],
    as_json: AsJson = False,
    failed_value: FailedValue = None,
    block: Block = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    missing: Missing = None,
) -> None:
    """Measure a model's errors on a test set."""
    from locum.cli.points import validation_set
    from locum.cli.summary import show_errors
    from locum.model import load
    from locum.tables import Reading, open_table

    markers = arguments.failed_values(failed_value or [])
    if not isinstance(markers, list):
        raise LocumError("validate takes only numbers for --failed-value. It applies the model's own setting too.")
    model = load(model_file)
    reading = Reading(block=block, sheet=sheet, separator=separator, decimal=decimal, missing=missing or ())
    runs = open_table(table, reading)
    with runs.numbered_rows():
        x, y = validation_set(model, runs, markers)
        errors = model.validate(x, y)
    if as_json:
        show_json(errors.as_dict())
    else:
        show(f"Errors on the {len(x):,} runs of {table}:")
        show_errors(model, errors)
