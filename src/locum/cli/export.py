from pathlib import Path
from typing import Annotated

import typer

from locum.cli.arguments import ModelFile
from locum.cli.console import show


def export(
    model_file: ModelFile,
    target: Annotated[Path, typer.Argument(metavar="FILE", help="Ends in .c, .fmu, .onnx, .m, .py or .xlsx.")],
    std: Annotated[bool, typer.Option("--std", help="Add the error bar.")] = False,
    margin: Annotated[
        bool, typer.Option("--margin", help="Add the distance to the edge of the training data.")
    ] = False,
    failure_probability: Annotated[
        bool, typer.Option("--failure-probability", help="Add the probability that a run fails.")
    ] = False,
    binary: Annotated[bool, typer.Option(help="FMU: compile it for this machine too.")] = True,
    packed: Annotated[bool, typer.Option("--packed", help="ONNX: one input and one output tensor.")] = False,
    category_names: Annotated[bool, typer.Option("--category-names", help="ONNX: take categories as text.")] = False,
) -> None:
    """Write a model for use without locum."""
    from locum.export import export as write
    from locum.model import load

    options: dict[str, bool] = {} if binary else {"binary": False}
    options |= {name: True for name, given in [("packed", packed), ("category_names", category_names)] if given}
    extras = {"std": std, "margin": margin, "failure_probability": failure_probability}
    for path in write(load(model_file), target, **extras, **options):
        show(f"Wrote {path}")
