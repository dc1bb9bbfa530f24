"""Ridge, elastic-net and stepwise regression. `terms` is (terms, observations) with the constant first,
which is never penalised or dropped."""

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.leave_out import leave_one_out
from locum.numerics.selection import first_greatest

_MOST_ITERATIONS = 3000


class Centred:
    """A regression with its constant projected out."""

    def __init__(self, terms: Matrix, target: Vector) -> None:
        constant = terms[0]
        self.unit = constant / np.linalg.norm(constant)
        self._means, self._mean = (each @ constant / (constant @ constant) for each in (terms[1:], target))
        self.terms, self.target = terms[1:] - np.outer(self._means, constant), target - self._mean * constant

    def completed(self, coefficients: Matrix) -> Matrix:
        """Columns of coefficients with the constant's put first."""
        return np.vstack([self._mean - self._means @ coefficients, coefficients])


def ridge_path(terms: Matrix, target: Vector, penalties: Vector) -> tuple[Matrix, Matrix]:
    """For each penalty on the sum of squared coefficients, a column of coefficients and a column of exact
    leave-one-out residuals, which are NaN where undefined. One SVD serves all penalties."""
    centred = Centred(terms, target)
    left, values, right = np.linalg.svd(centred.terms, full_matrices=False)
    real = values > 1e-10 * values[0]
    left, values, right = left[:, real], values[real, None], right[real]
    kept, along = values**2 / (values**2 + penalties), (right @ centred.target)[:, None]
    residuals = centred.target[:, None] - right.T @ (kept * along)
    leverage = centred.unit[:, None] ** 2 + (right**2).T @ kept
    return centred.completed(left @ (kept * along / values)), leave_one_out(residuals, leverage)


def elastic_net_path(terms: Matrix, target: Vector, penalties: Vector, l1_ratio: float) -> Matrix:
    """For each penalty α, the minimiser of `|r|² / 2n + α (ρ |c|₁ + (1 − ρ) |c|² / 2)` (Zou and Hastie 2005).

    All are found at once, by accelerated proximal gradients with restarts (O'Donoghue and Candès 2015).
    """
    centred = Centred(terms, target)
    gram, overlaps = (centred.terms @ each / len(target) for each in (centred.terms.T, centred.target[:, None]))
    step = 1 / np.linalg.eigvalsh(gram)[-1]
    current = ahead = np.zeros((len(gram), len(penalties)))
    age = np.zeros(len(penalties))
    for _ in range(_MOST_ITERATIONS):
        moved = ahead + step * (overlaps - gram @ ahead)
        shrunk = np.sign(moved) * np.maximum(np.abs(moved) - step * penalties * l1_ratio, 0.0)
        new = shrunk / (1 + step * penalties * (1 - l1_ratio))
        if np.abs(new - ahead).max() < 1e-10:
            break
        age = np.where(((ahead - new) * (new - current)).sum(axis=0) > 0, 0.0, age + 1)
        current, ahead = new, new + age / (age + 3) * (new - current)
    return centred.completed(new)


def stepwise(terms: Matrix, target: Vector) -> IntVector:
    """The terms left when no addition or removal lowers the BIC, corrected for small samples.

    Efroymson's (1960) method: a sweep of the table of inner products puts a term in or takes it out.
    """
    n, count = len(target), len(terms)
    rows = np.vstack([terms, target])
    table = rows @ rows.T
    whole, included = table.diagonal().copy(), np.zeros(count, bool)

    def criterion(squares: Vector, size: IntVector) -> Vector:
        spare = np.maximum(n - size - 1, 1e-9)
        return n * np.log(np.maximum(squares, 1e-14 * whole[-1])) + size * np.log(n) * n / spare

    j = 0
    for _ in range(4 * count + 1):
        pivot, column = table[j, j], table[j].copy()
        table -= np.outer(column, column / pivot)
        table[j] = table[:, j] = column / abs(pivot)
        table[j, j], included[j] = -1 / pivot, not included[j]
        diagonal = table.diagonal()[:-1]
        movable = (included | (diagonal > 1e-10 * whole[:-1])) & (np.arange(count) > 0)
        squares = table[-1, -1] - table[-1, :-1] ** 2 / np.where(movable, diagonal, np.inf)
        gains = criterion(table[-1, -1], included.sum()) - criterion(
            squares, included.sum() + np.where(included, -1, 1)
        )
        gains = np.where(movable, gains, 0.0)
        if gains.max() <= 1e-9:
            break
        j = first_greatest(gains)
    return np.flatnonzero(included)
