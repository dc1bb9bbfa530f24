"""One hidden layer of linear, sigmoid and Gaussian units, by Levenberg–Marquardt with Bayesian ridges.

The loss is `Σ w r² + Σ ridge θ²`. Each input's weights share a ridge, as do the biases, the output weights
and the linear units. The ridges are re-estimated from the evidence as the fit goes (MacKay 1992), so inputs
that do not matter are switched off, and no rows are spent on early stopping.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from locum.forms import Affine, Form, chain, stack
from locum.forms.activation import NEGATIVE_EXP, TANH, Activation
from locum.forms.elementwise import IDENTITY, SQUARE, elementwise
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.newton import DampedNewton, Step
from locum.training import Job, Sample

# Empirical. A new network takes its first steps with a light ridge, or the evidence would flatten it.
_FIRST_RIDGE = 0.03
_FREE_STEPS = 6
_PRIOR_COUNT, _PRIOR_SQUARE = 0.2, 0.002  # each ridge also sees this many weights, with this sum of squares
_LEAST_RIDGE = 1e-13


@dataclass(frozen=True)
class Layer:
    """The units, and how their parameters lie in one vector.

    Sigmoid unit k is `tanh(w_k · [x, 1])`, and Gaussian unit k is `exp(−|a_k ∘ (x − c_k)|²)`.
    """

    inputs: int
    sigmoids: int
    gaussians: int

    @cached_property
    def _ends(self) -> tuple[int, int, int]:
        first, each = self.sigmoids * (self.inputs + 1), self.gaussians * self.inputs
        return first, first + each, first + 2 * each

    @property
    def size(self) -> int:
        return self._ends[2] + self.sigmoids + self.gaussians + self.inputs + 1

    def unpack(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """Views of w, a, c and the output weights. Further axes of `theta` are kept."""
        i, j, k = self._ends
        radial = (self.gaussians, self.inputs, *theta.shape[1:])
        w = theta[:i].reshape(self.sigmoids, self.inputs + 1, *theta.shape[1:])
        return w, theta[i:j].reshape(radial), theta[j:k].reshape(radial), theta[k:]

    @cached_property
    def groups(self) -> IntVector:
        """Which ridge each parameter has."""
        d = self.inputs
        groups = np.empty(self.size, int)
        w, a, c, out = self.unpack(groups)
        w[:], a[:], c[:] = np.arange(d + 1), np.arange(d), d + 1
        out[:] = np.repeat(np.arange(d + 2, d + 6), [self.sigmoids, self.gaussians, d, 1])
        return groups

    def initial(self, x: Matrix, y: Vector, random: np.random.Generator) -> Vector:
        """Sigmoids that cross the data, and Gaussians on runs that a plane fits badly."""
        theta = np.zeros(self.size)
        w, a, c, out = self.unpack(theta)
        steepness = np.sqrt(2 * self.sigmoids ** (1 / self.inputs) / self.inputs)
        w[:, :-1] = random.normal(0, steepness, (self.sigmoids, self.inputs))
        w[:, -1] = -(w[:, :-1] * x[random.integers(len(x), size=self.sigmoids)]).sum(axis=1)
        if self.gaussians:
            plane = np.column_stack([x, np.ones(len(x))])
            misfit = (y - plane @ np.linalg.lstsq(plane, y)[0]) ** 2 + 1e-6
            c[:] = x[random.choice(len(x), self.gaussians, p=misfit / misfit.sum())]
            a[:] = self.gaussians ** (0.5 / self.inputs) / np.sqrt(self.inputs)
        out[: self.sigmoids + self.gaussians] = random.normal(0, 0.1, self.sigmoids + self.gaussians)
        return theta

    def units(self, theta: Vector, points: Matrix) -> Matrix:
        """Every unit's value, a row each. `points` has a row for each input and a last one of ones."""
        w, a, c, _ = self.unpack(theta)
        if not self.gaussians:
            return np.concatenate([np.tanh(w @ points), points])
        offsets = points[:-1] - c[:, :, None]
        squares = ((a * a)[:, None, :] @ (offsets * offsets))[:, 0]
        return np.concatenate([np.tanh(w @ points), np.exp(-np.minimum(squares, 100.0)), points])

    def values(self, theta: Vector, units: Matrix) -> Vector:
        return theta[self._ends[2] :] @ units

    def fill_jacobian(self, theta: Vector, points: Matrix, units: Matrix, jacobian: Matrix) -> None:
        """The derivatives of the values, a row for each parameter."""
        _, a, c, out = self.unpack(theta)
        by_w, by_a, by_c, by_out = self.unpack(jacobian)
        s, g = self.sigmoids, self.gaussians
        np.multiply((out[:s, None] * (1 - units[:s] ** 2))[:, None], points, out=by_w)
        if g:
            offsets = points[:-1] - c[:, :, None]
            shared = (2 * out[s : s + g, None] * units[s : s + g])[:, None] * a[:, :, None] * offsets
            np.multiply(shared, -offsets, out=by_a)
            np.multiply(shared, a[:, :, None], out=by_c)
        by_out[:] = units


