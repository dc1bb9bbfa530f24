from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from locum.cli.arguments import CsvFile, StudyFile, check_destination, csv_destination, table_kind


def design(
    study: StudyFile,
    n: Annotated[
        int | None,
        typer.Option("-n", metavar="N", help="How many points. By default the study's initial, or 10 an input."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="lhs, random, sobol, halton or factorial.")] = "lhs",
    existing: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Points already run. New ones fill their gaps.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Decides every random choice.")] = None,
    output: CsvFile = None,
) -> None:
    """Write points at which to run a solver by hand, as CSV. Only the study's [inputs] are needed."""
    from locum import designs
    from locum.cli.study_config import read_study
    from locum.inputs import InputSpace
    from locum.tables import Reading, open_table, write_csv

    settings = read_study(study, {"initial": n, "seed": seed})
    inputs = settings["inputs"]
    kind = table_kind("a table of this study's inputs alone", lambda names: set(names) <= set(inputs))
    check_destination(output, study, existing, settings["journal"], settings.get("start"), kind=kind)
    categorical = [axis.name for axis in InputSpace.of(inputs).variables if axis.categories]
    table = open_table(existing, Reading(text=categorical)) if existing else None
    count = settings.get("initial", 10 * len(inputs))
    with table.numbered_rows() if table else nullcontext():
        made = table.frame(list(inputs)) if table else None
        points = designs.design(inputs, count, method, existing=made, seed=settings.get("seed", 0))
    with csv_destination(output) as stream:
        write_csv(stream, points)
