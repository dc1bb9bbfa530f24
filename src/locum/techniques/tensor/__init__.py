"""Tensor-product approximation on a grid, which may have holes: one basis for each factor (de Boor 1979)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from locum.data.levels import LEAST_FILL, level_folds
from locum.errors import LocumError, find_name, listing
from locum.forms import Form, stack, summed
from locum.forms.elementwise import constant
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Matrix, span, varies
from locum.numerics.grids import Factor, Grid, find_grid, unfolded
from locum.techniques.gp import GP
from locum.techniques.tensor.assembly import Layout, expanded, monotone
from locum.techniques.tensor.bases import Basis, KernelBasis, Linear, Spline
from locum.techniques.tensor.holes import Filled, fill_holes
from locum.techniques.tensor.smoothing import Smoother, by_gcv, is_noisy, smoothed
from locum.techniques.tensor.splines import Line, interpolation_variance
from locum.training import Fit, Job, Request, Runs, Sample, Technique, Transform
from locum.training.grids import described, grid_of, input_names, moved, snapped

_BASES = ("auto", "spline", "piecewise_linear", "gp", "linear")
_NEARLY_FULL = 0.75  # a factor whose inputs make this much of a grid is taken as that grid, with holes


@dataclass(frozen=True, eq=False)
class _Nodes:
    """The model's values at every node, with the filling of holes and the smoother that gave them."""

    layout: Layout
    values: np.ndarray
    filled: Filled
    smoother: Smoother | None = None


@dataclass(frozen=True, kw_only=True)
class Tensor(Technique):
    """Splines and other bases on a full or incomplete grid.

    Attributes:
        basis: "spline" (cubic), "piecewise_linear", "gp" or "linear" (a least-squares plane): one for all
            factors, or by the name of an input. "auto" is a spline for one input and a GP for several.
        smoothing: "cv" smooths by cross-validation, and None interpolates. "auto" interpolates unless the
            runs are plainly noisy or have weights.
    """

    basis: str | Mapping[str, str] = "auto"
    smoothing: str | None = "auto"

    name = "tensor"
    honours = frozenset({Request.WEIGHTS, Request.EXACT, Request.MONOTONE, Request.JOINT})
    tries_transforms = False

    def __post_init__(self) -> None:
        self.require_choice("smoothing", "auto", "cv", None)
        if isinstance(self.basis, Mapping):
            object.__setattr__(self, "basis", dict(self.basis))
            for kind in self.basis.values():
                replace(self, basis=str(kind))
        else:
            self.require_choice("basis", *_BASES)

    def can(self, request: Request) -> bool:
        refused = {None: Request.WEIGHTS, "cv": Request.EXACT}.get(self.smoothing)
        return request is not refused and super().can(request)

    def default_transform(self, runs: Runs) -> Transform:
        """Logs of the inputs whose levels are spaced by ratios, as Reynolds numbers often are."""
        low, high = span(runs.x)
        wide = (low > 0) & (high > 2 * low) & [not each.categories for each in runs.inputs]
        grid = find_grid(runs.x, least_fill=LEAST_FILL) if self.basis == "auto" and wide.any() else None
        if grid is None:
            return Transform()
        alone = [(axis, factor.columns[0]) for axis, factor in enumerate(grid.factors) if len(factor.columns) == 1]
        return Transform(tuple(j for axis, j in alone if wide[j] and _better_in_logs(grid, axis, runs)))

    def scout(self) -> Technique:
        return GP()  # it is given rows at random, which are no grid

    def folds(self, runs: Runs, count: int, job: Job) -> list[IntVector] | None:
        return level_folds(runs, count)

    def fit(self, sample: Sample, job: Job) -> Fit:
        kinds, directions = self._kinds(sample), job.trends(sample)
        grid = _factored(grid_of(sample, self.name), sample, kinds, directions)
        signs = [int(directions[factor.columns[0]]) for factor in grid.factors]
        pairs = zip(grid.factors, grid.nodes(sample.x), strict=True)
        bases = [_basis(factor, nodes, sample, kinds, directions) for factor, nodes in pairs]
        if sum(isinstance(basis, KernelBasis) for basis in bases) > 1:
            bases = [replace(each, orthogonal=True) if isinstance(each, KernelBasis) else each for each in bases]
        layout = Layout(sample.x.shape[1], [factor.columns for factor in grid.factors], bases)
        weights = grid.table(np.ones(len(sample)) if sample.weights is None else sample.weights)
        nodes, notices = _stabilised(self._nodes(layout, grid.table(sample.y), weights, job), kinds, sample)
        if (on_nodes := snapped(grid, sample.x)) is not None:
            y = moved(sample, on_nodes, expanded(nodes.layout, nodes.values))
            nodes, notices = _stabilised(self._nodes(layout, grid.table(y), weights, job), kinds, sample)
            for _ in range(0 if nodes.smoother else 2):
                y = moved(sample, on_nodes, _form(nodes, weights, signs))
                nodes = replace(nodes, values=np.where(grid.seen[..., None], grid.table(y), nodes.values))
        variance, noise = _variances(nodes, grid, sample)
        details = described(grid, sample, basis=[basis.name for basis in nodes.layout.bases])
        details |= {"smoothed": bool(nodes.smoother)} | (
            {"hole_penalty_order": nodes.filled.order} if grid.holes else {}
        )
        return Fit(form=_form(nodes, weights, signs), variance=variance, noise=noise, details=details, notices=notices)

    def _kinds(self, sample: Sample) -> list[str]:
        """The basis asked for, for each column."""
        if isinstance(self.basis, str):
            return [self.basis] * len(sample.columns)
        names = list(dict.fromkeys(column.input.name for column in sample.columns))
        asked = {names[find_name(name, names, "varying input")]: kind for name, kind in self.basis.items()}
        return [asked.get(column.input.name, "auto") for column in sample.columns]

    def _nodes(self, layout: Layout, table: np.ndarray, weights: np.ndarray, job: Job) -> _Nodes:
        """The values at all nodes: holes are filled, and noisy values smoothed."""
        seen = weights > 0
        filled = fill_holes(table, seen, layout.bases, job)
        if any(isinstance(basis, KernelBasis) for basis in layout.bases):
            layout = _tuned(layout, filled.table, False, job)
            filled = fill_holes(table, seen, layout.bases, job)
        if job.exact or self.smoothing is None:
            return _Nodes(layout, filled.table, filled)
        asked = self.smoothing == "cv" or np.ptp(weights[seen]) > 1e-9
        if not asked and not is_noisy(filled.table, seen, by_gcv(filled.table, layout.bases, 4)):
            return _Nodes(layout, filled.table, filled)
        layout = _tuned(layout, filled.table, True, job)
        smoother, values = smoothed(filled.table, weights, layout.bases, job)
        return _Nodes(layout, values, filled, smoother)


