"""The exact Gaussian process on a grid, by each factor's eigendecomposition (Saatçi 2011)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locum.data.levels import level_folds
from locum.errors import LocumError
from locum.forms import Form, chain, scaled
from locum.forms.elementwise import constant, elementwise
from locum.forms.grid_posterior import GridPosterior, mixed
from locum.forms.kernels import KERNELS
from locum.forms.tensor_product import Axis, TensorProduct
from locum.limits import require_memory
from locum.numerics.arrays import IntVector
from locum.numerics.grids import Grid, outer
from locum.techniques.gp import GP
from locum.techniques.tensor_gp.likelihood import GridSolved
from locum.techniques.tensor_gp.search import PROFILES, Process, likelihood_of, search
from locum.training import Fit, Job, Request, Runs, Sample, Technique
from locum.training.grids import described, grid_of, moved, snapped

_SMALL_CORE = 4096  # up to here, the weights are kept as they are
_HOLE_WORK = 5e8  # nodes times holes squared, which each step of the search costs


@dataclass(frozen=True, kw_only=True)
class TensorGP(Technique):
    """A Gaussian process for runs on a grid, of up to millions of nodes; a few may be missing.

    Attributes:
        kernel: The profile of every factor's kernel; by default each factor gets its own.
        warp: Whether to learn a smooth stretching of each input.
    """

    kernel: str = "auto"
    warp: bool = True

    name = "tensor_gp"
    honours = frozenset({Request.EXACT, Request.JOINT})

    def __post_init__(self) -> None:
        self.require_choice("kernel", "auto", *KERNELS)
        self.require_choice("warp", True, False)

    def scout(self) -> Technique:
        return GP()  # it is given rows at random, which are no grid

    def folds(self, runs: Runs, count: int, job: Job) -> list[IntVector] | None:
        return level_folds(runs, count)

    def fit(self, sample: Sample, job: Job) -> Fit:
        grid = grid_of(sample, self.name)
        _check_size(grid, sample)
        numeric = [column.level is None for column in sample.columns]
        likelihood = likelihood_of(grid, sample.x, sample.y, numeric, self.warp)
        profiles = PROFILES if self.kernel == "auto" else (self.kernel,)
        process = search(likelihood, profiles, job)
        if (nodes := snapped(grid, sample.x)) is not None:
            y = moved(sample, nodes, _mean(process, job.exact))
            process = search(replace(likelihood, y=y), profiles, replace(job, start=process.values))
            for _ in range(3 * job.exact):
                process = process.with_outputs(moved(sample, nodes, _mean(process, job.exact)))
        return _conditioned(process, sample, job)


def _check_size(grid: Grid, sample: Sample) -> None:
    if grid.size * grid.holes**2 > _HOLE_WORK:
        raise LocumError(
            f"tensor_gp can do without {int((_HOLE_WORK / grid.size) ** 0.5)} nodes of this "
            f"{' x '.join(map(str, grid.shape))} grid, and {grid.holes} have no run. "
            "Use 'tensor', which takes incomplete grids, or 'gp'."
        )
    tables = grid.size * (4 * grid.holes + (4 * sample.x.shape[1] + 12) * min(sample.y.shape[1], 8))
    matrices = sum(factor.size**2 * (3 * len(factor.columns) + 8) for factor in grid.factors)
    require_memory(8.0 * (tables + matrices), "tensor_gp on this grid", "Use 'tensor' or 'sparse_gp'.")


def _conditioned(process: Process, sample: Sample, job: Job) -> Fit:
    likelihood, inputs = process.likelihood, sample.x.shape[1]
    solved, nugget = likelihood.solve(process.values), likelihood.nugget(process.values)
    variances = solved.variance * solved.squares / max(solved.squares.mean(), 1e-300)
    levels = [np.zeros((size, inputs)) for size in likelihood.grid.shape]
    for points, span, kernel in zip(levels, likelihood.spans, likelihood.kernels(process.values), strict=True):
        points[:, span] = kernel.centres.T
    posterior = GridPosterior(tuple(process.kernels), tuple(levels), nugget, likelihood.holes)
    return Fit(
        form=_mean(process, job.exact, solved),
        variance=chain(process.embedding, posterior, elementwise(1, sources=[0] * len(variances), gain=variances)),
        noise=constant(inputs, nugget * variances),
        evidence=process.evidence if len(variances) == 1 else None,
        details=_details(process, sample, solved.variance),
        state=dict(process.values),
    )


def _mean(process: Process, exact: bool, solved: GridSolved | None = None) -> Form:
    """The posterior mean. On a large grid, its weights are compressed to well within its own error."""
    solved = solved or process.likelihood.solve(process.values)
    system, core = solved.system, solved.weights
    mixtures = [eigenvectors.T for eigenvectors in system.eigenvectors]
    if system.diagonal.size > _SMALL_CORE:
        # The fit's own error is about the residuals times the root of the share of the freedom that it uses.
        residual = process.likelihood.nugget(process.values) * np.sqrt(np.mean(core**2))
        used = np.mean(outer(system.eigenvalues) / system.diagonal[..., 0])
        few, core = system.compressed(core, 1e-11 if exact else max(0.1 * residual * np.sqrt(used), 1e-11))
        mixtures = [some @ every for some, every in zip(few, mixtures, strict=True)]
    contraction = TensorProduct.of([Axis(len(mixture)) for mixture in mixtures], core)
    return scaled(
        chain(process.embedding, mixed(process.kernels, mixtures), contraction), 1.0, solved.coefficients[:, 0]
    )


def _details(process: Process, sample: Sample, variance: float) -> dict[str, Any]:
    likelihood, scales = process.likelihood, np.exp(process.values["scales"])
    lengths = [
        {
            sample.columns[j].name: sample.columns[j].half_width / float(scales[i])
            for j, i in zip(factor.columns, span, strict=True)
        }
        for factor, span in zip(likelihood.grid.factors, likelihood.spans, strict=True)
    ]
    shares = likelihood.covariance.shares(process.values)[0].tolist()
    signal = float(np.sqrt(variance * np.mean(sample.scaling.spread**2)))
    return described(likelihood.grid, sample, kernel=list(likelihood.profiles), length_scales=lengths, share=shares) | {
        "signal_std": signal,
        "noise_std": signal * likelihood.nugget(process.values) ** 0.5,
    }
