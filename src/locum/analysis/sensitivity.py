"""`sobol`: the share of each output's variance that each input explains."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum import limits
from locum.analysis.exact import Expansion, TrainMoments, decompositions
from locum.analysis.result import Result
from locum.analysis.scenario import Scenario
from locum.analysis.untried import separately_varied
from locum.errors import LocumError, find_position, listing, notify
from locum.inputs.names import labelled_items, unlabelled_entries
from locum.model import Model
from locum.numerics.arrays import Mask, Matrix
from locum.sampling import Indices, Orders, sobol_indices

_MOST_SAMPLES = 2**16


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices(Result):
    """Arrays over `inputs`, after an axis of outputs unless y was 1-D. An index is NaN where the runs cannot tell it,
    and for a constant output.

    With `exact` they come from a polynomial's coefficients. Otherwise they are sampled, and each `…_error` is the
    half-width of a 95% interval. Each `…_doubt` is the range (low, high) in which the simulator's own index lies,
    given that error and the model's.
    """

    inputs: tuple[str, ...]
    exact: bool
    _indices: Indices

    @property
    def variance(self) -> Any:
        return self._shaped(self._indices.variance)

    @property
    def first(self) -> np.ndarray:
        """The share that an input explains alone."""
        return self._shaped(self._indices.shares.first)

    @property
    def total(self) -> np.ndarray:
        """The share that an input has any part in."""
        return self._shaped(self._indices.shares.total)

    @property
    def second(self) -> np.ndarray:
        """The share that a pair explains beyond what each does alone: symmetric, with a zero diagonal."""
        return self._shaped(self._indices.shares.second)

    @property
    def first_error(self) -> np.ndarray:
        return self._shaped(self._indices.errors.first)

    @property
    def total_error(self) -> np.ndarray:
        return self._shaped(self._indices.errors.total)

    @property
    def second_error(self) -> np.ndarray:
        return self._shaped(self._indices.errors.second)

    @property
    def first_doubt(self) -> tuple[np.ndarray, ...]:
        return tuple(map(self._shaped, self._doubt(self._indices.shares.first, self._indices.errors.first)))

    @property
    def total_doubt(self) -> tuple[np.ndarray, ...]:
        return tuple(map(self._shaped, self._doubt(self._indices.shares.total, self._indices.errors.total)))

    def _doubt(self, index: Matrix, error: Matrix) -> tuple[Matrix, Matrix]:
        """An index is the squared sine of the angle between the function and a subspace. An error of ε standard
        deviations turns the function by at most arcsin ε, and by any angle if ε exceeds 1."""
        with np.errstate(all="ignore"):
            relative_error = self.scenario.surrogate_error / np.sqrt(self._indices.variance)
        turn = np.arcsin(np.minimum(relative_error, 1.0))[:, None]

        def end(side: int) -> Matrix:
            angle = np.arcsin(np.sqrt(np.clip(index + side * error, 0, 1)))
            return np.sin(np.clip(angle + side * turn, 0, np.pi / 2)) ** 2

        return end(-1), end(1)

    def _columns(self) -> dict[str, Matrix]:
        columns: dict[str, Matrix] = {}
        for kind, index, error in zip(("first", "total"), self._indices.shares, self._indices.errors, strict=False):
            low, high = self._doubt(index, error)
            columns |= {kind: index, f"{kind}_error": error, f"{kind}_low": low, f"{kind}_high": high}
        return columns

    def table(self) -> Any:
        """A DataFrame with a row for each output and input."""
        import pandas as pd

        rows = pd.MultiIndex.from_product([self.outputs, self.inputs], names=["output", "input"])
        return pd.DataFrame({name: column.ravel() for name, column in self._columns().items()}, rows)

    def as_dict(self) -> dict[str, Any]:
        """Plain data: under each output's name, lists in the order of `inputs`."""
        columns = self._columns() | {
            "second": self._indices.shares.second,
            "second_error": self._indices.errors.second,
            "variance": self._indices.variance,
            "surrogate_error": self.scenario.surrogate_error,
        }
        return {
            "inputs": list(self.inputs),
            "outputs": {
                output: {name: column[o].tolist() for name, column in columns.items()}
                for o, output in enumerate(self.outputs)
            },
            "exact": self.exact,
            "outside": self.outside,
            "failing": self.failing,
            "notices": list(self.notices),
        }

    def __repr__(self) -> str:
        return self._with_notices(self.table().to_string(float_format="{:.4f}".format, max_rows=60))


