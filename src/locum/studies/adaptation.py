"""`adapt`: from a simulator to a model, in as few runs as will do."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from locum.acquisition.goal import Goal
from locum.errors import LocumError, listing, whole_number
from locum.execution import supervisor
from locum.execution.command import Command, Location, output_names
from locum.execution.dispatch import Dispatcher
from locum.execution.journal import Journal, describe, opened
from locum.execution.simulator import Simulator, user_values
from locum.inputs import InputSpace
from locum.model import Model
from locum.model.progress import Progress
from locum.problems import Problem
from locum.studies.history import Ledger, Start
from locum.studies.loop import Study
from locum.studies.progress import status_reporter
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
    start: Any = None,
    outputs: Sequence[str] | None = None,
    vectorized: bool = False,
    maximize: str | int | None = None,
    minimize: str | int | None = None,
    limits: Any = None,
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
        start: Earlier runs: a table, a pair (x, y), a model, or the file of a table, a model or a journal.
        outputs: Names for a function's outputs, or those of a dict to use.
        vectorized: The function takes an array with a row for each point.
        maximize: The output to make greatest; True for the only output.
        minimize: The output to make least.
        limits: `{output: (low, high)}`, with None for an open end.
        initial: The size of the first design, counting the runs of `start`.
        batch: The runs between fits. Given, the study is the same on any number of workers.
        workers: How many runs may be under way at once. By default one, or all that the executor takes.
        executor: A `concurrent.futures` executor or a Dask client.
        seed: Decides every random choice.
        progress: True to show it on standard error, or a function of (runs ended, budget).
        options: Further options of `fit`, such as `effort`, `transform` or `bounds`.
    """
    space, goal = InputSpace.of(inputs), Goal.of(maximize, minimize, limits)
    sizes = {"tolerance": tolerance, "budget": budget, "initial": initial, "batch": batch, "seed": seed}
    settings = Settings.of(space, technique, goal, sizes, options)
    runner = Simulator.of(simulator, space, vectorized)
    workers = None if workers is None else whole_number(workers, "workers", 1)
    names = _outputs(simulator, outputs)
    if isinstance(simulator, Command):
        middle = user_values(space, space.from_unit(np.full((1, len(space.variables)), 0.5))[0])
        simulator.check(dict(zip(runner.names, middle, strict=True)), local=executor is None)
    settings.rehearse(names, start is not None)
    path, home = _places(simulator, journal, executor)
    own = isinstance(start, str | os.PathLike) and path == Path(os.path.realpath(start))
    earlier = Start.of(None if own else start, space)
    identity = {"simulator": runner.identity, "inputs": describe(space)}
    with opened(path, identity, home) as record, _rescuing(record), status_reporter(progress) as report:
        Ledger.of(space, record, earlier, names)
        dispatcher = Dispatcher(runner, record, workers, executor)
        try:
            return Study(settings, record, dispatcher, earlier, names, executor, report).run()
        finally:
            dispatcher.break_off()


def stop_runs(journal: Location) -> int:
    """End the commands that a study has under way, and count them. Resuming it makes those runs again."""
    record = Journal.read(Path(os.path.realpath(journal)))
    return supervisor.stop(record.home) if record.entries and record.home else 0


def _outputs(simulator: Any, given: Any) -> list[str] | None:
    names = None if given is None else list(output_names(given))
    if isinstance(simulator, Problem):
        return names or list(simulator.outputs)
    if not isinstance(simulator, Command):
        return names
    if names and not set(names) <= set(simulator.outputs):
        raise LocumError(f"The command's outputs are {listing(simulator.outputs)}. Name them in locum.Command.")
    return names or list(simulator.outputs)


def _places(simulator: Any, journal: Any, executor: Any) -> tuple[Path | None, Path | None]:
    """The journal, and the folder for the runs' files. A command always has both, so it can be resumed."""
    if journal is not None and not isinstance(journal, str | os.PathLike):
        raise LocumError(f"journal must be a file name, such as 'runs.jsonl', not {journal!r}.")
    path = None if journal is None else Path(os.path.realpath(journal))
    beside = path and path.with_name(f"{path.stem}-runs" if path.stem != "runs" or not path.suffix else "runs")
    if not isinstance(simulator, Command):
        return path, None if executor is None else beside
    if path is not None:
        return path, Path(simulator.folder) if simulator.folder else beside
    base = Path(simulator.folder or Path(simulator.here) / "runs")
    try:
        base.mkdir(parents=True, exist_ok=True)
        home = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=base)).resolve()
    except OSError as error:
        raise LocumError(f"Cannot make the runs' folder {base}: {error.strerror}.") from error
    return home / "journal.jsonl", home


@contextmanager
def _rescuing(journal: Journal) -> Iterator[None]:
    """However a study breaks off, its finished runs are on disk, and the exception says where."""
    try:
        yield
    except BaseException as error:
        if any(not each.error for each in journal.ended().values()):
            with suppress(OSError):
                error.add_note(f"The finished runs are kept. To go on: journal={_on_disk(journal)!r}")
        raise


def _on_disk(journal: Journal) -> str:
    if journal.path is not None and journal.whole:
        return str(journal.path)
    with tempfile.NamedTemporaryFile(prefix="locum-", suffix=".jsonl", delete=False) as stream:
        stream.write(journal.as_bytes())
    return stream.name
