"""Several hidden layers, trained in single precision on small batches.

The optimiser is SOAP (Vyas et al. 2024): Adam in the eigenvectors of each layer's gradient covariances. On
regression it gets further in hundreds of steps than Adam does in tens of thousands.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from locum.forms import Affine, Form, chain
from locum.forms.activation import SILU, Activation
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.training import Job, Sample
from locum.training.ensembles import row_weights

SNAPSHOTS = 12  # snapshots of a training, among which held-out rows choose

# Empirical.
_RATE = 0.022
_MOMENTUM, _MEMORY = 0.92, 0.98
_ROTATION_PERIOD = 30


@dataclass(frozen=True, eq=False)
class DeepNet:
    """Each matrix maps a layer's units, and a last one that is always 1, to the next layer's. The first layer
    is `(x − centre) / spread`."""

    matrices: tuple[Matrix, ...]
    centre: Vector
    spread: Vector

    gcv = 1.0  # there is no such estimate, so all members count alike

    @staticmethod
    def on(x: Matrix, matrices: Iterable[Matrix]) -> DeepNet:
        """The network with these weights, whose inputs are standardised for the points `x`."""
        # A rare category's indicator would grow huge if it were standardised.
        spread = np.where((abs(x) == 1).all(axis=0), 1.5, np.maximum(x.std(axis=0), 0.02))
        return DeepNet(tuple(matrix.astype(np.float32) for matrix in matrices), x.mean(axis=0), spread)

    def points(self, x: Matrix) -> Matrix:
        return np.hstack([(x - self.centre) / self.spread, np.ones((len(x), 1))], dtype=np.float32)

    def __call__(self, x: Matrix) -> Vector:
        blocks = [self.points(x[start : start + 512]) for start in range(0, len(x), 512)]
        return np.concatenate([_forward(self.matrices, block)[0][-1][:, 0] for block in blocks], dtype=float)

    def parameters(self) -> Vector:
        return np.concatenate([matrix.ravel() for matrix in self.matrices], dtype=float)

    def hidden(self) -> Form:
        """The last hidden layer."""
        layers = [Affine(matrix[:-1, :-1].T, matrix[-1, :-1]) for matrix in self.matrices[:-1]]
        first = layers[0].matrix / self.spread
        layers[0] = Affine(first, layers[0].offset - first @ self.centre)
        return chain(*(chain(layer, Activation(layer.n_out, SILU)) for layer in layers))

    def form(self) -> Form:
        return chain(self.hidden(), Affine(self.matrices[-1][:-1].T, self.matrices[-1][-1]))


def _forward(matrices: tuple[Matrix, ...], points: Matrix) -> tuple[list[Matrix], list[Matrix]]:
    """Every layer's values, and each hidden layer's `1 + tanh t`."""
    layers, gates = [points], []
    for matrix in matrices[:-1]:
        values = layers[-1] @ matrix
        gate = np.tanh(values)
        gate += 1
        values *= gate
        values[:, -1], gate[:, -1] = 1, 0
        layers.append(values)
        gates.append(gate)
    return [*layers, layers[-1] @ matrices[-1]], gates


def gradients(matrices: tuple[Matrix, ...], points: Matrix, y: Matrix, weights: Matrix) -> list[Matrix]:
    """Back-propagation of half the weighted squared error."""
    layers, gates = _forward(matrices, points)
    error = (layers[-1] - y) * weights
    found = [layers[-2].T @ error]
    for k in range(len(gates), 0, -1):
        slope = 2 - gates[k - 1]
        slope *= layers[k]
        slope += gates[k - 1]
        slope[:, -1] = 0
        error = np.dot(error, matrices[k].T)
        error *= slope
        found.append(layers[k - 1].T @ error)
    return found[::-1]


class _Soap:
    """One matrix's optimiser. Both moments are kept in the rotated frame."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.covariances = [np.zeros((size, size), np.float32) for size in shape]
        self.left, self.right = (np.eye(size, dtype=np.float32) for size in shape)
        self.mean, self.square = np.zeros((2, *shape), np.float32)

    def move(self, gradient: Matrix, step: int, rate: float) -> Matrix:
        if step < 16 or step % 3 == 0:
            for covariance, side in zip(self.covariances, (gradient, gradient.T), strict=True):
                covariance *= 0.95
                covariance += side @ side.T
        if step in (4, 16) or step % _ROTATION_PERIOD == 0:
            self._rotate()
        rotated = self.left.T @ gradient @ self.right
        self.mean *= _MOMENTUM
        self.mean += rotated
        rotated *= rotated
        self.square *= _MEMORY
        self.square += rotated
        self.square += 1e-20  # keeps clear of zero, and of subnormal numbers, which are slow
        rate *= (1 - _MOMENTUM) / (1 - _MOMENTUM**step) * ((1 - _MEMORY**step) / (1 - _MEMORY)) ** 0.5
        return self.left @ (rate * self.mean / np.sqrt(self.square)) @ self.right.T

    def _rotate(self) -> None:
        left, right = (np.linalg.eigh(covariance)[1] for covariance in self.covariances)
        before, after = left.T @ self.left, self.right.T @ right
        self.mean = before @ self.mean @ after
        self.square = before**2 @ self.square @ after**2
        self.left, self.right = left, right


