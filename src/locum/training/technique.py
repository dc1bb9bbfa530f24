"""What a technique is, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from numbers import Integral, Real
from typing import Any, ClassVar

from locum.data.runs import Runs
from locum.errors import LocumError, listing
from locum.forms import Form
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.training.job import Job
from locum.training.scaling import Sample, Transform


class Request(Enum):
    """What a user may ask of a fit that not every technique can do. The values are for messages."""

    WEIGHTS = "weights"
    NOISE_VARIANCE = "noise_variance"
    GRADIENTS = "gradients as training data"
    EXACT = "exact=True"
    MONOTONE = "monotone"
    GAPS = "missing input values"
    JOINT = "several outputs in one fit"


@dataclass(frozen=True, eq=False)
class LoneRuns:
    """Rows far from all others: those that a fit has `ignored`, and those that it follows as narrow `peaks`.
    `variance` is the doubt around them."""

    ignored: IntVector
    peaks: IntVector
    variance: Form


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A fitted function, in the units of what was fitted. A technique must give the `form`, and may give the rest.

    Attributes:
        variance: The shape of the function's own error, for each output or one for all. Without it, the distance
            from the runs serves. Validation scales it later.
        noise: The variance of a new observation about the function.
        held_out: Each row as predicted without its own output.
        evidence: The log marginal likelihood of the outputs.
        freedom: How many hyperparameters were tuned on the held-out rows too.
        outliers: The rows that the fit does not believe.
        details: What is shown to users. No logic reads it.
        state: What comes back as `job.start` in a refit. It and `details` hold only numbers, text, lists, dicts and
            arrays.
        notices: What becomes warnings.

    These are set around the technique:
        technique: Its name.
        transform: The columns that were fitted as logarithms.
        tolerance: The RRMS at which the search was to stop.
        base_scale: Each output's factor on a base model.
        lone_runs: The outliers that are no part of the noise.
    """

    form: Form
    variance: Form | None = None
    noise: Form | None = None
    held_out: Matrix | None = None
    evidence: float | None = None
    freedom: float = 0.0
    outliers: tuple[int, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    technique: str = ""
    transform: Transform = field(default_factory=Transform)
    tolerance: float | None = None
    base_scale: Vector | float = 0.0
    lone_runs: LoneRuns | None = None

    def described(self, runs: Runs) -> Fit:
        """This fit with its technique and its logs at the head of its details."""
        head = {"technique": self.technique, "logs": self.transform.names(runs)}
        return replace(self, details=head | self.details | head)


type Trainer = Callable[[Runs, Job], Fit]  # `train` with its technique, perhaps inside wrappers


@dataclass(frozen=True, kw_only=True)
class Technique:
    """A way to fit. Subclass it as a frozen, keyword-only dataclass of options, with a `name` and `fit`.

    Clean-up, scaling, categories, logs, validation, saving and export are done around it. `honours` lists
    the requests that `fit` takes into account; any other is refused before `fit` is called.
    """

    name: ClassVar[str]
    honours: ClassVar[frozenset[Request]] = frozenset()
    tries_transforms: ClassVar[bool] = True
    # Unquoted, this forward reference would keep a user's subclass from being sent to workers on Python 3.15.
    registry: ClassVar[dict[str, type["Technique"]]] = {}  # noqa: UP037

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Technique.registry[cls.name] = cls
        elif not any(base in Technique.registry.values() for base in cls.__mro__):
            cls.name = cls.__name__

    def fit(self, sample: Sample, job: Job) -> Fit:
        """Fit the sample. Raise `LocumError` for one that this technique cannot fit."""
        raise NotImplementedError

    def candidates(self, sample: Sample, job: Job) -> list[Fit]:
        """Override to offer several fits, each with `held_out`. The best of them are blended."""
        return [self.fit(sample, job)]

    def can(self, request: Request) -> bool:
        """Whether `fit` takes this request into account. Override it where that depends on the options."""
        return request in self.honours

    def least_rows(self, inputs: int) -> int:
        """The fewest distinct rows that it fits, given the number of inputs that vary."""
        return 2

    def default_transform(self, runs: Runs) -> Transform:
        """The logs to take where the user names none and none are tried."""
        return Transform()

    def scout(self) -> Technique:
        """The technique whose quick fits decide whether to take logs."""
        return self

    def test_set(self) -> tuple[Any, Any] | None:
        """The user's `(x, y)` that it tunes on, if any. It comes back checked and encoded as `job.test`."""
        return None

    def folds(self, runs: Runs, count: int, job: Job) -> list[IntVector] | None:
        """The held-out rows of each fold, where rows at random would not do. Some may never be held out."""
        return None

    def require_choice(self, option: str, *choices: object) -> None:
        """Check that an option is one of `choices`."""
        if not any(type(value := getattr(self, option)) is type(c) and value == c for c in choices):
            self._refuse(option, f"one of {listing(map(repr, choices), 20)}")

    def require_number(self, option: str, low: float, high: float = float("inf"), whole: bool = False) -> None:
        """Check an option that is None or a number from `low` to `high`."""
        value = getattr(self, option)
        numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
        if value is not None and not (numeric and low <= value <= high and value != float("inf")):
            reach = f"from {low:g} " + ("up" if high == float("inf") else f"to {high:g}")
            self._refuse(option, f"a {'whole ' if whole else ''}number {reach}")

    def _refuse(self, option: str, wanted: str) -> None:
        raise LocumError(f"{type(self).__name__}: {option} must be {wanted}, not {getattr(self, option)!r}.")


@dataclass(frozen=True, kw_only=True)
class Strategy(Technique):
    """A technique that takes techniques. It works in the user's units, and calls `train` for its members."""

    def combine(self, runs: Runs, job: Job) -> Fit:
        raise NotImplementedError
