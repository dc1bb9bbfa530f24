"""The run history: a study's runs as one table, with those that it started from first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from locum.data.failure_markers import without_markers
from locum.designs.earlier import read_points
from locum.errors import LocumError, listing
from locum.execution.journal import Journal
from locum.execution.outcome import Outcome
from locum.execution.simulator import Run
from locum.inputs import InputSpace
from locum.numerics.arrays import Matrix
from locum.studies.earlier_runs import EarlierRuns, default_names, example_of, output_rows
from locum.studies.settings import Settings
from locum.training import Runs


@dataclass(frozen=True, eq=False)
class RunHistory:
    """The runs that have ended.

    Attributes:
        runs: Their inputs and outputs, with NaN for what failed and in place of markers such as −999.
        numbers: Each row's number in the journal; None for a run from before the study.
        errors: Why runs failed, by number.
    """

    runs: Runs
    numbers: list[int | None]
    errors: dict[int, str]

    @staticmethod
    def of(settings: Settings, journal: Journal, earlier: EarlierRuns | None) -> RunHistory:
        space, outcomes = settings.space, journal.outcomes()
        names, named = _output_names(settings.outputs, outcomes.values(), earlier)
        x, y = encoded(space, [journal[number] for number in outcomes]), output_rows(outcomes.values(), names)
        worked = [(each.y, row) for each, row in zip(outcomes.values(), y, strict=True) if not each.error]
        if worked and all(np.isnan(row).any() for _, row in worked):
            raise LocumError(f"The simulator returned {worked[0][0]!r:.200}, and the outputs are {listing(names)}.")
        numbers: list[int | None] = list(outcomes)
        if earlier is not None:
            x, y = np.vstack([earlier.x, x]), np.vstack([earlier.outputs(names, named), y])
            numbers = [*[None] * len(earlier.x), *numbers]
        runs = Runs(tuple(variable.as_input() for variable in space.variables), tuple(names), x, y)
        runs = without_markers(runs, settings.failed_value)[0] if len(runs) else runs
        errors = {
            number: outcomes[number].error or f"The simulator returned {outcomes[number].y!r:.200}, which is no result."
            for number, row in zip(numbers, runs.y, strict=True)
            if number is not None and np.isnan(row).any()
        }
        return RunHistory(runs, numbers, errors)

    @property
    def made(self) -> int:
        """How many of the runs are the study's own."""
        return len(self.numbers) - self.numbers.count(None)

    @property
    def all_failed(self) -> bool:
        return self.made == len(self.errors)

    @property
    def usable(self) -> int:
        """The fewest distinct points at which any output has a value."""
        return min(len(np.unique(self.runs.x[np.isfinite(column)], axis=0)) for column in self.runs.y.T)


def encoded(space: InputSpace, runs: Sequence[Run]) -> Matrix:
    return read_points(space, [[run.inputs[name] for name in space.names] for run in runs], "the journal")


def _output_names(
    given: Sequence[str] | None, outcomes: Iterable[Outcome], earlier: EarlierRuns | None
) -> tuple[list[str], bool]:
    """The outputs' names, and whether the user or the simulator chose them."""
    example = example_of(outcomes)
    if given is not None:
        return list(given), True
    if isinstance(example, dict):
        return list(example), True
    count = np.size(example) if example is not None or earlier is None else len(earlier.y.columns)
    if not count:
        raise LocumError("start has no column besides the inputs. Give the runs' outputs too.")
    if earlier is not None and earlier.y.names and len(earlier.y.names) == count:
        return earlier.y.names, True
    return default_names(count), False
