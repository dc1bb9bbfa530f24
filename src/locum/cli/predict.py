from pathlib import Path
from typing import Annotated

import typer

from locum.cli import arguments
from locum.cli.arguments import Block, CsvFile, Decimal, Missing, ModelFile, Separator, Sheet
from locum.cli.console import counting
from locum.errors import notify


def predict(
    model_file: ModelFile,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The points, with a column for each input.")],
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
    """Predict at each row of a table, as CSV.

    The table's columns pass through. The last column, `inside`, is false where the runs do not reach.
    """
    arguments.check_destination(output, model_file, table)

    from locum.cli.predictions import Wanted, predictions
    from locum.model import load
    from locum.tables import table_pieces, write_csv

    model, wanted = load(model_file), Wanted(std, interval, noise, gradient)
    reading = arguments.reading_of(block=block, sheet=sheet, separator=separator, decimal=decimal, missing=missing)
    rows = outside = 0
    with arguments.csv_destination(output) as stream, counting("rows", not stream.isatty()) as advance:
        for piece in table_pieces(table, reading):
            for columns, inside in predictions(model, piece, wanted):
                write_csv(stream, columns, header=rows == 0)
                rows, outside = rows + len(inside), outside + int((~inside).sum())
                advance(len(inside))
    if outside:
        notify(f"{outside:,} of {rows:,} rows lie outside the region of the runs: see the column 'inside'.")
