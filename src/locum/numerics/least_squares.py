"""Linear least squares over nested sets of terms, with cross-validation in closed form.

A term is a row here: `terms` is (terms, observations), and weights are already multiplied in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.numerics.arrays import IntVector, Mask, Matrix
from locum.numerics.lapack import inverse_cholesky, times_triangle
from locum.numerics.leave_out import leave_folds_out, leave_one_out

_DEPENDENT = 1e-10  # of a term's norm, what must be left after projecting out the terms before it
_CHOLESKY_CONDITION = 1e3  # the normal equations square it; beyond this, Gram–Schmidt takes over


class GrowingQR:
    """Orthonormal rows `q = inverse @ terms` for terms that arrive one block at a time.

    This is Gram–Schmidt with reorthogonalisation. Each row carries its coefficients along, which gives `inverse`.
    """

    def __init__(self, observations: int, capacity: int) -> None:
        self._rows = np.zeros((capacity, observations + capacity))
        self._observations = observations
        self.size = 0

    @property
    def q(self) -> Matrix:
        return self._rows[: self.size, : self._observations]

    @property
    def inverse(self) -> Matrix:
        return self._rows[: self.size, self._observations : self._observations + self.size]

    def extend(self, terms: Matrix) -> Mask:
        """Add those of the terms that do not depend on the ones before them, and say which they are."""
        n, old = self._observations, self.size
        block = np.zeros((len(terms), min(n + old + len(terms), self._rows.shape[1])))
        block[:, :n] = terms
        least = _DEPENDENT**2 * np.vecdot(terms, terms)
        self._project(block, 0)
        kept = np.zeros(len(terms), bool)
        for i, row in enumerate(block):
            if self.size == len(self._rows):
                break
            if self.size > old:
                self._project(row, old)
            if (square := row[:n] @ row[:n]) > least[i]:
                row[n + self.size] = 1.0
                self._rows[self.size, : len(row)] = row / np.sqrt(square)
                self.size, kept[i] = self.size + 1, True
        return kept

    def truncate(self, size: int) -> None:
        """Keep only the first `size` rows."""
        self._rows[size : self.size] = 0.0
        self.size = size

    def _project(self, block: np.ndarray, first: int) -> None:
        n = self._observations
        rows = self._rows[first : self.size, : block.shape[-1]]
        for _ in range(2):
            block -= (block[..., :n] @ rows[:, :n].T) @ rows


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """One factorisation, which serves every output and every leading subset of the terms.

    Terms that depend on earlier ones are left out; `kept` has the positions of the others.
    """

    terms: Matrix
    kept: IntVector
    gram: Matrix
    inverse: Matrix
    orthonormal: Matrix | None = None

    @staticmethod
    def of(terms: Matrix) -> LeastSquares:
        """By Cholesky's method if the terms are well conditioned, and else by Gram–Schmidt."""
        gram = terms @ terms.T
        if len(terms) <= terms.shape[1] and (inverse := inverse_cholesky(gram.copy())) is not None:
            quick = LeastSquares(terms, np.arange(len(terms)), gram, inverse)
            if quick.condition(len(terms)) < _CHOLESKY_CONDITION:
                return quick
        factors = GrowingQR(terms.shape[1], min(terms.shape))
        blocks = np.array_split(terms, 1 + len(terms) // 48)
        kept = np.flatnonzero(np.concatenate([factors.extend(block) for block in blocks]))
        return LeastSquares(terms[kept], kept, gram[np.ix_(kept, kept)], factors.inverse, factors.q)

    @cached_property
    def q(self) -> Matrix:
        """Orthonormal columns, (observations, terms)."""
        if self.orthonormal is not None:
            return self.orthonormal.T
        return times_triangle(self.terms.T.copy(), self.inverse, transposed=True)

    def condition(self, size: int) -> float:
        """The condition number of the first `size` terms: exact for a few, else by power iteration."""
        gram, inverse = self.gram[:size, :size], self.inverse[:size, :size]
        if size <= 64:
            return float(np.sqrt(np.linalg.norm(gram, 2)) * np.linalg.norm(inverse, 2))
        top, bottom = np.random.default_rng(0).normal(size=(2, size))
        for _ in range(8):
            top = gram @ (top / np.linalg.norm(top))
            bottom = (inverse @ (bottom / np.linalg.norm(bottom))) @ inverse
        return float(np.sqrt(np.linalg.norm(top) * np.linalg.norm(bottom)))

    def solve(self, targets: Matrix, size: int) -> Matrix:
        """The coefficients of the first `size` terms, (size, outputs), with a step of iterative refinement."""
        terms, inverse = self.terms[:size], self.inverse[:size, :size]

        def once(right: Matrix) -> Matrix:
            if self.orthonormal is not None:
                return inverse.T @ (self.orthonormal[:size] @ right)
            return inverse.T @ (inverse @ (terms @ right))

        rough = once(targets)
        return rough + once(targets - terms.T @ rough)

    def residuals(self, targets: Matrix, size: int) -> Matrix:
        return targets - self.terms[:size].T @ self.solve(targets, size)

    def held_out(self, residuals: Matrix, size: int, folds: Sequence[IntVector] | None = None) -> Matrix:
        """What the `residuals` would be if each fold, or else each observation, were left out of the fit."""
        q = self.q[:, :size]
        if folds is None:
            return leave_one_out(residuals, np.vecdot(q, q)[:, None])
        return leave_folds_out(residuals, q, folds)
