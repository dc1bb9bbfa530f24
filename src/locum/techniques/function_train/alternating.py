"""Alternating least squares for a train's cores, and the moves that grow and trim a train.

A core is (degree + 1, left rank, right rank). While one is solved for, the others are orthonormal, so its
entries are coefficients of orthonormal functions. Each is penalised by how weak its two bonds' directions
are, which keeps a surplus rank harmless (after Grasedyck and Krämer 2019).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from locum.numerics.arrays import Cube, IntMatrix, IntVector, Matrix, Vector
from locum.numerics.index_sets import keys
from locum.numerics.lapack import inverse_cholesky
from locum.numerics.newton import DampedNewton, Step

type Cores = list[Cube]

_ROUNDING = 1e-24  # a mean square error
_SIGNIFICANT = 1.3  # times what noise alone would give a direction or a degree; empirical


@dataclass(frozen=True, eq=False)
class Observations:
    """`table` is (inputs, degree + 1, rows). `target` is already multiplied by the `root_weights`."""

    table: Cube
    target: Vector
    root_weights: Vector

    def take(self, rows: IntVector) -> Observations:
        return Observations(self.table[:, :, rows], self.target[rows], self.root_weights[rows])

    def error(self, cores: Cores) -> float:
        """The mean squared error."""
        left = self.root_weights[None]
        for core, table in zip(cores, self.table, strict=True):
            left = _contracted(left, core, table)
        return float(np.mean((left[0] - self.target) ** 2))


def _contracted(side: Matrix, core: Cube, table: Matrix) -> Matrix:
    """The functions at a bond, (rank, rows), carried through the next core."""
    return core.reshape(-1, core.shape[2]).T @ _outer(table[: len(core)], side)


def _outer(a: Matrix, b: Matrix) -> Matrix:
    """Each row of `a` times each row of `b`."""
    return (a[:, None] * b).reshape(-1, a.shape[1])


def _right_functions(cores: Cores, table: Cube) -> list[Matrix]:
    """The functions at each core's right bond."""
    sides = [np.ones((1, table.shape[2]))]
    for core, own in zip(_mirrored(cores)[:-1], table[:0:-1], strict=True):
        sides.append(_contracted(sides[-1], core, own))
    return sides[::-1]


def _mirrored(cores: Cores) -> Cores:
    """The same train with its inputs in reverse order."""
    return [core.transpose(0, 2, 1) for core in reversed(cores)]


def _split(core: Cube, least: float = 0.0) -> tuple[Cube, Vector, Matrix]:
    """An orthonormal core, its right bond's singular values above `least`, and the rest for the next core."""
    left, values, right = np.linalg.svd(core.reshape(-1, core.shape[2]), full_matrices=False)
    rank = max(int((values >= least).sum()), 1)
    return left[:, :rank].reshape(*core.shape[:2], rank), values[:rank], values[:rank, None] * right[:rank]


def _left_orthogonal(cores: Cores) -> tuple[Cores, list[Vector]]:
    """The same function with every core but the last orthonormal, and the singular values met on the way."""
    cores, values = list(cores), []
    for j in range(len(cores) - 1):
        cores[j], own, rest = _split(cores[j])
        cores[j + 1] = rest @ cores[j + 1]
        values.append(own)
    return cores, values


def _right_orthogonal(cores: Cores) -> tuple[Cores, list[Vector]]:
    """Every core but the first orthonormal from the right, with each bond's true singular values."""
    cores, values = _left_orthogonal(_mirrored(_left_orthogonal(cores)[0]))
    return _mirrored(cores), values[::-1]


def optimised(cores: Cores, data: Observations, sweeps: int) -> tuple[Cores, float]:
    """Sweep back and forth while the error falls. Returns the cores and their training error."""
    cores, bonds = _right_orthogonal(cores)
    table, errors = data.table, [data.error(cores)]
    sides = _right_functions(cores, table)[::-1]
    for sweep in range(sweeps):
        cores, bonds, sides, error = _sweep(cores, bonds, sides[::-1], table, data, errors[-1])
        cores, bonds, table = _mirrored(cores), bonds[::-1], table[::-1]
        errors.append(error)
        if error < _ROUNDING or (sweep >= 5 and error > 0.93 * errors[-4]):
            break
    return (cores if len(errors) % 2 else _mirrored(cores)), errors[-1]


def _sweep(
    cores: Cores, bonds: list[Vector], rights: list[Matrix], table: Cube, data: Observations, error: float
) -> tuple[Cores, list[Vector], list[Matrix], float]:
    """Solve for each core from left to right. Also returns the functions at each core's left bond."""
    cores, bonds, rows = list(cores), list(bonds), len(data.target)
    lefts = [np.ones((1, rows))]
    for j, right in enumerate(rights):
        shape = (len(cores[j]), len(lefts[j]), len(right))
        mixed = _outer(table[j, : shape[0]], lefts[j])
        terms = _outer(mixed, right * data.root_weights)
        before, after = (bonds[k] if 0 <= k < len(bonds) else np.ones(1) for k in (j - 1, j))
        weakness = 1 / (before[:, None] ** 2 + 0.1 * error + 1e-28) + 1 / (after**2 + 0.1 * error + 1e-28)
        penalties = error * np.multiply.outer(1 + np.arange(shape[0]) ** 2, weakness)
        gram = terms @ terms.T
        gram.flat[:: len(gram) + 1] += penalties.ravel() + 1e-14 * (gram.diagonal().max() + 1)
        solved = np.linalg.solve(gram, terms @ data.target)
        cores[j] = solved.reshape(shape)
        if j < len(bonds):
            cores[j], bonds[j], _ = _split(cores[j])  # the next core is solved for afresh
            lefts.append(cores[j].reshape(len(mixed), -1).T @ mixed)
    return cores, bonds, lefts, float(np.mean((solved @ terms - data.target) ** 2))


