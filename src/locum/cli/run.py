from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locum.cli.arguments import StudyFile, check_destination, csv_destination, table_kind
from locum.cli.console import show, tell
from locum.cli.report import write_report
from locum.files import MODEL, REPORT

if TYPE_CHECKING:
    from locum.model import Model

_REASONS = {
    "tolerance": "the tolerance of {tolerance} is met",
    "acquisition": "the acquisition rule has its answer",
    "budget": "the budget of {budget} runs is spent",
    "failures": "runs kept failing",
    "exhausted": "every point has been run",
}
_INTERRUPTED = 130


def run(
    study: StudyFile,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The model file. By default, STUDY's name.locum."),
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")] = None,
    table: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the runs as CSV.")] = None,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most runs to make in all.")] = None,
    tolerance: Annotated[float | None, typer.Option(metavar="RRMS", help="The error to stop at.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="How many runs to make at once.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    harmless: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A change since the earlier runs that does not affect results. Repeatable."),
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Only end the study's runs that are under way.")] = False,
) -> None:
    """Run a solver where that helps most, and build its model. The same command resumes the study."""
    from locum.cli.study_config import command_from, read_study

    given = {"budget": budget, "tolerance": tolerance, "workers": workers, "scheduler": scheduler}
    settings = read_study(study, given)
    if stop:
        from locum.studies import stop_runs

        return show(f"Stopped {stop_runs(settings['journal'])} run(s).")
    output = output or study.with_suffix(".locum")
    paths = [study, settings["journal"], settings.get("start")]
    for path, kind in ((output, MODEL), (report, REPORT)):
        check_destination(path, *paths, kind=kind)
        paths.append(path)
    command = command_from(settings.pop("command", None), settings.get("outputs"), study)
    columns = [*settings["inputs"], *command.outputs]
    check_destination(
        table, *paths, kind=table_kind("a table of this study's runs", lambda names: set(names) <= set(columns))
    )
    if harmless:
        declared = settings.get("harmless", [])
        settings["harmless"] = [*harmless, *([declared] if isinstance(declared, str) else declared)]
    model = _adapted(command, settings, study)
    model.save(output)
    _show_study(model)
    show(f"\nSaved {output}")
    if table is not None:
        _write_runs(model, table)
    if report is not None:
        write_report(model, report)


def _adapted(command: Any, settings: dict[str, Any], study: Path) -> Model:
    from locum.cli.fit_table import dask_client
    from locum.studies import adapt

    try:
        with dask_client(settings.pop("scheduler", None)) as executor:
            return adapt(command, **settings, executor=executor, progress=True)
    except KeyboardInterrupt:
        tell(
            f"Interrupted. Runs under way go on: `locum run {study}` collects them and resumes, and "
            f"`locum run {study} --stop` ends them."
        )
        raise typer.Exit(_INTERRUPTED) from None


def _show_study(model: Model) -> None:
    from locum.cli.summary import show_summary

    study = model.details["study"]
    show(f"Stopped after {study['runs']} runs: {_REASONS[study['stopped']].format(**study)}.")
    if failed := study["failed"]:
        tell(f"{len(failed)} run(s) failed. The latest, run {failed[-1]['run']}: {failed[-1]['error']}")
    show_summary(model)
    if best := study.get("best"):
        show("\nThe best run" + ("" if best["run"] is None else f", number {best['run']}") + ":")
        for name, value in [*best["inputs"].items(), *best["outputs"].items()]:
            show(f"  {name} = {value}")


def _write_runs(model: Model, path: Path) -> None:
    from locum.tables import write_csv

    runs = model.training_runs("The table")
    with csv_destination(path) as stream:
        write_csv(stream, dict(model.decode(runs.x).items()) | dict(zip(model.outputs, runs.y.T, strict=True)))
    show(f"Wrote {path}")
