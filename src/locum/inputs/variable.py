"""One input as the user declared it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing
from locum.inputs.conversion import MOST_VALUES
from locum.inputs.declarations import read_distribution
from locum.inputs.input import Input
from locum.inputs.marginal import Marginal, is_number
from locum.inputs.names import labelled_items, unlabelled_entries
from locum.numerics.arrays import Vector


@dataclass(frozen=True)
class Variable:
    """An input and its distribution. A categorical one has a discrete distribution over its categories' positions.

    `whole` says that its values are whole numbers, and that the user did not write them as floats.
    """

    name: Any
    marginal: Marginal
    categories: tuple[str, ...] = ()
    whole: bool = False

    @staticmethod
    def of(name: Any, declared: Any, categories: Sequence[str] | None = None) -> Variable:
        """Read a declaration, in any of the forms that docs/designs.md lists.

        For an input of a fitted model, pass its `categories`, which are empty if it is numeric. The declaration must
        then be of that kind, and may choose among those categories.
        """
        try:
            return _read(name, declared, categories)
        except LocumError as error:
            raise LocumError(f"Input {str(name)!r}: {error}") from None

    @property
    def fixed(self) -> bool:
        """Whether it has a single value."""
        return self.marginal.support[0] == self.marginal.support[1]

    def as_input(self) -> Input:
        """The input of a model, before the range of its runs is known. Equally likely categories need no marginal."""
        if not self.categories:
            return Input(str(self.name), 0, 0, marginal=self.marginal)
        probabilities = self.marginal.masses()[1]
        even = len(probabilities) == len(self.categories) and np.ptp(probabilities) == 0
        return Input(str(self.name), 0, 0, tuple(map(str.strip, self.categories)), None if even else self.marginal)

    def shown(self, values: Vector) -> np.ndarray:
        """Values as the user would write them: categories by name, and counts as integers."""
        if self.categories:
            return np.array(self.categories)[values.astype(int)]
        return values.astype(np.int64) if self.whole and not (values % 1).any() else values


def as_marginal(declared: object, name: object) -> Marginal:
    """The distribution that the user declared for the numeric input `name`."""
    return Variable.of(name, declared, ()).marginal


def _read(name: Any, declared: Any, known: Sequence[str] | None) -> Variable:
    if isinstance(declared, Variable) and known in (None, declared.categories):
        return replace(declared, name=name)
    choices = _choices(declared, known or ())
    if choices is None:
        if known:
            raise LocumError(
                f"It is categorical. Give one of {listing(known)}, a list of them, or a mapping from them to "
                "probabilities."
            )
        marginal = read_distribution(declared)
        return Variable(name, marginal, whole=marginal.discrete and not (marginal.masses()[0] % 1).any())
    values, probabilities = choices
    if known:
        positions = [find_name(value, known, "category") for value in values]
        return Variable(name, _discrete(positions, probabilities, values), tuple(known))
    if known is None and all(isinstance(value, str) for value in values):
        labels = [value.strip() for value in values]
        positions = [labels.index(label) for label in labels]
        return Variable(name, _discrete(positions, probabilities, values), tuple(map(str, values)))
    if not all(is_number(value) and np.isfinite(float(value)) for value in values):
        kinds = "finite numbers" if known is not None else "all finite numbers, or all names of categories"
        raise LocumError(f"Its values must be {kinds}, not {listing(map(repr, values))}.")
    whole = all(isinstance(value, Integral) and abs(int(value)) <= 2**53 for value in values)
    return Variable(name, _discrete(values, probabilities, values), whole=whole)


def _choices(declared: Any, categories: Sequence[str]) -> tuple[list[Any], Any] | None:
    """The values that a declaration lists, and their probabilities if it gives them. None if it lists none."""
    if is_number(declared) or (categories and isinstance(declared, str)):
        return [declared], None
    if isinstance(declared, range | set | frozenset):
        return _listed(declared), None
    if items := labelled_items(declared):
        entries = dict(items)
        if "values" in entries and "values" not in categories:
            return _values_and_probabilities(entries)
        if categories or all(map(is_number, entries)):
            return [label for label, _ in items], [probability for _, probability in items]
        return None
    values = unlabelled_entries(declared)
    return (values, None) if values and (categories or all(isinstance(value, str) for value in values)) else None


def _values_and_probabilities(entries: Mapping[Any, Any]) -> tuple[list[Any], Any]:
    others = set(entries) - {"values", "probabilities"}
    if str(entries.get("distribution")).lower() == "discrete":
        others.remove("distribution")
    if others:
        raise LocumError(f'"values" goes with "probabilities" alone, not with {listing(map(repr, others))}.')
    values, probabilities = _listed(entries["values"]), entries.get("probabilities")
    by_value = dict(labelled_items(probabilities) or ())
    if by_value and set(by_value) == set(values):
        return values, [by_value[value] for value in values]
    if probabilities is not None and isinstance(entries["values"], set | frozenset):
        raise LocumError("A set has no order, so give the values as a list, in the order of their probabilities.")
    return values, probabilities


def _listed(values: Any) -> list[Any]:
    if isinstance(values, range) and len(values) > MOST_VALUES:
        raise LocumError(f"It has over {MOST_VALUES:,} values. Give a (low, high) pair.")
    listed = sorted(values, key=str) if isinstance(values, set | frozenset) else unlabelled_entries(values)
    if not listed:
        raise LocumError(f"Its values must be a list of at least one, not {values!r}.")
    return listed


def _discrete(numbers: Sequence[float], probabilities: Any, written: list[Any]) -> Marginal:
    if len(set(numbers)) < len(numbers):
        raise LocumError(f"A value is listed twice: {listing(written)}. To make one more likely, give probabilities.")
    if probabilities is None:
        return Marginal.of_values(numbers, np.ones(len(numbers)))
    listed = unlabelled_entries(probabilities) or []
    if len(listed) != len(numbers) or not all(is_number(each) and each >= 0 for each in listed):
        raise LocumError(f"Give a probability from 0 to 1 for each of its {len(numbers)} values, not {probabilities}.")
    if not abs(sum(listed) - 1) < 1e-5:  # room for thirds written with six digits
        raise LocumError(f"The probabilities must add up to 1, not {sum(listed):g}.")
    return Marginal.of_values(numbers, listed)