def trimmed(cores: Cores, error: float, rows: int, rank: bool, degree: bool) -> Cores:
    """Without the directions, and the top degrees, that are no larger than fitting noise would make them."""
    cores, noise = _right_orthogonal(cores)[0], _SIGNIFICANT * np.sqrt(max(error / rows, 1e-19))
    for j in range(len(cores)):
        if degree:
            clear = np.sqrt((cores[j] ** 2).mean(axis=(1, 2))) > noise
            cores[j] = cores[j][: np.flatnonzero(clear).max(initial=0) + 1]
        if j + 1 < len(cores):
            entries = len(cores[j]) * cores[j].shape[1] + len(cores[j + 1]) * cores[j + 1].shape[2]
            cores[j], _, rest = _split(cores[j], rank * noise * np.sqrt(entries))
            cores[j + 1] = rest @ cores[j + 1]
    return cores


def with_degrees(cores: Cores, degrees: IntVector) -> Cores:
    """The same function, with room up to those degrees."""
    extra = np.maximum(degrees + 1 - [len(core) for core in cores], 0)
    return [np.pad(core, ((0, more), (0, 0), (0, 0))) for core, more in zip(cores, extra, strict=True)]


def with_less_rank(cores: Cores, most: int) -> Cores:
    """With only the `most` strongest directions of each bond."""
    cores = _right_orthogonal(cores)[0]
    for j in range(len(cores) - 1):
        core, _, rest = _split(cores[j])
        cores[j], cores[j + 1] = core[:, :, :most], rest[:most] @ cores[j + 1]
    return cores


def with_more_rank(cores: Cores, most: int, size: float, random: np.random.Generator) -> Cores:
    """One more rank at each bond below `most`, by adding a product of nearly constant factors, of about `size`."""
    cores, grown = _right_orthogonal(cores)[0], []
    more = [0, *(int(core.shape[2] < most) for core in cores[:-1]), 0]
    for j, core in enumerate(cores):
        wider = np.pad(core, ((0, 0), (0, more[j]), (0, more[j + 1])))
        new = np.ones(wider.shape, bool)
        new[:, : core.shape[1], : core.shape[2]] = False
        wider += new * random.normal(0, size / np.sqrt(wider.size), wider.shape)
        if more[j] and more[j + 1]:
            wider[0, -1, -1] = 1.0
        grown.append(wider)
    return grown


def from_terms(indices: IntMatrix, coefficients: Vector, least: float, most: int) -> Cores:
    """The train nearest a sum of orthonormal terms, by Oseledets' (2011) successive SVDs. A bond keeps at
    most `most` singular values, and those above `least`."""
    cores, carried = [], coefficients[None]
    for _ in range(indices.shape[1]):
        _, first, tail = np.unique(keys(indices[:, 1:]), return_index=True, return_inverse=True)
        unfolded = np.zeros((indices[:, 0].max() + 1, len(carried), len(first)))
        unfolded[indices[:, 0], :, tail] = carried.T
        core, _, carried = _split(unfolded, least)
        cores.append(core[:, :, :most])
        carried, indices = carried[:most], indices[first, 1:]
    cores[-1] = cores[-1] * carried[0, 0]
    return cores


def levenberg_marquardt(cores: Cores, data: Observations, error: float, steps: int) -> tuple[Cores, float]:
    """Levenberg–Marquardt on all cores at once. Near an exact fit, a step is worth many sweeps."""
    newton = DampedNewton(1e-3, least=1e-10, relax=0.1, stiffen=30.0)
    for _ in range(steps):
        cores = _right_orthogonal(cores)[0]
        jacobian = _jacobian(cores, data)
        residual = data.target - cores[0].ravel() @ jacobian[: cores[0].size]
        propose = partial(_marquardt_step, cores, data, error, jacobian @ jacobian.T, jacobian @ residual)
        if (step := newton.step(error, propose)) is None:
            break
        before, (cores, error, _) = error, step
        if error < _ROUNDING or error > 0.9 * before:
            break
    return cores, error


def _marquardt_step(
    cores: Cores, data: Observations, error: float, gram: Matrix, gradient: Vector, damping: float
) -> Step[Cores] | None:
    damped = gram + np.diag(damping * (gram.diagonal() + error * len(data.target)))
    if damping > 1 or (inverse := inverse_cholesky(damped)) is None:
        return None
    parts = np.split((inverse @ gradient) @ inverse, np.cumsum([core.size for core in cores])[:-1])
    moved = [core + part.reshape(core.shape) for core, part in zip(cores, parts, strict=True)]
    return Step(moved, data.error(moved))


def _jacobian(cores: Cores, data: Observations) -> Matrix:
    """The derivatives of the fitted values by every entry of every core: (entries, rows)."""
    rights, left, blocks = _right_functions(cores, data.table), data.root_weights[None], []
    for core, table, right in zip(cores, data.table, rights, strict=True):
        blocks.append(_outer(_outer(table[: len(core)], left), right))
        left = _contracted(left, core, table)
    return np.concatenate(blocks)
