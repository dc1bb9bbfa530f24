"""A Gaussian process for large samples: the subset of regressors (Quiñonero-Candela and Rasmussen 2005).

The kernel comes from an exact process on about as many rows as there are inducing points, which is the
resolution that they can express. All rows then enter one linear regression, a block at a time.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg

from locum.forms import Form, Kernel, KernelSum, Posterior, chain
from locum.forms.elementwise import constant, elementwise
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.distances import nearest
from locum.numerics.lapack import invert_triangle, times_triangle
from locum.numerics.leave_out import leave_one_out
from locum.numerics.threads import in_threads
from locum.techniques.gp import GP
from locum.techniques.gp.conditioning import AGREEMENT, with_trend
from locum.techniques.gp.covariance import Values
from locum.techniques.gp.likelihood import Likelihood
from locum.techniques.gp.results import described
from locum.training import Fit, Job, Request, Sample, Technique

# By effort: the most inducing points, and the work (rows times points squared) above which there are fewer.
_POINTS = (400, 1000, 2000, 3000, 5000)
_WORK = (1e10, 4e10, 2e11, 1e12, 5e12)
_LEAST_POINTS = (200, 400, 800, 1500, 2500)

_BLOCK = 2048
_STRIPES = 4
_TREND_SPREAD = 30.0  # the prior of the trend's coefficients, as good as flat


@dataclass(frozen=True, kw_only=True)
class SparseGP(Technique):
    """A smooth Gaussian process with error bars, in time and memory that grow in step with the rows.

    Attributes:
        points: The most inducing points. By default from 800 to 2,000, by the sample's size and the effort.
        kernel, trend, warp: As for `GP`.
    """

    points: int | None = None
    kernel: str = "auto"
    trend: str = "auto"
    warp: bool | None = None

    name = "sparse_gp"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.JOINT})

    def __post_init__(self) -> None:
        self.require_number("points", 2, whole=True)
        self.require_choice("trend", "auto", "none", "constant", "linear", "quadratic")
        self.scout()

    def scout(self) -> GP:
        return GP(kernel=self.kernel, trend=self.trend, warp=self.warp, outliers=False)

    def fit(self, sample: Sample, job: Job) -> Fit:
        rows, level = len(sample), job.effort - 1
        count = min(
            rows, self.points or int(np.clip((_WORK[level] / rows) ** 0.5, _LEAST_POINTS[level], _POINTS[level]))
        )
        require_memory(8.0 * count**2 * (_STRIPES + 4), f"A sparse process on {count:,} points", "Use fewer points.")
        exact = self.scout()
        problem = exact.problem(sample, job).rounded()
        structure, tuned = exact.ranked_structures(problem, job.within(0.3))[0]
        if len(tuned.likelihood.x) < count:
            few = problem.take(job.subsample(rows, min(count, 3000)))
            limits = {"tolerance": count / 200, "most_steps": 8, "stop": job.within(0.4).out_of_time}
            tuned = few.tuned(structure, tuned.values, **limits)
        whole = replace(problem.likelihood(replace(structure, trend="none")), trend=tuned.likelihood.trend)
        data = _Data.of(whole, tuned.values)
        solution = _Solution.of(data, _inducing_rows(data, count, job))
        details = described(sample, structure, tuned, solution.variance)
        return replace(
            solution.fit(),
            held_out=solution.held_out() if job.held_out and sample.groups is None else None,
            freedom=tuned.freedom,
            details=details | {"inducing_points": len(solution.centres)},
        )


@dataclass(frozen=True, eq=False)
class _Data:
    """The rows, their mapped points, and each one's noise in units of the process's variance."""

    embedding: Form
    kernel: Kernel
    trend: Form | None
    x: Matrix
    z: Matrix
    y: Matrix
    noise: Vector

    @staticmethod
    def of(likelihood: Likelihood, values: Values) -> _Data:
        embedding, kernel = likelihood.covariance.form(values), likelihood.covariance.kernel(values)
        noise = likelihood.diagonal(values) + 1e-13
        return _Data(embedding, kernel, likelihood.trend, likelihood.x, embedding(likelihood.x), likelihood.y, noise)

    def take(self, rows: IntVector | slice) -> _Data:
        return replace(self, x=self.x[rows], z=self.z[rows], y=self.y[rows], noise=self.noise[rows])

    def blocks(self) -> list[_Data]:
        return [self.take(slice(start, start + _BLOCK)) for start in range(0, len(self.x), _BLOCK)]


@dataclass(frozen=True, eq=False)
class _Basis:
    """Nyström features, whose inner products are the projected kernel, followed by the trend's terms."""

    kernels: KernelSum
    whitener: Matrix

    def __call__(self, data: _Data) -> Matrix:
        features = times_triangle(self.kernels(data.z), self.whitener, transposed=True)
        return np.hstack([features, _TREND_SPREAD * data.trend(data.x)]) if data.trend else features


