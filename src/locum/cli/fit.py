from pathlib import Path
from typing import Annotated

import typer

from locum.cli.arguments import Block, Decimal, FailedValue, Missing, Separator, Sheet, Text, check_destination
from locum.cli.console import show
from locum.cli.report import write_report
from locum.errors import LocumError
from locum.files import MODEL, REPORT

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".parquet", ".toml")


def _names(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="A,B", help=description)


def fit(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The runs: CSV or other text, xlsx, Parquet.")],
    outputs: Annotated[
        list[str] | None, _names("The columns to predict. A pattern such as 'p_*' names several.")
    ] = None,
    inputs: Annotated[
        list[str] | None, _names("The columns to predict from. By default, all but labels, run numbers and results.")
    ] = None,
    technique: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as gp or sparse_pce. By default, locum chooses.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The model file. By default, TABLE's name.locum."),
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file with distributions and any other option.")
    ] = None,
    cv: Annotated[str | None, typer.Option(metavar="N|loo|none", help="The validation folds.")] = None,
    cv_by: Annotated[
        list[str] | None, _names("Validate by holding out together the rows that agree in these columns.")
    ] = None,
    failed_value: FailedValue = None,
    failed: Annotated[
        str | None, typer.Option(metavar="drop|raise|predict", help="What to do about failed runs.")
    ] = None,
    effort: Annotated[int | None, typer.Option(metavar="1..5", help="More searches further.")] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Keep the best model found by then.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Decides every random choice.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    runs: Annotated[bool, typer.Option(help="Keep the runs in the model file, for reports and refits.")] = True,
    block: Block = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    missing: Missing = None,
    text: Text = None,
) -> None:
    """Build a validated model from a table of runs.

    Ctrl-C ends the search and keeps the best model so far. A second Ctrl-C aborts.
    """
    output = output or _default_output(table)
    check_destination(output, table, config, kind=MODEL)
    check_destination(report, table, config, output, kind=REPORT)
    if output.suffix.lower() in _TABLE_SUFFIXES:
        raise LocumError(f"{output} is named like a table, and is to be a model. End it in .locum.")
    if report is not None:
        from locum import reporting

        reporting.require_html_name(report)

    from locum.cli.fit_config import read_settings
    from locum.cli.fit_table import fit_table
    from locum.cli.summary import show_summary
    from locum.model import load

    settings = read_settings(config, context.params)
    if "base" in settings:
        check_destination(output, settings["base"])
        settings["base"] = load(settings["base"])
    model = fit_table(table, settings)
    model.save(output, runs=runs)
    show_summary(model)
    show(f"\nSaved {output}")
    if report is not None:
        write_report(model, report)


def _default_output(table: Path) -> Path:
    path = Path(f"{table.stem}.locum")
    if path.exists():
        raise LocumError(f"{path} exists. Replace it with -o {path}, or choose another name.")
    return path