def _better_in_logs(grid: Grid, axis: int, runs: Runs) -> bool:
    """Whether a positive input's levels are far more even in logs, unless the grid's complete lines show that a
    spline predicts left-out levels better without the log."""
    nodes = grid.nodes(runs.x)[axis]
    if len(nodes) < 3:
        return False
    gaps, log_gaps = np.diff(nodes[:, 0]), np.diff(np.log(nodes[:, 0]))
    if gaps.max() / gaps.min() < 2 * log_gaps.max() / log_gaps.min():
        return False
    complete = unfolded(grid.seen, axis).all(axis=0).repeat(runs.y.shape[1])
    lines = unfolded(grid.table(runs.y / np.where(varies(runs.y), runs.y.std(axis=0), 1.0)), axis)[:, complete]
    levels = np.unique(np.linspace(1, len(nodes) - 2, 8).round().astype(int))
    plain = [Spline(nodes, degree).held_out_error(lines, levels) for degree in (1, 3)] if lines.size else []
    return not plain or Spline(np.log(nodes)).held_out_error(lines, levels) < min(plain)


def _factored(grid: Grid, sample: Sample, kinds: list[str], directions: IntVector) -> Grid:
    """A factor of several inputs is split where they nearly make a grid, and where one must have a spline."""

    def apart(factor: Factor) -> bool:
        asked = {kinds[j] for j in factor.columns} - {"auto"}
        if directions[list(factor.columns)].any() or len(asked) > 1 or asked & {"spline", "piecewise_linear"}:
            return True
        return bool(not asked and factor.size >= _NEARLY_FULL * np.prod([float(p.size) for p in grid.parts(factor)]))

    split = grid.split(apart)
    if split.fill < LEAST_FILL / 2:
        parted = [factor for factor in grid.factors if len(grid.parts(factor)) > 1 and apart(factor)]
        dependent = [name for factor in parted for name in input_names(factor, sample)]
        raise LocumError(
            f"The inputs {listing(map(repr, dependent))} vary together and make no grid, so tensor cannot "
            "give one of them a spline or make it monotone. Ask that of other inputs, or use 'boosted_trees'."
        )
    require_memory(160.0 * split.size * sample.y.shape[1], "tensor on this grid", "Use 'sparse_gp'.")
    return split


