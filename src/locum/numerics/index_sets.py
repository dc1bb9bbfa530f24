"""Which products of polynomials an expansion may use: hyperbolic sets (Blatman and Sudret 2011)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from locum import limits
from locum.errors import LocumError
from locum.numerics.arrays import IntMatrix, IntVector, Mask, Matrix, Vector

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
        """For each falling list of degrees up to `top` whose q-th powers fit in `room`, the number of ways to give
        them to inputs. `able[k]` inputs allow degree k, and `placed` inputs are taken."""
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

    def contains(self, indices: IntMatrix) -> Mask:
        """Which of the multi-indices are members."""
        low_order = np.count_nonzero(indices, axis=1) <= self._order
        sizes = indices.sum(axis=1) if self.q == 1 else norms(indices, self.q)
        return low_order & (sizes <= self.degree * _ROUNDING) & (indices <= self.highest).all(axis=1)

    def neighbours(self, parents: IntMatrix, known: IntVector, priority: Matrix, most: int) -> IntMatrix:
        """The members one degree below, or one or two above, a parent in one input, without the `known` keys.

        If there are over `most`, those stay with the greatest total `priority`, (parents, inputs).
        """
        inputs, steps = np.divmod(np.arange(3 * parents.shape[1]), 3)
        steps = np.array([1, 2, -1])[steps]
        moved = parents[:, inputs] + steps
        parent, move = np.nonzero((moved >= 0) & (moved <= self.highest[inputs]))
        reached = keys(parents)[parent] + (steps * unit_keys(parents.shape[1])[inputs])[move]
        reached, first, which = np.unique(reached, return_index=True, return_inverse=True)
        known = np.sort(known)
        new = np.flatnonzero(np.searchsorted(known, reached) == np.searchsorted(known, reached, "right"))
        if len(new) > most:
            total = np.bincount(which, priority[parent, inputs[move]] / np.abs(steps[move]))
            new = new[np.argsort(-total[new].astype(np.float32), kind="stable")[:most]]
        parent, move = parent[first[new]], move[first[new]]
        found = parents[parent]
        found[np.arange(len(found)), inputs[move]] = moved[parent, move]
        return found[self.contains(found)]

    def _require_size(self) -> None:
        count = self.count(most=limits.TERMS)
        what = f"A basis of degree {self.degree} in {len(self.highest)} inputs"
        remedy = "Lower the degree, q or the number of interactions, or use sparse_pce."
        if count > limits.TERMS:
            exact = self.q == 1 and self.highest.min() >= self.degree
            raise LocumError(
                f"{what} has {'' if exact else 'at least '}{count:,} terms, and the limit is {limits.TERMS:,}. {remedy}"
            )
        limits.require_memory(8.0 * count * len(self.highest), f"{what}, with {count:,} terms,", remedy)


def norms(indices: IntMatrix, q: float) -> Vector:
    """Each multi-index's q-norm."""
    terms, inputs = np.nonzero(indices)
    return np.bincount(terms, indices[terms, inputs].astype(float) ** q, len(indices)) ** (1 / q)


def keys(indices: IntMatrix) -> IntVector:
    """A 64-bit hash of each multi-index. It is linear, so a neighbour's key is one addition away."""
    return indices @ unit_keys(indices.shape[1])


@cache
def unit_keys(inputs: int) -> IntVector:
    """The key of degree 1 in each input."""
    return np.random.default_rng(0).integers(-(2**63), 2**63, inputs)


def distinct(indices: IntMatrix) -> IntMatrix:
    """Each multi-index once, in the order of first occurrence."""
    return indices[np.sort(np.unique(keys(indices), return_index=True)[1])]


def substituted(indices: IntMatrix, coefficients: Vector, j: int, change: Matrix) -> tuple[IntMatrix, Vector]:
    """The same expansion in other functions of input `j`: old function k is `Σ change[k, l] · new l`."""
    term, degree = np.nonzero((change != 0)[indices[:, j]])
    moved = keys(indices)[term] + (degree - indices[term, j]) * unit_keys(indices.shape[1])[j]
    _, first, which = np.unique(moved, return_index=True, return_inverse=True)
    result = indices[term[first]]
    result[:, j] = degree[first]
    return result, np.bincount(which, coefficients[term] * change[indices[term, j], degree])