def sobol(
    model: Model,
    inputs: Any = None,
    *,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    restrict: bool = False,
    samples: int | None = None,
    seed: int = 0,
) -> SobolIndices:
    """First-order, total and pairwise Sobol indices, for independent inputs.

    `groups` names sets of inputs, each of which then counts as one. The other arguments are as for `moments`.
    """
    scenario = Scenario.of(model, inputs, restrict, seed).checked()
    names, factors = _factors(model.input_names, groups)
    pairs = 200.0 * len(factors) ** 2 * len(model.outputs)
    limits.require_memory(pairs, f"A table of all pairs of {len(factors):,} inputs", "Put some in groups.")
    count = scenario.replicate_size(samples, 2 * len(factors) + 2, _MOST_SAMPLES)
    parts = decompositions(scenario)
    indices = _exact(parts, factors) if parts else sobol_indices(scenario.sampler, factors, count, scenario.conditional)
    if constant := [name for name, variance in zip(model.outputs, indices.variance, strict=True) if variance == 0]:
        notify(f"{listing(constant)}: the model does not vary, so there are no Sobol indices.")
    _blank_unknown(indices, scenario, factors)
    return SobolIndices(scenario, names, bool(parts), indices)


def _factors(names: list[str], groups: Any) -> tuple[tuple[str, ...], Mask]:
    """The groups, and then the inputs that are in none: their names, and their members as (factors, inputs)."""
    items = labelled_items({} if groups is None else groups)
    lists = [list(group) if isinstance(group, Set) else unlabelled_entries(group) or [] for _, group in items or ()]
    if items is None or not all(lists):
        raise LocumError('groups must map names to lists of inputs, as in {"loads": ["P1", "P2"]}.')
    members = np.zeros((len(lists), len(names)), bool)
    for row, group in zip(members, lists, strict=True):
        row[[find_position(member, names, "input") for member in group]] = True
    if (shared := members.sum(axis=0) > 1).any():
        raise LocumError(f"{listing(names[j] for j in np.flatnonzero(shared))} may be in one group only.")
    alone = np.flatnonzero(~members.any(axis=0))
    labels = (*(str(label) for label, _ in items), *(names[j] for j in alone))
    if len(set(labels)) < len(labels):
        raise LocumError("A group has the name of an input that is not in it. Rename the group.")
    return labels, np.vstack([members, np.eye(len(names), dtype=bool)[alone]])


def _exact(parts: list[Expansion | TrainMoments], factors: Mask) -> Indices:
    variance = np.array([part.variance for part in parts])
    divisor = np.where(variance > 0, variance, np.nan)
    by_order = zip(*(part.split(factors) for part in parts), strict=True)
    shares = [(np.array(variances).T / divisor).T for variances in by_order]
    return Indices(variance, Orders(*shares), Orders(*(0 * each for each in shares)))


def _blank_unknown(indices: Indices, scenario: Scenario, factors: Mask) -> None:
    """Set to NaN what the runs cannot tell, where the model would give zero: the indices of an input that should vary
    but never did, and the interactions between inputs that were varied one at a time."""
    constant = [each.position for each in scenario.unpredictable if len(each.tried) == 1 and not each.variable.fixed]
    unknown = factors[:, constant].any(axis=1)
    members = factors.astype(np.float32)
    pairs = (members @ separately_varied(scenario.model, scenario.space) @ members.T > 0) | unknown | unknown[:, None]
    np.fill_diagonal(pairs, False)
    for first, total, second in (indices.shares, indices.errors):
        first[:, unknown] = total[:, unknown] = second[:, pairs] = np.nan
        total[:, pairs[:, ~unknown].any(axis=1)] = np.nan