def _basis(factor: Factor, nodes: Matrix, sample: Sample, kinds: list[str], directions: IntVector) -> Basis:
    """The basis that was asked for, or the default for such a factor."""
    numeric = [sample.columns[j].level is None for j in factor.columns]
    kind = next((kinds[j] for j in factor.columns if kinds[j] != "auto"), "auto")
    if numeric == [True] and kind in ("auto", "spline", "piecewise_linear"):
        return Spline(nodes, 1 if kind == "piecewise_linear" else 3)
    if directions[factor.columns[0]]:
        raise LocumError(
            f"{input_names(factor, sample)[0]!r} is to be monotone, so its basis must be 'spline' or "
            f"'piecewise_linear', not {kind!r}."
        )
    linear = Linear(nodes)
    return linear if kind == "linear" or linear.interpolates else KernelBasis.untuned(nodes, numeric)


def _tuned(layout: Layout, table: np.ndarray, noisy: bool, job: Job) -> Layout:
    """With each kernel basis tuned to the lines of the table along its factor."""
    bases = [
        basis.tuned(unfolded(table, k), noisy, job) if isinstance(basis, KernelBasis) else basis
        for k, basis in enumerate(layout.bases)
    ]
    return replace(layout, bases=bases)


def _stabilised(nodes: _Nodes, kinds: list[str], sample: Sample) -> tuple[_Nodes, tuple[str, ...]]:
    """With straight pieces in place of each default spline that would oscillate, and a notice for each."""
    bases, notices = list(nodes.layout.bases), []
    for k, (basis, (j, *_)) in enumerate(zip(nodes.layout.bases, nodes.layout.columns, strict=True)):
        if isinstance(basis, Spline) and kinds[j] == "auto":
            bases[k] = basis.stabilised(unfolded(nodes.values, k))
        if bases[k] is not basis:
            notices.append(
                f"The levels of {sample.columns[j].input.name!r} are too uneven for a cubic spline, "
                "so straight lines join them. Runs in the widest gaps would allow a smooth fit."
            )
    return replace(nodes, layout=replace(nodes.layout, bases=bases)), tuple(notices)


def _form(nodes: _Nodes, weights: np.ndarray, signs: list[int]) -> Form:
    if not any(signs):
        return expanded(nodes.layout, nodes.values)
    outputs = np.split(nodes.values, nodes.values.shape[-1], axis=-1)
    return stack([monotone(nodes.layout, values, weights + 1e-14, signs) for values in outputs])


def _variances(nodes: _Nodes, grid: Grid, sample: Sample) -> tuple[Form, Form]:
    """The model's own variance, and the noise's."""
    layout, noise = nodes.layout, np.zeros(sample.y.shape[1])
    at_nodes = nodes.filled.variance
    if nodes.smoother:
        used = float(nodes.smoother.kept.sum())
        squares = (nodes.values.reshape(grid.size, -1)[grid.cells] - sample.y) ** 2
        noise = np.average(squares, 0, sample.weights) / max(1 - used / len(sample), 0.1)
        at_nodes = noise.mean() * used / len(sample) * (2.0 - grid.seen)
    parts = [layout.own(k, b.variance) for k, b in enumerate(layout.bases) if isinstance(b, KernelBasis)]
    lines = [
        Line(k, layout.columns[k][0], basis.nodes[:, 0], basis.degree + 1)
        for k, basis in enumerate(layout.bases)
        if isinstance(basis, Spline)
    ]
    if lines:
        parts.append(interpolation_variance(layout.inputs, nodes.values, lines, at_nodes))
    misfit = 0.0 if lines else at_nodes.mean()
    if any(isinstance(basis, Linear) and not basis.interpolates for basis in layout.bases):
        misfit += np.mean((expanded(layout, nodes.values)(sample.x) - sample.y) ** 2)
    return summed([*parts, constant(layout.inputs, misfit + 1e-24)]), constant(layout.inputs, noise)
