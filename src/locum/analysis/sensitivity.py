"""`sobol`: the share of each output's variance that each input explains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum import limits
from locum.analysis import pick_freeze
from locum.analysis.exact import Expansion, Transfers, decompositions
from locum.analysis.population import Population, Statistic, pooled
from locum.errors import LocumError, find_name, listing, notify
from locum.model import Model
from locum.numerics.arrays import Mask, Matrix, Vector

_MOST_SAMPLES = 2**16
_KINDS = ("first", "total", "second")


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices(Statistic):
    """Arrays over `inputs`, behind an axis of outputs unless y was 1-D. NaN for a constant output.

    With `exact` they come from a polynomial's coefficients. Otherwise they are sampled, and each `…_error`
    is the half-width of a 95% interval. Each `…_doubt` is the range (low, high) in which the simulator's
    own index lies, given that and the model's error.
    """

    inputs: tuple[str, ...]
    exact: bool
    _variance: Vector
    _indices: dict[str, np.ndarray]
    _errors: dict[str, np.ndarray]

    @property
    def variance(self) -> Any:
        return self._shaped(self._variance)

    @property
    def first(self) -> np.ndarray:
        """The share that an input explains alone."""
        return self._shaped(self._indices["first"])

    @property
    def total(self) -> np.ndarray:
        """The share that an input has any part in."""
        return self._shaped(self._indices["total"])

    @property
    def second(self) -> np.ndarray:
        """The share that a pair explains beyond what each does alone: symmetric, with a zero diagonal."""
        return self._shaped(self._indices["second"])

    @property
    def first_error(self) -> np.ndarray:
        return self._shaped(self._errors["first"])

    @property
    def total_error(self) -> np.ndarray:
        return self._shaped(self._errors["total"])

    @property
    def second_error(self) -> np.ndarray:
        return self._shaped(self._errors["second"])

    @property
    def first_doubt(self) -> tuple[np.ndarray, ...]:
        return tuple(map(self._shaped, self._doubt("first")))

    @property
    def total_doubt(self) -> tuple[np.ndarray, ...]:
        return tuple(map(self._shaped, self._doubt("total")))

    def _doubt(self, kind: str) -> tuple[Matrix, Matrix]:
        """An index is the squared sine of the angle between the function and a subspace. An error of ε
        standard deviations turns the function by arcsin ε at most, and by any angle if ε exceeds 1."""
        with np.errstate(all="ignore"):
            relative = self.population.surrogate_error / np.sqrt(self._variance)
        turn = np.arcsin(np.minimum(relative, 1.0))[:, None]
        ends = []
        for side in (-1, 1):
            angle = np.arcsin(np.sqrt(np.clip(self._indices[kind] + side * self._errors[kind], 0, 1)))
            ends.append(np.sin(np.clip(angle + side * turn, 0, np.pi / 2)) ** 2)
        return ends[0], ends[1]

    def _columns(self) -> dict[str, Matrix]:
        columns: dict[str, Matrix] = {}
        for kind in _KINDS[:2]:
            low, high = self._doubt(kind)
            columns |= {kind: self._indices[kind], f"{kind}_error": self._errors[kind]}
            columns |= {f"{kind}_low": low, f"{kind}_high": high}
        return columns

    def table(self) -> Any:
        """A DataFrame with a row for each output and input."""
        import pandas as pd

        rows = pd.MultiIndex.from_product([self.outputs, self.inputs], names=["output", "input"])
        return pd.DataFrame({name: column.ravel() for name, column in self._columns().items()}, rows)

    def as_dict(self) -> dict[str, Any]:
        """Plain data: under each output's name, lists in the order of `inputs`."""
        columns = self._columns() | {
            "second": self._indices["second"],
            "second_error": self._errors["second"],
            "variance": self._variance,
            "surrogate_error": self.population.surrogate_error,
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
        return self._noted(self.table().to_string(float_format="{:.4f}".format, max_rows=60))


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
    population = Population.of(model, inputs, restrict, seed)
    names, factors = _factors(model.input_names, {} if groups is None else groups)
    pairs = 200.0 * len(factors) ** 2 * len(model.outputs)
    limits.require_memory(pairs, f"A table of all pairs of {len(factors):,} inputs", "Put some in groups.")
    count = population.count(samples, 2 * len(factors) + 2, _MOST_SAMPLES)
    parts = decompositions(population)
    variance, indices, errors = _exact(parts, factors) if parts else _sampled(population, factors, count)
    if constant := [name for name, spread in zip(model.outputs, variance, strict=True) if spread == 0]:
        notify(f"{listing(constant)}: the model does not vary, so there are no Sobol indices.")
    return SobolIndices(population, names, bool(parts), variance, indices, errors)


def _factors(names: list[str], groups: Any) -> tuple[tuple[str, ...], Mask]:
    """The groups and then the inputs in none: their names, and their members (factors, inputs)."""
    lists = isinstance(groups, Mapping) and all(isinstance(g, list | tuple | range) for g in groups.values())
    if not lists or not all(groups.values()):
        raise LocumError('groups must map names to lists of inputs, as in {"loads": ["P1", "P2"]}.')
    members = np.zeros((len(groups), len(names)), bool)
    for row, group in zip(members, groups.values(), strict=True):
        for each in group:
            by_position = isinstance(each, int) and 0 <= each < len(names)
            row[each if by_position else find_name(each, names, "input")] = True
    if (shared := members.sum(axis=0) > 1).any():
        raise LocumError(f"{listing(names[j] for j in np.flatnonzero(shared))} may be in one group only.")
    alone = np.flatnonzero(~members.any(axis=0))
    labels = (*map(str, groups), *(names[j] for j in alone))
    if len(set(labels)) < len(labels):
        raise LocumError("A group has the name of an input that is not in it. Rename the group.")
    return labels, np.vstack([members, np.eye(len(names), dtype=bool)[alone]])


_Result = tuple[Vector, dict[str, np.ndarray], dict[str, np.ndarray]]


def _exact(parts: list[Expansion | Transfers], factors: Mask) -> _Result:
    variance = np.array([part.variance for part in parts])
    splits = zip(*(part.split(factors) for part in parts), strict=True)
    divisor = np.where(variance > 0, variance, np.nan)
    indices = {kind: (np.array(each).T / divisor).T for kind, each in zip(_KINDS, splits, strict=True)}
    return variance, indices, {kind: 0 * each for kind, each in indices.items()}


def _sampled(population: Population, factors: Mask, count: int) -> _Result:
    random = np.random.default_rng([population.seed, 1])
    replicates = [
        pick_freeze.constrained(population, unit, factors, random)
        if population.partial
        else pick_freeze.independent(population, unit, factors)
        for unit in population.replicates(count, copies=2)
    ]
    variances, *splits = zip(*replicates, strict=True)
    variance, indices, errors = np.mean(variances, axis=0), {}, {}
    divisor = np.where(variance > 0, variance, np.nan)
    for kind, each in zip(_KINDS, splits, strict=True):
        ratio = np.mean(each, axis=0) / divisor
        if kind == "second":
            each = tuple(part * ~np.eye(len(factors), dtype=bool)[..., None] for part in each)
            ratio *= ~np.eye(len(factors), dtype=bool)[..., None]
        # A ratio's error, to first order in those of its two sides.
        _, error = pooled([(part - ratio * own) / divisor for part, own in zip(each, variances, strict=True)])
        indices[kind], errors[kind] = np.clip(ratio, 0, 1).T, error.T
    return variance, indices, errors
