"""Gaussian-process regression, or kriging (Rasmussen and Williams 2006).

`covariance` and `likelihood` define the model, and `tuning` finds its hyperparameters. `search` compares the
structures that `proposals` offers, and `conditioning` turns the best into forms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from locum.errors import LocumError
from locum.forms import Chain, Form, Products
from locum.forms.kernels import KERNELS
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Vector, rounded
from locum.techniques.gp import proposals
from locum.techniques.gp.covariance import Covariance, Values
from locum.techniques.gp.results import finished
from locum.techniques.gp.search import Proposal, Search
from locum.techniques.gp.structure import Problem, Structure
from locum.techniques.gp.trends import DEGREES
from locum.techniques.gp.tuning import Tuned
from locum.training import Fit, Job, Request, Sample, Technique

LAYOUTS = ("periodic", "additive", "product", "rotated", "two_scale")

# By effort: the observations on which structures are compared, and on which hyperparameters are tuned.
_SEARCH_SIZE = (250, 350, 500, 800, 1500)
_TUNING_SIZE = (1000, 2000, 2500, 5000, 12000)
_FINALISTS = 16


@dataclass(frozen=True, kw_only=True)
class GP(Technique):
    """A Gaussian process with a length scale for each input, tuned by restricted maximum likelihood.

    Left alone, it searches kernels, trends, input warps and noise models, and blends the best few. With a
    kernel named, it fits that one process; the other options then default to the plainest choice.

    Attributes:
        kernel: "auto"; a radial kernel, "squared_exponential", "matern12", "matern32", "matern52",
            "matern72", "matern92" or "rational_quadratic"; or "periodic", "additive", "product" (of
            1 − w + w·k over the inputs), "rotated" (Mahalanobis) or "two_scale" (smooth plus rough).
        trend: "auto", "none" (the outputs' mean), "constant", "linear", "quadratic", or "chaos" for the terms
            that a sparse polynomial chaos expansion selects.
        noise: "auto", "constant", "varying" (with the inputs), or its variance in the output's units.
        outliers: Whether runs that the others contradict are given less weight; None decides by the data.
        warp: Whether each input is stretched by a learned monotone map; None decides by the data.
        length_scale: Fixes the length scales, in the inputs' units: one number or one for each input.
        variance: Fixes the process's variance, in the output's units.
    """

    kernel: str = "auto"
    trend: str = "auto"
    noise: str | float = "auto"
    outliers: bool | None = None
    warp: bool | None = None
    length_scale: float | Sequence[float] | None = None
    variance: float | None = None

    name = "gp"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.GRADIENTS, Request.EXACT, Request.JOINT})

    def __post_init__(self) -> None:
        self.require_choice("kernel", "auto", *KERNELS, *LAYOUTS)
        self.require_choice("trend", "auto", "none", *DEGREES, "chaos")
        self.require_choice("outliers", None, True, False)
        self.require_choice("warp", None, True, False)
        self.require_number("variance", 1e-300)
        if isinstance(self.noise, str | None):
            self.require_choice("noise", "auto", "constant", "varying")
        else:
            self.require_number("noise", 0)
        if self.length_scale is not None:
            lengths = np.ravel(self.length_scale)
            if lengths.dtype.kind not in "iuf" or not lengths.size or not (np.isfinite(lengths) & (lengths > 0)).all():
                self._refuse("length_scale", "a positive number, or one for each input")
            object.__setattr__(self, "length_scale", tuple(lengths.astype(float).tolist()))
        if (self.length_scale or self.variance) and self.kernel not in KERNELS:
            self._refuse("kernel", "a radial one such as 'matern52' when length_scale or variance is fixed")

    @property
    def tries_transforms(self) -> bool:  # type: ignore[override]
        return not (self.length_scale or self.variance) and isinstance(self.noise, str)

    def can(self, request: Request) -> bool:
        plain_noise = self.noise != "varying" and not self.outliers
        smooth = self.kernel == "auto" or (self.kernel in KERNELS and KERNELS[self.kernel].takes_gradients)
        limits = {
            Request.GRADIENTS: plain_noise and smooth,
            Request.EXACT: not self.outliers and self.noise in ("auto", 0) and self.kernel != "additive",
            Request.NOISE_VARIANCE: self.noise == "auto",
        }
        return limits.get(request, request in self.honours)

    def scout(self) -> Technique:
        return replace(self, trend="auto") if self.trend == "chaos" else self

    def fit(self, sample: Sample, job: Job) -> Fit:
        return self._fits(sample, job, 1)[0]

    def candidates(self, sample: Sample, job: Job) -> list[Fit]:
        most = _FINALISTS if self.kernel == "auto" and job.effort > 1 else 1
        return self._fits(sample, job, most)

    def fit_with_trend(self, sample: Sample, job: Job, trend: Form) -> Fit:
        """The process whose trend is a combination of this form's outputs. Put a constant term first."""
        return self._fits(sample, job, 1, trend)[0]

    def ranked_structures(self, problem: Problem, job: Job) -> list[tuple[Structure, Tuned]]:
        """The structures that these options allow, tuned on at most a few hundred rows, the best first."""
        problem = problem.take(job.subsample(len(problem.sample), _rows_for(_SEARCH_SIZE, problem.sample, job)))
        search = Search(problem, job)
        first = self._first_structure(problem)
        if self.kernel in LAYOUTS:
            proposals.begin_with_layout(search, first, self.kernel)
        else:
            search.begin(first, job.start)
        search.climb(self._proposals(problem, job), passes=(1, 1, 2, 3, 4)[job.effort - 1])
        ranked = sorted(search.found.items(), key=lambda item: -item[1].evidence)
        return [item for item in ranked if np.isfinite(item[1].evidence)] or ranked[:1]

    def problem(self, sample: Sample, job: Job, basis: Form | None = None) -> Problem:
        """The sample with what these options fix, in the sample's units."""
        unit = float(np.mean(sample.scaling.spread**2))
        noise = None if sample.noise_variance is None else sample.noise_variance.mean(axis=1)
        if not isinstance(self.noise, str):
            sizes = np.where(sample.scaling.sign, sample.scaling.output_form(sample.y), 1.0)  # d log y = dy/y
            noise = self.noise / unit / (sizes**2).mean(axis=1)
        fixed: Values = {} if self.length_scale is None else {"scales": self._log_scales(sample)}
        variance = self.variance and self.variance / unit
        if job.exact or (noise is not None and not noise.any()):
            fixed["nugget"], noise = np.array([-60.0]), None
        elif variance and noise is not None:
            fixed["nugget"] = np.array([-np.log(variance)])
        return Problem(sample, fixed, variance, noise, basis)

    def _fits(self, sample: Sample, job: Job, most: int, basis: Form | None = None) -> list[Fit]:
        """Up to `most` processes, the most probable first. They do not depend on the order of the rows."""
        size = len(sample) * _observations_per_row(sample)
        require_memory(
            8.0 * size**2 * (1.3 if sample.gradients is None else 6),
            f"An exact Gaussian process on {size:,} observations",
            "Use 'sparse_gp', whose memory grows only in step with the rows.",
        )
        order = _canonical_order(sample)
        given = self.problem(sample.take(order), job, basis)
        problem = given.rounded()
        if self.trend == "chaos" and basis is None:
            basis = _chaos_terms(problem.sample, job)
            given, problem = replace(given, basis=basis), replace(problem, basis=basis)
        distinct = problem.without_near_repeats()
        share = 0.5 if size > _SEARCH_SIZE[job.effort - 1] else 0.8
        found = _varied(self.ranked_structures(distinct, job.within(share)))
        if len(found[0][1].likelihood.x) < len(distinct.sample):
            most = min(most, max(1, min(4000 // size, 4)))
            found = [(structure, _retuned(distinct, structure, tuned, job)) for structure, tuned in found[:most]]
        fits: list[Fit] = []
        for structure, tuned in found[:most]:
            if not fits or not job.out_of_time():
                fits.append(finished(given if job.exact else problem, structure, tuned, job, job.held_out or most > 1))
        return [_in_given_order(fit, sample, order) for fit in fits]

    def _first_structure(self, problem: Problem) -> Structure:
        columns = problem.sample.columns
        covariance = Covariance(
            tuple(column.source for column in columns),
            tuple(column.level is None for column in columns),
            self.kernel if self.kernel in KERNELS else "matern52",
            warp=bool(self.warp),
        )
        trend = "given" if problem.basis else self.trend.replace("auto", "constant").replace("chaos", "constant")
        return Structure(covariance, trend, self.noise == "varying", bool(self.outliers))

    def _proposals(self, problem: Problem, job: Job) -> list[Proposal]:
        if self.kernel != "auto":
            return [proposals.smoothness] if self.kernel in ("additive", "product", "rotated") else []
        plain = problem.sample.gradients is None
        learned = plain and self.noise == "auto" and problem.known_noise is None and "nugget" not in problem.fixed
        free_trend = self.trend == "auto" and problem.basis is None
        offered = [  # each with the least effort at which it is tried
            (proposals.smoothness, 1, True),
            (proposals.trend, 1, free_trend),
            (proposals.warp, 1, self.warp is None),
            (proposals.robust_likelihood, 2, learned and self.outliers is None),
            (proposals.heteroscedastic_noise, 3, learned),
            (proposals.product, 2, plain),
            (proposals.rotate, 2, plain),
            (proposals.two_scale, 3, plain),
            (proposals.projection_pursuit, 3, plain),
            (proposals.quadratic, 3, free_trend),
            (proposals.sine_warp, 3, plain and self.warp is not False),
        ]
        return [proposal for proposal, effort, allowed in offered if allowed and effort <= job.effort]

    def _log_scales(self, sample: Sample) -> Vector:
        lengths = np.ravel(np.asarray(self.length_scale))
        if len(lengths) not in (1, sample.scaling.inputs):
            raise LocumError(f"GP: length_scale has {len(lengths)} entries for {sample.scaling.inputs} inputs.")
        return np.log([column.half_width / lengths[column.source % len(lengths)] for column in sample.columns])


def _chaos_terms(sample: Sample, job: Job) -> Form:
    """The weightiest terms of a sparse polynomial chaos expansion, as in PC-kriging (Schöbi, Sudret and Wiart 2015)."""
    from locum.techniques.sparse_pce import SparsePCE

    form = SparsePCE().fit(replace(sample, gradients=None), replace(job, held_out=False, exact=False)).form
    *before, expansion = form.links if isinstance(form, Chain) else [form]
    assert isinstance(expansion, Products)
    indices = expansion.indices
    weight = np.where(indices.any(axis=1), abs(np.asarray(expansion.coefficients)).max(axis=1), np.inf)
    kept = np.argsort(-weight, kind="stable")[: max(len(sample) // 3, 1)]
    return Chain((*before, Products.of(expansion.a, expansion.b, indices[kept])))


def _canonical_order(sample: Sample) -> IntVector:
    """An order of the rows that depends only on their values. It is shuffled, because with neighbours side by side
    the Cholesky factor would lose digits of the predicted variance."""
    return np.lexsort(rounded(sample.x).T[::-1])[np.random.default_rng(0).permutation(len(sample))]


def _in_given_order(fit: Fit, sample: Sample, order: IntVector) -> Fit:
    """A fit to the rows `order` of a sample, as one to the sample itself, with its outliers' values shown."""
    held_out = None if fit.held_out is None else fit.held_out[np.argsort(order)]
    outliers = sorted(order[list(fit.outliers)].tolist())
    shown = {"outliers": sample.scaling.output_form(sample.y[outliers])[:, 0].tolist()} if outliers else {}
    return replace(fit, held_out=held_out, outliers=tuple(outliers), details=fit.details | shown)


def _observations_per_row(sample: Sample) -> int:
    return 1 if sample.gradients is None else 1 + round(np.isfinite(sample.gradients).all(axis=1).sum() / len(sample))


def _rows_for(sizes: tuple[int, ...], sample: Sample, job: Job) -> int:
    size = max(sizes[job.effort - 1], min(10 * sample.x.shape[1], 2000))
    return max(size // _observations_per_row(sample), 10)


def _varied(found: list[tuple[Structure, Tuned]]) -> list[tuple[Structure, Tuned]]:
    """The best of each kind first, since unlike processes blend better."""
    kinds = [(each.covariance.layout, bool(each.covariance.rank), each.robust) for each, _ in found]
    return [found[i] for i in sorted(range(len(found)), key=lambda i: kinds[i] in kinds[:i])]


def _retuned(problem: Problem, structure: Structure, tuned: Tuned, job: Job) -> Tuned:
    """From a subsample's hyperparameters to those of all the rows, or of as many as the effort allows."""
    if job.out_of_time():
        return tuned
    rows = job.subsample(len(problem.sample), _rows_for(_TUNING_SIZE, problem.sample, job))
    limits = {"tolerance": len(rows) / 200, "most_steps": 4 + 2 * job.effort, "stop": job.within(0.6).out_of_time}
    return problem.take(rows).tuned(structure, tuned.values, **limits)
