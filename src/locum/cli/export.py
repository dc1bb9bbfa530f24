from pathlib import Path
from typing import Annotated

import typer

from locum.cli.arguments import ModelFile, check_destination
from locum.cli.console import show


def export(
    model_file: ModelFile,
    target: Annotated[Path, typer.Argument(metavar="FILE", help="Its suffix picks the format, such as .c.")],
) -> None:
    """Write a model for use without locum."""
    check_destination(target, model_file)

    from locum.modelling import load

    load(model_file).export(target)
    show(f"Wrote {target}")