def _batches(rows: int, size: int, random: np.random.Generator) -> Iterator[IntVector]:
    while True:
        yield from np.array_split(random.permutation(rows), max(rows // size, 1))


def _progress(steps: int, job: Job) -> Iterator[tuple[int, float]]:
    """Each step, and the share of the training that it completes. A time limit makes that share rise faster."""
    began = time.time()
    for step in range(1, steps + 1):
        spent = (time.time() - began) / max(job.deadline - began, 1e-9)
        done = 1.0 if job.out_of_time() else min(max(step / steps, spent), 1.0)
        yield step, done
        if done == 1:
            return


@dataclass(frozen=True)
class DeepPlan:
    """The hidden layers' widths and how they are trained. `decay` is decoupled weight decay."""

    widths: tuple[int, ...]
    steps: int
    batch: int
    decay: float = 0.02

    def train(self, sample: Sample, job: Job, random: np.random.Generator) -> list[DeepNet]:
        """`SNAPSHOTS` snapshots of a new network, from early in its training to the end."""
        shapes = self._shapes(sample)
        needed = 100.0 * sum((a + b) ** 2 for a, b in shapes)
        require_memory(needed, f"A network with layers of {self.widths} units", "Use narrower layers.")
        matrices = [random.normal(0, 0.6 / np.sqrt(shape[0]), shape) for shape in shapes]
        matrices[0][-1] = random.normal(0, 0.45, shapes[0][1])
        matrices[-1] *= 0.1
        return self._descend(DeepNet.on(sample.x, matrices), sample, self.steps, 1.0, job, random)

    def resume(self, net: DeepNet, sample: Sample, job: Job, random: np.random.Generator) -> DeepNet:
        return self._descend(net, sample, max(self.steps // 4, 1), 0.3, job, random)[-1]

    def rebuilt(self, parameters: Vector, sample: Sample) -> DeepNet:
        shapes = self._shapes(sample)
        ends = np.cumsum([a * b for a, b in shapes])
        return DeepNet.on(sample.x, map(np.reshape, np.split(parameters, ends[:-1]), shapes, strict=False))

    def described(self) -> dict[str, object]:
        return {"layers": list(self.widths), "steps": self.steps}

    def _shapes(self, sample: Sample) -> list[tuple[int, int]]:
        return list(pairwise([sample.x.shape[1] + 1, *(width + 1 for width in self.widths), 1]))

    def _descend(
        self, net: DeepNet, sample: Sample, steps: int, pace: float, job: Job, random: np.random.Generator
    ) -> list[DeepNet]:
        """The rate warms up, holds, and falls to zero. Snapshots are running averages of the weights."""
        points, y = net.points(sample.x), sample.y.astype(np.float32)
        weights = row_weights(sample)[:, None].astype(np.float32)
        matrices, averages = (tuple(matrix.copy() for matrix in net.matrices) for _ in range(2))
        optimisers = [_Soap(matrix.shape) for matrix in matrices]
        batches = _batches(len(sample), self.batch, random)
        peak = pace * _RATE * min(64 / max(self.widths), 1.0) ** 0.5
        snapshots: list[DeepNet] = []
        for (step, done), rows in zip(_progress(steps, job), batches, strict=False):
            rate = peak * min(step / 20, 1.0, 1.5 * (1 - done))
            found = gradients(matrices, points[rows], y[rows], weights[rows])
            for matrix, optimiser, gradient in zip(matrices, optimisers, found, strict=True):
                matrix *= 1 - rate * self.decay
                matrix -= optimiser.move(gradient, step, rate)
            if step % 4 == 0:
                for average, matrix in zip(averages, matrices, strict=True):
                    average += min(50 / step, 1.0) * (matrix - average)
            while len(snapshots) < int(done * SNAPSHOTS):
                snapshots.append(replace(net, matrices=tuple(average.copy() for average in averages)))
        return snapshots
