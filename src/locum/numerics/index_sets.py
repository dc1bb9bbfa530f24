"""Which products of polynomials an expansion may use: hyperbolic sets (Blatman and Sudret 2011)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from locum import limits
from locum.errors import LocumError
from locum.numerics.arrays import IntMatrix, IntVector, Vector

_ROUNDING = 1 + 1e-12


@dataclass(frozen=True, eq=False)
class IndexSet:
    """The multi-indices α with `(Σ αᵢ^q)^(1/q) ≤ degree`, `αᵢ ≤ highest[i]`, and at most `interactions`
    inputs in a term. q = 1 gives the total degree."""

    highest: IntVector
    degree: int
    q: float = 1.0
    interactions: int | None = None

    @property
    def _order(self) -> int:
        return min(self.interactions or self.degree, self.degree, len(self.highest))

    def count(self, most: float = math.inf) -> int:
        """The number of terms, without building them. Counting may stop at any number above `most`."""
        inputs = len(self.highest)
        if self.q == 1 and self.highest.min() >= self.degree:
            return sum(math.comb(inputs, k) * math.comb(self.degree, k) for k in range(self._order + 1))
        top = min(self.degree, int(self.highest.max()))
        able = [int((self.highest >= k).sum()) for k in range(top + 1)]
        total = 0
        for terms in self._shapes(able, top, self.degree**self.q * _ROUNDING, 0):
            total += terms
            if total > most:
                break
        return total

    def _shapes(self, able: list[int], top: int, room: float, placed: int) -> Iterator[int]:
        """For each falling list of degrees up to `top` that fits in `room`, its number of placements."""
        yield 1
        for k in range(1, top + 1):
            most = min(int(room / k**self.q), self._order - placed, able[k] - placed)
            for times in range(1, most + 1):
                ways = math.comb(able[k] - placed, times)
                for rest in self._shapes(able, k - 1, room - times * k**self.q, placed + times):
                    yield ways * rest

    def indices(self) -> IntMatrix:
        """(terms, inputs), by rising q-norm, so that each lower degree's set comes first."""
        self._require_size()
        inputs, budget = len(self.highest), self.degree**self.q * _ROUNDING
        level = np.zeros((1, inputs), np.int16)
        levels, last, spent = [level], np.array([-1]), np.zeros(1)
        for _ in range(self._order):  # each pass gives every term one more input, to the right of its last
            grown = []
            for k in range(1, min(self.degree, int(self.highest.max())) + 1):
                roomy = np.flatnonzero(spent + k**self.q <= budget)
                parent, new = np.nonzero((np.arange(inputs) > last[roomy, None]) & (self.highest >= k))
                grown.append(np.stack([roomy[parent], new, np.full(len(new), k)]))
            parents, last, degrees = np.hstack([np.empty((3, 0), int), *grown])
            level, spent = level[parents], spent[parents] + degrees**self.q
            level[np.arange(len(level)), last] = degrees
            levels.append(level)
        indices = np.concatenate(levels)
        return indices[np.argsort(norms(indices, self.q).round(9), kind="stable")]

    def _require_size(self) -> None:
        count = self.count(most=limits.TERMS)
        what = f"A basis of degree {self.degree} in {len(self.highest)} inputs"
        remedy = "Lower the degree, q or the number of interactions, or use sparse_pce."
        if count > limits.TERMS:
            exact = self.q == 1 and self.highest.min() >= self.degree
            raise LocumError(
                f"{what} has {'' if exact else 'at least '}{count:,} terms, and the limit is "
                f"{limits.TERMS:,}. {remedy}"
            )
        limits.require_memory(8.0 * count * len(self.highest), f"{what}, with {count:,} terms,", remedy)


def norms(indices: IntMatrix, q: float) -> Vector:
    """Each multi-index's q-norm."""
    terms, inputs = np.nonzero(indices)
    return np.bincount(terms, indices[terms, inputs].astype(float) ** q, len(indices)) ** (1 / q)


def distinct(indices: IntMatrix) -> tuple[IntVector, IntVector]:
    """Where each distinct multi-index first occurs, in order, and which of them each row is."""
    keys = np.ascontiguousarray(indices).view(f"V{indices.itemsize * indices.shape[1]}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[which]
