"""`adapt`: from a simulator to a model, in as few runs as will do."""

import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from locum.acquisition.goal import Goal
from locum.acquisition.rule import AcquisitionRule
from locum.errors import LocumError, listing, whole_number
from locum.execution import supervisor
from locum.execution.command import Command, Location, output_names
from locum.execution.dispatch import Dispatcher
from locum.execution.function import Function
from locum.execution.journal import Journal
from locum.execution.resuming import open_journal
from locum.execution.simulator import Simulator
from locum.inputs import InputSpace
from locum.model import Model
from locum.model.progress import Progress
from locum.problems import Problem
from locum.studies.earlier_runs import EarlierRuns
from locum.studies.history import RunHistory
from locum.studies.loop import Study
from locum.studies.progress import status_reporter
from locum.studies.rounding import as_received, check_resolution, region_for
from locum.studies.settings import Settings
from locum.training import Technique


def adapt(
    simulator: Any,
    inputs: Any,
    technique: str | Technique | None = None,
    *,
    tolerance: float | None = None,
    budget: int | None = None,
    journal: Location | None = None,
    harmless: Sequence[str] | str = (),
    start: Any = None,
    outputs: Sequence[str] | None = None,
    vectorized: bool = False,
    maximize: str | int | None = None,
    minimize: str | int | None = None,
    limits: Any = None,
    acquisition: AcquisitionRule | None = None,
    initial: int | None = None,
    batch: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    seed: int = 0,
    progress: Progress = False,
    **options: Any,
) -> Model:
    """Run a simulator where that helps most, until the model meets the tolerance or the budget is spent.

    `details["study"]` of the result says why it `stopped`, and has the `history` of its errors, the runs that
    `failed`, and with an objective the `best` run.

    Args:
        simulator: A `locum.Command`, or a function of one point, an array that the inputs' names index too.
            It returns a number, a list or a dict. An exception or NaN marks a failed run.
        inputs: A distribution, a `(low, high)` pair or a list of categories for each, in a list or by name.
        technique: As for `fit`; by default "auto", or "gp" with an objective.
        tolerance: The validated RRMS at which to stop. Without a budget or an objective, 0.01.
        budget: The most runs to make, counting the journal's but not those of `start`.
        journal: A file that records each run. The same call resumes from it.
        harmless: The names of changes since the journal's runs that do not affect results, such as a licence
            server's variable. Any other change of the simulator, its files or its environment is refused.
        start: Earlier runs: a table, a pair (x, y), a model, or the file of a table, a model or a journal.
        outputs: Names for a function's outputs, or those of a dict to use.
        vectorized: The function takes an array with a row for each point.
        maximize: The output to make greatest; True for the only output.
        minimize: The output to make least.
        limits: `{output: (low, high)}`, with None for an open end.
        acquisition: A `locum.acquisition.AcquisitionRule` of your own, to choose the points.
        initial: The size of the first design, counting the runs of `start`.
        batch: The number of runs between fits. With it, the study is the same on any number of workers.
        workers: How many runs may be under way at once. By default one, or all that the executor takes.
        executor: A `concurrent.futures` executor or a Dask client.
        seed: Decides every random choice.
        progress: True to show it on standard error, or a function of (runs ended, budget).
        options: Further options of `fit`, such as `effort`, `transform` or `bounds`.
    """
    declared, names = InputSpace.of(inputs), _output_names(simulator, outputs)
    solver = _as_simulator(simulator, declared, names, vectorized)
    solver.check(declared, local=executor is None)
    space = as_received(declared, solver)
    settings = Settings.of(
        space,
        technique,
        Goal.of(maximize, minimize, limits),
        acquisition=acquisition,
        outputs=names,
        tolerance=tolerance,
        budget=budget,
        initial=initial,
        batch=batch,
        seed=seed,
        options=options,
    )
    workers = None if workers is None else whole_number(workers, "workers", 1)
    harmless = [harmless] if isinstance(harmless, str) else harmless
    if not isinstance(harmless, list | tuple | set):
        raise LocumError(f"harmless takes the names of the changes, as the refusal lists them, not {harmless!r}.")
    if journal is not None and not isinstance(journal, str | os.PathLike):
        raise LocumError(f"journal must be a file name, such as 'runs.jsonl', not {journal!r}.")
    path = None if journal is None else _real(journal)
    resuming = path is not None and path.exists()
    earlier = None if isinstance(start, str | os.PathLike) and _real(start) == path else EarlierRuns.of(start, space)
    if settings.budget == 1 and start is None:
        raise LocumError("A model needs two runs or more. Raise the budget.")
    region = region_for(space, solver)
    check_resolution(region, refuse=not resuming)
    settings.try_out()
    path, home = _journal_and_home(simulator, path, executor)
    with (
        open_journal(path, solver, declared, home, harmless) as record,
        status_reporter(progress) as report,
        closing(Dispatcher(solver, record, workers, executor, harmless)) as dispatcher,
    ):
        RunHistory.of(settings, record, earlier)  # refuses outputs that do not match, before any run
        return Study(settings, region, earlier, record, dispatcher, executor, report).run()


def stop_runs(journal: Location) -> int:
    """End the commands that a study has under way, and return their number. Resuming makes those runs again."""
    home = Journal.read(_real(journal)).home
    return 0 if home is None else supervisor.stop(home)


def _real(path: Location) -> Path:
    return Path(os.path.realpath(path))


def _as_simulator(given: Any, space: InputSpace, outputs: Sequence[str] | None, vectorized: bool) -> Simulator:
    if isinstance(given, Command):
        if vectorized:
            raise LocumError("A command makes one run at a time, so it cannot be vectorized.")
        return given
    if not callable(given):
        raise LocumError(f"The simulator must be a function of a point or a locum.Command, not {given!r}.")
    return Function(given, tuple(space.names), space.named, outputs, bool(vectorized))


def _output_names(simulator: Any, given: Any) -> list[str] | None:
    """The outputs' names, if they are known before the first run."""
    names = None if given is None else list(output_names(given))
    if isinstance(simulator, Command) and not set(names or ()) <= set(simulator.outputs):
        raise LocumError(f"The command's outputs are {listing(simulator.outputs)}. Name them in locum.Command.")
    return names or (list(simulator.outputs) if isinstance(simulator, Command | Problem) else None)


def _journal_and_home(simulator: Any, path: Path | None, executor: Any) -> tuple[Path | None, Path | None]:
    """The journal's path, and the folder for the runs' files. A command always has both, so it can be resumed."""
    beside = path and path.with_name("runs" if path.stem == "runs" and path.suffix else f"{path.stem}-runs")
    if not isinstance(simulator, Command):
        return path, None if executor is None else beside
    home = Path(simulator.folder or beside or Path(simulator.here) / "runs")
    for folder in simulator.files:
        if any(_real(each).is_relative_to(_real(folder)) for each in (home, path or home)):
            raise LocumError(f"{folder} is copied for every run, so the journal and the runs must lie outside it.")
    if path is not None:
        return path, home
    try:
        home.mkdir(parents=True, exist_ok=True)
        home = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home)).resolve()
    except OSError as error:
        raise LocumError(f"Cannot make the runs' folder {home}: {error.strerror}.") from error
    return home / "journal.jsonl", home
