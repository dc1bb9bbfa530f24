from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from locum.cli.arguments import ModelFile, check_destination
from locum.cli.console import show
from locum.errors import numbered_rows
from locum.files import REPORT

if TYPE_CHECKING:
    from locum.model import Model


def report(
    model_file: ModelFile, target: Annotated[Path, typer.Argument(metavar="FILE", help="The HTML file to write.")]
) -> None:
    """Write a report on a model, as one HTML file."""
    check_destination(target, model_file, kind=REPORT)

    from locum.model import load

    write_report(load(model_file), target)


def write_report(model: Model, path: Path) -> None:
    from locum import reporting

    with rows_as_in_file(model):
        reporting.report(model, path)
    show(f"Wrote {path}")


def rows_as_in_file(model: Model) -> AbstractContextManager[None]:
    """Within this block, messages number the model's runs as in the file that `locum fit` read."""
    if not (numbering := model.details.get("table", {}).get("numbering")):
        return nullcontext()
    lines = [line for first, last in numbering["spans"] for line in range(first, last + 1)]
    return numbered_rows(lines, numbering["word"])