@dataclass(frozen=True, eq=False)
class ShallowNet:
    """`gcv` is the generalised cross-validation error of its last fit."""

    layer: Layer
    theta: Vector
    ridges: Vector | None = None
    gcv: float = 1.0

    def parameters(self) -> Vector:
        return np.concatenate([self.theta, [] if self.ridges is None else self.ridges])

    def __call__(self, x: Matrix) -> Vector:
        return self.layer.values(self.theta, self.layer.units(self.theta, _points(x)))

    def hidden(self) -> Form:
        """The sigmoid and Gaussian units, then the inputs."""
        d = self.layer.inputs
        w, a, c, _ = self.layer.unpack(self.theta)
        parts = [chain(Affine(w[:, :-1], w[:, -1]), Activation(len(w), TANH))] if len(w) else []
        if len(a):
            powers = elementwise(d, np.repeat([SQUARE, IDENTITY], d), sources=np.tile(np.arange(d), 2))
            squares = Affine(np.hstack([a * a, -2 * a * a * c]), ((a * c) ** 2).sum(axis=1))
            parts.append(chain(powers, squares, Activation(len(a), NEGATIVE_EXP)))
        return stack([*parts, elementwise(d)])

    def form(self) -> Form:
        out = self.layer.unpack(self.theta)[3]
        return chain(self.hidden(), Affine(out[None, :-1], out[-1:]))


def _points(x: Matrix) -> Matrix:
    return np.vstack([x.T, np.ones(len(x))])


class _Linearised:
    """Solves `min |Jᵀs − r|² + Σ diagonal · (s − centre)²`, among parameters or rows, whichever are fewer."""

    def __init__(self, jacobian: Matrix) -> None:
        self.jacobian = jacobian
        self.gram = jacobian @ jacobian.T if len(jacobian) <= 1.3 * jacobian.shape[1] else None

    def factorise(self, diagonal: Vector) -> bool:
        self.diagonal = diagonal
        if self.gram is None:
            self.whitened = self.jacobian / np.sqrt(diagonal)[:, None]
            matrix = self.whitened.T @ self.whitened
        else:
            matrix = self.gram.copy()
        matrix.ravel()[:: len(matrix) + 1] += 1.0 if self.gram is None else diagonal
        self.factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        return not failed

    def solve(self, residuals: Vector, centre: Vector) -> Vector:
        if self.gram is not None:
            return lapack.dpotrs(self.factor, self.jacobian @ residuals + self.diagonal * centre, True)[0]
        dual = lapack.dpotrs(self.factor, residuals - centre @ self.jacobian, True)[0]
        return centre + self.jacobian @ dual / self.diagonal

    def determined(self) -> Vector:
        """How far the data, rather than the diagonal, fix each parameter: from 0 to 1."""
        inverse = lapack.dtrtri(self.factor, lower=True)[0]
        if self.gram is not None:
            return np.maximum(1 - self.diagonal * np.einsum("ij,ij->j", inverse, inverse), 0.0)
        return ((self.whitened @ inverse.T) ** 2).sum(axis=1)


