"""The run history: a study's runs as one table, with those that it started from first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from locum.errors import LocumError, listing
from locum.execution.journal import Journal
from locum.execution.outcome import Outcome
from locum.execution.simulator import Run
from locum.inputs import InputSpace
from locum.numerics.arrays import Matrix
from locum.studies.earlier_runs import EarlierRuns, default_names, example_of, output_rows
from locum.training import Runs


@dataclass(frozen=True, eq=False)
class RunHistory:
    """The runs that have ended.

    Attributes:
        runs: Their inputs and outputs, with NaN for what failed.
        numbers: Each row's number in the journal; None for a run from before the study.
        errors: Why runs failed, by number.
    """

    runs: Runs
    numbers: list[int | None]
    errors: dict[int, str]

    @staticmethod
    def of(
        space: InputSpace, journal: Journal, earlier: EarlierRuns | None, outputs: Sequence[str] | None
    ) -> RunHistory:
        outcomes = journal.outcomes()
        names, named = _output_names(outputs, outcomes.values(), earlier)
        x, y = encoded(space, [journal[number] for number in outcomes]), output_rows(outcomes.values(), names)
        errors = {
            number: each.error or f"The simulator returned {each.y!r:.200}, and the outputs are {listing(names)}."
            for (number, each), row in zip(outcomes.items(), y, strict=True)
            if np.isnan(row).any()
        }
        misread = [errors.get(number) for number, each in outcomes.items() if not each.error]
        if misread and all(misread):
            raise LocumError(misread[0])
        numbers: list[int | None] = list(outcomes)
        if earlier is not None:
            x, y = np.vstack([earlier.x, x]), np.vstack([earlier.outputs(names, named), y])
            numbers = [*[None] * len(earlier.x), *numbers]
        inputs = tuple(variable.as_input() for variable in space.variables)
        return RunHistory(Runs(inputs, tuple(names), x, y), numbers, errors)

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
    return space.read([[run.inputs[name] for name in space.names] for run in runs])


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
