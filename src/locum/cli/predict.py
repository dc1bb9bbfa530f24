import os
from pathlib import Path
from typing import Annotated

import typer

from locum.cli import arguments
from locum.cli.arguments import Block, CsvFile, Decimal, Missing, ModelFile, Separator, Sheet
from locum.cli.console import counting
from locum.errors import LocumError, notify

_PREDICTIONS = arguments.table_kind("a table of predictions", lambda names: names[-1].rstrip("_") == "inside")


def predict(
    model_file: ModelFile,
    points: Annotated[
        list[str],
        typer.Argument(metavar="TABLE | NAME=VALUE...", help="A table with a column for each input, or one point."),
    ],
    std: Annotated[bool, typer.Option("--std", help="Add the expected size of each error.")] = False,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add intervals of this probability, such as 0.95.")
    ] = None,
    noise: Annotated[
        bool, typer.Option("--noise", help="Make --std and --interval those of a new, noisy observation.")
    ] = False,
    gradient: Annotated[bool, typer.Option("--gradient", help="Add the derivatives by each input.")] = False,
    output: CsvFile = None,
    block: Block = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    missing: Missing = None,
) -> None:
    """Predict at each row of a table, or at one point such as mach=0.7 alpha=3, as CSV.

    The table's columns pass through. The last column, `inside`, is false where the runs do not reach.
    """
    is_table = len(points) == 1 and ("=" not in points[0] or os.path.exists(points[0]))
    table = Path(points[0]) if is_table else None
    arguments.check_destination(output, model_file, table, kind=_PREDICTIONS)
    if noise and not std and interval is None:
        raise LocumError("--noise widens the error bars. Ask for them with --std or --interval.")

    from locum.cli.points import one_point
    from locum.cli.predictions import Extras, predictions
    from locum.model import load
    from locum.tables import Reading, table_pieces, write_csv

    model, extras = load(model_file), Extras(std, interval, noise, gradient)
    reading = Reading(block=block, sheet=sheet, separator=separator, decimal=decimal, missing=missing or ())
    pieces = table_pieces(table, reading) if table else [one_point(model, points, reading)]
    rows = outside = 0
    with arguments.csv_destination(output) as stream, counting("rows", not stream.isatty()) as advance:
        for piece in pieces:
            for columns, inside in predictions(model, piece, extras):
                write_csv(stream, columns, header=rows == 0)
                rows, outside = rows + len(inside), outside + int((~inside).sum())
                advance(len(inside))
    if outside:
        which = f"{outside:,} of {rows:,} rows lie" if table else "The point lies"
        notify(f"{which} outside the region of the runs: see the column 'inside'.")