@dataclass(frozen=True, eq=False)
class _Solution:
    """A ridge regression on the features, diagonalised. `ridge` multiplies the noise variance.

    `eigenvectors` and `eigenvalues` are those of the features' weighted Gram matrix, `projections` are the weighted
    outputs' inner products with them, and `squares` are the outputs' weighted sums of squares.
    """

    data: _Data
    centres: IntVector
    basis: _Basis
    eigenvectors: Matrix
    eigenvalues: Vector
    projections: Matrix
    squares: Vector

    @staticmethod
    def of(data: _Data, rows: IntVector) -> _Solution:
        # Pivoting drops the points that the others already imply, which keeps the whitening sound.
        matrix = KernelSum(data.kernel, data.z[rows].T)(data.z[rows])
        factor, order, rank, _ = scipy.linalg.lapack.dpstrf(matrix, 1e-12, lower=True)
        centres, whitener = rows[order[:rank] - 1], np.tril(factor[:rank, :rank]).copy()
        invert_triangle(whitener)
        basis = _Basis(KernelSum(data.kernel, data.z[centres].T), whitener)

        def moments(blocks: list[_Data]) -> Matrix:
            total: Matrix | float = 0.0
            for block in blocks:
                both = np.hstack([basis(block), block.y])
                both /= np.sqrt(block.noise)[:, None]
                total += both.T @ both
            return np.asarray(total)

        blocks, outputs = data.blocks(), data.y.shape[1]
        total = np.sum(in_threads(moments, [blocks[k::_STRIPES] for k in range(min(_STRIPES, len(blocks)))]), 0)
        eigenvalues, eigenvectors = scipy.linalg.eigh(total[:-outputs, :-outputs], driver="evd")
        projections = eigenvectors.T @ total[:-outputs, -outputs:]
        return _Solution(
            data, centres, basis, eigenvectors, np.maximum(eigenvalues, 0), projections, total.diagonal()[-outputs:]
        )

    @cached_property
    def ridge(self) -> float:
        """Chosen by generalised cross-validation, since what the points cannot express acts as further noise."""
        least = max(1e-3, 1e-15 * self.eigenvalues[-1])
        ridges = least * 1.6 ** np.arange(70)
        kept = self.eigenvalues / (self.eigenvalues + ridges[:, None])
        explained = ((2 - kept) / (self.eigenvalues + ridges[:, None])) @ self.projections**2
        rss = np.maximum(self.squares - explained, 1e-13 * self.squares).sum(axis=1)
        scores = rss / np.maximum(len(self.data.x) - 1.4 * kept.sum(axis=1), 1e-3) ** 2
        sound = (r for r in ridges[np.argmin(scores) :] if np.finfo(float).eps * _size(self._weights(r)[0]) < AGREEMENT)
        return 1.0 if len(self.centres) == len(self.data.x) else float(next(sound, ridges[-1]))

    @cached_property
    def variance(self) -> Vector:
        """σ², for each output."""
        rss = self.squares - (self.projections**2 / (self.eigenvalues + self.ridge)[:, None]).sum(axis=0)
        return np.maximum(rss, 1e-14 * self.squares) / (len(self.data.x) * self.ridge)

    def mean(self) -> Form:
        weights, coefficients = self._weights(self.ridge)
        kernel_part = chain(self.data.embedding, replace(self.basis.kernels, weights=weights))
        return with_trend(kernel_part, self.data.trend, coefficients)

    def fit(self) -> Fit:
        data, kernels = self.data, self.basis.kernels
        # For the error bar, each inducing point stands for the rows nearest it, taken as one observation.
        some = data.take(slice(None, None, -(-len(data.x) // 20_000)))
        owners = nearest(some.z, kernels.centres.T)[1][:, 0]
        precision = np.bincount(owners, 1 / some.noise, kernels.n_out) * len(data.x) / len(some.x)
        noise = self.ridge / np.maximum(precision, 1 / data.noise[self.centres])
        posterior = Posterior(
            data.x[self.centres], noise, chain(data.embedding, kernels), data.trend, data.kernel.diagonal
        )
        return Fit(
            form=self.mean(),
            variance=chain(posterior, elementwise(1, sources=[0] * len(self.variance), gain=self.variance)),
            noise=constant(data.x.shape[1], self.variance * self.ridge * np.median(data.noise)),
        )

    def held_out(self) -> Matrix:
        """Each row's prediction without it, from its leverage."""
        scaled = self.eigenvectors / np.sqrt(self.eigenvalues + self.ridge)
        solution = self.projections / np.sqrt(self.eigenvalues + self.ridge)[:, None]

        def predicted(block: _Data) -> Matrix:
            rotated = self.basis(block) @ scaled
            leverage = np.einsum("rf,rf->r", rotated, rotated) / block.noise
            return block.y - leave_one_out(block.y - rotated @ solution, leverage[:, None], floor=1e-9)

        return np.vstack(in_threads(predicted, self.data.blocks()))

    def _weights(self, ridge: float) -> tuple[Matrix, Matrix]:
        """The kernels' weights and the trend's coefficients, a row for each output."""
        solution = (self.eigenvectors @ (self.projections / (self.eigenvalues + ridge)[:, None])).T
        count = len(self.centres)
        return solution[:, :count] @ self.basis.whitener, _TREND_SPREAD * solution[:, count:]


def _size(weights: Matrix) -> float:
    return float(np.linalg.norm(weights, axis=1).max())


def _inducing_rows(data: _Data, count: int, job: Job) -> IntVector:
    """Half at random. The others are drawn where a fit on that half has large errors and little support."""
    shuffled = job.random(3).permutation(len(data.x))
    if count == len(shuffled) or job.out_of_time():
        return shuffled[:count]
    pool, half = data.take(shuffled[: 10 * count]), count // 2
    first = _Solution.of(pool, np.arange(half))
    others = pool.take(slice(half, None))
    errors = np.linalg.norm(first.mean()(others.x) - others.y, axis=1)
    reached = np.concatenate([np.sum(first.basis(block)[:, : len(first.centres)] ** 2, 1) for block in others.blocks()])
    need = (errors + 0.2 * errors.mean() + 1e-100) * np.sqrt(np.maximum(data.kernel.diagonal - reached, 1e-16))
    further = job.random(4).choice(len(need), count - half, replace=False, p=need / need.sum())
    return shuffled[np.append(np.arange(half), half + further)]
