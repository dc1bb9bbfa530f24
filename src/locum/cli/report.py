from pathlib import Path
from typing import Annotated

import typer

from locum.cli.arguments import ModelFile, check_destination
from locum.cli.console import show


def report(
    model_file: ModelFile, target: Annotated[Path, typer.Argument(metavar="FILE", help="The HTML file to write.")]
) -> None:
    """Write a report on a model, as one HTML file."""
    check_destination(target, model_file)

    from locum import reporting
    from locum.model import load

    reporting.report(load(model_file), target)
    show(f"Wrote {target}")
