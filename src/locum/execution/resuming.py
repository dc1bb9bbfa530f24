"""Opening a study's journal: beginning a new one, or resuming one that was made by the same simulator."""

import json
import secrets
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from locum.errors import LocumError, listing
from locum.execution.fingerprints import HOW_OUTPUTS_ARE_READ, changes_between, refusal, run_key
from locum.execution.folders import adopt_folder, claim_home
from locum.execution.journal import Journal
from locum.execution.simulator import Simulator
from locum.inputs import InputSpace, Variable


@contextmanager
def open_journal(
    path: Path | None, simulator: Simulator, space: InputSpace, home: Path | None, harmless: Collection[str]
) -> Iterator[Journal]:
    """The journal at `path`, locked for this caller. Without a path, it is kept in memory.

    A new journal claims `home` for its runs' folders. An existing one must have the same inputs and set-up, but
    for the changes that the user has named as `harmless`.
    """
    with ExitStack() as stack:
        if path is not None:
            stack.callback(_acquired_lock(path).release)
        journal = Journal.read(path) if path is not None and path.exists() else Journal(path)
        stack.callback(journal.close)
        inputs = [_description(variable) for variable in space.variables]
        salt = journal.salt or secrets.token_hex(8)
        if journal.entries:
            _require_same_inputs(journal, inputs)
            _resume(journal, simulator, salt, harmless)
        else:
            folder = None if home is None or path is None else _relative(claim_home(home), path.parent)
            journal.begin(inputs, simulator.setup(salt), salt, folder)
        try:
            yield journal
        except BaseException as error:
            if journal.has_results:
                with suppress(OSError):
                    error.add_note(f"The finished runs are kept. To go on: journal={_on_disk(journal)!r}")
            raise


def _resume(journal: Journal, simulator: Simulator, salt: str, harmless: Collection[str]) -> None:
    """Refuse a changed set-up, or else record it and bring the journal's runs up to date with it."""
    if simulator.detached and journal.home is None:
        raise LocumError(f"{journal.path} is the journal of a function, not of a command. Name another journal.")
    setup, early = simulator.setup(salt), not journal.salt
    changes = changes_between(journal.setup, setup)
    under_way = [run for run in journal.unfinished() if run.started]
    if refused := [change for change in changes if not change.is_among(harmless)]:
        if journal.has_results or (under_way and journal.home):
            raise refusal(refused, journal.path)
        # Nothing has worked yet, so the user is still mending the set-up, and there is no result to mix up.
        journal.set_aside([run.number for run in journal.runs() if run.started])
    if changes or early:
        _record_received_points(journal, simulator, everywhere=early)
        for run in journal.unfinished():
            if run.started and not run.key and journal.home:
                adopt_folder(journal.home, journal.start(run.number))
        for kind, items in journal.setup.items():  # what the simulator itself changes is still not compared
            if isinstance(items, dict) and isinstance(setup.get(kind), dict):
                setup[kind] |= {name: None for name in items if items[name] is None}
        journal.change_setup(setup, salt)
    if journal.home and any(change.kind in HOW_OUTPUTS_ARE_READ for change in changes):
        _read_outputs_again(journal, simulator, journal.home)


def _record_received_points(journal: Journal, simulator: Simulator, everywhere: bool) -> None:
    """Round the points of waiting runs as the templates now do. Early journals hold every point unrounded."""
    roundings = {name: rounding for name in journal.inputs if (rounding := simulator.rounding(name))}
    corrected = {}
    for run in journal.runs():
        rounded = {name: each(run.inputs[name]) for name, each in roundings.items() if type(run.inputs[name]) is float}
        if (everywhere or not run.started) and run.inputs | rounded != run.inputs:
            corrected[run.number] = run.inputs | rounded
    journal.replan(corrected)


def _read_outputs_again(journal: Journal, simulator: Simulator, home: Path) -> None:
    """Read the outputs that are now asked for from the runs' files, so that a wrong name or pattern costs no run."""
    still_valid = [run for run in journal.discarded.values() if run.key == run_key(run.inputs, journal.setup)]
    for run in [*journal.runs(), *still_valid]:
        outcome = simulator.read_again(run, home) if run.outcome else None
        if outcome is not None and not outcome.error:
            if run.number in journal.discarded:
                journal.replan({run.number: run.inputs})
            journal.end(run.number, outcome)


def _description(variable: Variable) -> dict[str, Any]:
    """An input as the header has it. Computed numbers are rounded, since machines differ in the last digits."""
    name, marginal = {"name": str(variable.name)}, variable.marginal
    if variable.categories:
        return name | {"categories": list(variable.categories)}
    if marginal.values is None:
        numbers: dict[str, Any] = {key: float(f"{value:.13g}") for key, value in marginal.parameters.items()}
    else:
        numbers = {"quantiles": [float(f"{value:.6g}") for value in marginal.ppf(np.arange(1, 21) / 21 - 1e-3)]}
    return name | {"distribution": marginal.family} | numbers


def _require_same_inputs(journal: Journal, inputs: list[dict[str, Any]]) -> None:
    """Inputs and categories are matched by name, so their order may change."""

    def content(description: dict[str, Any]) -> dict[str, Any]:
        return {key: sorted(value) if key == "categories" else value for key, value in description.items()}

    now = {each["name"]: each for each in inputs}
    if now.keys() != journal.inputs.keys():
        difference = f"its inputs are {listing(journal.inputs)}, and not {listing(now)}"
    elif name := next((name for name in now if content(now[name]) != content(journal.inputs[name])), None):
        difference = f"input {name!r} was {json.dumps(journal.inputs[name]):.300}, not {json.dumps(now[name]):.300}"
    else:
        return
    raise LocumError(
        f"{journal.path} is the journal of a different study: {difference}. Name another journal. If the earlier "
        f"runs still hold, give this one as its start."
    )


def _acquired_lock(path: Path) -> FileLock:
    if path.is_dir():
        raise LocumError(f"The journal {path} is a folder. Give a file name, such as runs.jsonl.")
    lock = FileLock(f"{path}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise LocumError(f"The journal {path} is in use by a study that is still running.") from None
    except OSError as error:
        raise LocumError(f"Cannot write the journal {path}: {error.strerror or error}.") from error
    return lock


def _relative(folder: Path, start: Path) -> str:
    folder = folder.resolve()
    return (folder.relative_to(start) if folder.is_relative_to(start) else folder).as_posix()


def _on_disk(journal: Journal) -> str:
    """The name of a file that holds the whole journal, which is a temporary one if need be."""
    if journal.path is not None and journal.saved:
        return str(journal.path)
    with tempfile.NamedTemporaryFile(prefix="locum-", suffix=".jsonl", delete=False) as stream:
        stream.write(journal.as_bytes())
    return stream.name