class _Descent:
    """The state of one fit."""

    def __init__(self, net: ShallowNet, sample: Sample) -> None:
        y = sample.y[:, 0]
        self.layer, self.points, self.y = net.layer, _points(sample.x), y
        self.roots = None if sample.weights is None else np.sqrt(sample.weights)
        self.ridges = np.full(self.layer.inputs + 6, _FIRST_RIDGE) if net.ridges is None else net.ridges
        damping = 0.01 * len(y) if net.ridges is None else float(np.median(net.ridges))
        self.newton = DampedNewton(damping, least=_LEAST_RIDGE)
        self.jacobian = np.empty((self.layer.size, len(y)))
        self.theta, self.freedom = net.theta, float(len(y))
        self.units, self.residuals = self._evaluate(net.theta)

    def _evaluate(self, theta: Vector) -> tuple[Matrix, Vector]:
        units = self.layer.units(theta, self.points)
        residuals = self.y - self.layer.values(theta, units)
        return units, residuals if self.roots is None else residuals * self.roots

    def linearise(self) -> _Linearised:
        self.layer.fill_jacobian(self.theta, self.points, self.units, self.jacobian)
        if self.roots is not None:
            self.jacobian *= self.roots
        return _Linearised(self.jacobian)

    def step(self, system: _Linearised) -> float:
        """Move downhill, with geodesic acceleration (Transtrum and Sethna 2012); return the loss's relative fall."""
        ridge = self.ridges[self.layer.groups]
        loss = self.residuals @ self.residuals + ridge @ self.theta**2

        def propose(damping: float) -> Step[tuple[Vector, Matrix, Vector]]:
            diagonal = ridge + damping
            if not system.factorise(diagonal):
                return Step((self.theta, self.units, self.residuals), np.inf)
            move = system.solve(self.residuals, -ridge * self.theta / diagonal)
            probed = self._evaluate(self.theta + 0.1 * move)[1]
            bend = 100 * (probed - self.residuals + 0.1 * move @ self.jacobian)
            correction = system.solve(bend, 0 * move)
            move += correction if correction @ correction < 0.5 * move @ move else 0.0
            theta = self.theta + move
            units, residuals = self._evaluate(theta)
            return Step((theta, units, residuals), residuals @ residuals + ridge @ theta**2)

        if (step := self.newton.step(loss, propose)) is None:
            self.newton.damping = float(ridge.min())
            return 0.0
        self.theta, self.units, self.residuals = step.point
        return float(1 - step.cost / loss)

    def update_ridges(self, system: _Linearised) -> float:
        """MacKay's update, under a weak prior and with bounded steps. Returns the ridges' mean change in log."""
        groups = self.layer.groups
        if not system.factorise(self.ridges[groups] + _LEAST_RIDGE * len(self.y)):
            return 0.0
        count = len(self.ridges)
        determined = np.bincount(groups, system.determined(), count)
        self.freedom = max(len(self.y) - determined.sum(), 1.0)
        noise = self.residuals @ self.residuals / self.freedom
        squares = np.bincount(groups, self.theta**2, count)
        wanted = noise * (determined + _PRIOR_COUNT) / (squares + _PRIOR_SQUARE)
        ratio = np.clip(np.maximum(wanted, _LEAST_RIDGE) / self.ridges, 0.02, 8.0)
        self.ridges = self.ridges * ratio
        return float(abs(np.log(ratio)).mean())


def _descend(net: ShallowNet, sample: Sample, steps: int, job: Job) -> ShallowNet:
    """Up to `steps` steps, with the ridges updated at every third, until neither they nor the loss change."""
    descent = _Descent(net, sample)
    gained = 0.0
    for step in range(steps):
        system = descent.linearise()
        if step % 3 == 2 and (net.ridges is not None or step >= _FREE_STEPS):
            if descent.update_ridges(system) < 0.05 and gained < 0.005:
                break
            gained = 0.0
        gained += descent.step(system)
        if job.out_of_time():
            break
    gcv = descent.residuals @ descent.residuals * len(sample) / descent.freedom**2
    return ShallowNet(net.layer, descent.theta, descent.ridges, float(gcv) + 1e-30)


@dataclass(frozen=True)
class ShallowPlan:
    """A layer, and the most steps that a new network of it takes."""

    layer: Layer
    steps: int

    def train(self, sample: Sample, job: Job, random: np.random.Generator) -> list[ShallowNet]:
        size, rows = self.layer.size, len(sample)
        needed = 8.0 * (3 * size * rows + 3 * min(size, rows) ** 2)
        require_memory(needed, f"A layer of {size} weights on {rows} runs", "Use fewer units, or two layers.")
        net = ShallowNet(self.layer, self.layer.initial(sample.x, sample.y[:, 0], random))
        return [_descend(net, sample, self.steps, job)]

    def resume(self, net: ShallowNet, sample: Sample, job: Job, random: np.random.Generator) -> ShallowNet:
        return _descend(net, sample, max(self.steps // 2, 6), job)

    def rebuilt(self, parameters: Vector, sample: Sample) -> ShallowNet:
        theta, ridges = np.split(parameters, [self.layer.size])
        return ShallowNet(self.layer, theta, ridges)

    def described(self) -> dict[str, object]:
        return {"sigmoid_units": self.layer.sigmoids, "gaussian_units": self.layer.gaussians}
