"""What a study needs from a simulator, whether that is a Python function or an external program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locum.execution.fingerprints import Setup
from locum.execution.outcome import Outcome
from locum.inputs import InputSpace, Variable
from locum.numerics.arrays import Vector

type Rounding = Callable[[float], float]


@dataclass(frozen=True)
class Run:
    """One run of a study: what was asked for, and what came of it.

    Attributes:
        number: Its number in the journal.
        inputs: The values by name, as the simulator receives them.
        key: A digest of the inputs and the set-up, which identifies the run's files. None until it starts.
        outcome: None until it ends.
    """

    number: int
    inputs: dict[str, Any]
    key: str | None = None
    outcome: Outcome | None = None

    @property
    def started(self) -> bool:
        return self.key is not None


class Simulator:
    """A simulator is pickled and sent to a worker with each of its runs."""

    vectorized = False  # one call makes several runs
    detached = False  # runs go on when the study's process ends

    def run(self, runs: Sequence[Run], home: Path | None) -> list[Outcome]:
        """Make the runs. Their files go into the folder `home`, and a result that is already there is used."""
        raise NotImplementedError

    def setup(self, salt: str) -> Setup:
        """Everything besides the inputs that is known to decide a run's outputs."""
        raise NotImplementedError

    def check(self, space: InputSpace, local: bool) -> None:
        """Refuse, before any run, inputs that could not be passed on. `local` says that runs are made here."""

    def rounding(self, name: str) -> Rounding | None:
        """The map from a value of an input to the value that the solver receives, if they can differ."""
        return None

    def read_again(self, run: Run, home: Path) -> Outcome | None:
        """The outcome of an ended run, read from its files once more. None if it left no files."""
        return None


def user_values(space: InputSpace, point: Vector) -> dict[str, Any]:
    """An encoded point by name, as the user would write it."""
    return {str(each.name): user_value(each, value) for each, value in zip(space.variables, point, strict=True)}


def user_value(variable: Variable, value: float) -> Any:
    """A category as text, a count as an integer, and anything else as a float."""
    if variable.categories:
        return variable.categories[int(value)]
    return int(value) if variable.whole and not value % 1 else float(value)
