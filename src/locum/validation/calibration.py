"""Scaling a technique's error bars so that they match its errors on held-out rows.

An error's variance is modelled as `scale · local(x) · (shape(x) + noise(x) + floor)`, with Student's t about
it. The shape and the noise are the technique's. The floor and the local factor are kept only where they make
the held-out errors plainly more likely. The constants are empirical.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, stdtrit

from locum.forms import Affine, Form, Kernel, KernelSum, Multiply, chain, multiplied, scaled, summed
from locum.forms.elementwise import IDENTITY, IS_ZERO, RECIPROCAL, SOFTPLUS, constant, elementwise
from locum.forms.kernels import GAUSSIAN
from locum.numerics.arrays import IntVector, Matrix, Vector, varies
from locum.numerics.distances import squared_distances
from locum.training import Fit, Runs, Scaling, Transform
from locum.training.distance import unit_box
from locum.training.features import input_relevance
from locum.validation.error_bars import ErrorBars
from locum.validation.held_out import HeldOut

_NORMAL = 1e6  # degrees of freedom
_FREEDOMS = np.array([3.0, 4.5, 8.0, 20.0, 100.0])
_FLOORS = np.array([0.01, 0.3, 3.0, 1e3])  # times the typical claim
_PLAIN_GAIN = 4.0  # nats
_NEIGHBOURS = (4, 12, 36)  # with fewer, two noisy runs that mispredict each other would pass for a feature
_LOCAL_ROWS = 1000
_FITTED_VALUES = 4000
_PER_RUN = 1.0  # nats of variance that a run can rule out: three runs on a line prove little
_ROUNDING = 1e-7  # of an output's spread: no consumer of the model is more exact


def uncalibrated(fit: Fit, runs: Runs) -> ErrorBars:
    """The technique's own error bars."""
    own = _own(fit, runs)
    return replace(own, variance=_doubting_untried(own.variance, runs))


def _own(fit: Fit, runs: Runs) -> ErrorBars:
    assert fit.variance is not None
    ones = np.ones(len(runs.outputs))
    known = 0 * ones if runs.noise_variance is None else runs.noise_variance.mean(axis=0)
    logarithmic = np.isin(runs.outputs, fit.details.get("logs", [])) * 1.0
    return ErrorBars(fit.variance, fit.noise or constant(len(runs.inputs), known), _NORMAL * ones, ones, logarithmic)


def calibrate(
    fit: Fit, observed: Runs, held: HeldOut, own_misses: Matrix | None = None, by_level: bool = False
) -> tuple[ErrorBars, Matrix]:
    """Error bars scaled to the held-out errors, and which observations their 95% intervals cover.
    `own_misses` are the final fit's own held-out errors at the same rows, if it has them. `by_level` says that
    the folds held out whole levels."""
    own = _own(fit, observed)
    rounding = (_ROUNDING * observed.y.std(axis=0) * varies(observed.y)) ** 2
    squares = (held.predicted - observed.y) ** 2
    claims = held.variance + _row_noise(observed, held)
    rows = np.flatnonzero(np.isfinite(squares + claims).all(axis=1))
    if not len(rows) or not rounding.any():
        return own, squares <= 1.96**2 * claims + 1e-28 * observed.y**2
    # The parameters are few, so rows spread evenly through the table settle them.
    some = rows[:: -(-len(rows) * len(rounding) // max(_FITTED_VALUES, 40 * len(rounding)))]
    unit = np.where(rounding > 0, rounding, 1.0) * 1e-14  # keeps logs finite where a fit is exact
    floor = _floor(squares[some] + unit, claims[some] + unit)
    ratios = (squares + unit) / (claims + floor)
    # The rows of a group share one error, so they would pass for a local feature, and for more proof than they are.
    count = observed.take(rows).independent
    grouped = observed.groups is not None
    local = None if grouped else _Local.of(fit.form, observed, ratios, rows[:: -(-len(rows) // _LOCAL_ROWS)])
    if local:
        ratios /= local.left_out(observed.x)
    if by_level:  # rows between close levels are far easier than new points, and so are the fit's own
        sizes = (claims[some] / (claims[some].mean(axis=0) + unit)).sum(axis=1)
        some, own_misses = some[sizes >= np.median(sizes)], None
    scale, freedom, stretch = _tails(ratios[some], min(count, len(some)))
    covered = ratios <= scale * (stretch * stdtrit(freedom, 0.975)) ** 2 + 4 * rounding / (claims + floor)
    least = np.maximum(rounding, observed.y.var(axis=0) * np.exp(-_PER_RUN * count))
    if own_misses is not None:
        final, folds = _typical_misses(own_misses[some], squares[some])
        # The final fit has more rows than a fold's, and may have found a structure that those could not. Its
        # own held-out errors show that, but they flatter: a gain is believed in part, and a loss in full.
        belief = 0.0 if grouped else 0.65 * count / (count + 5)
        scale = scale * np.clip(1.15 * final / folds, 0.03, 1.0) ** belief
        least += np.maximum(final**2 - 2 * folds**2, 0.0)
    variance, noise = _forms(own, observed, scale, floor, local, held.variance[rows].max(axis=0) + unit)
    ones = np.ones(len(scale))
    variance = _doubting_untried(scaled(variance, 1.0, least), observed)
    return replace(own, variance=variance, noise=noise, freedom=freedom * ones, stretch=stretch * ones), covered


def _doubting_untried(variance: Form, runs: Runs) -> Form:
    """Of a category that no run had, nothing is known but the outputs' spread."""
    untried = [
        (j, code)
        for j, each in enumerate(runs.inputs)
        if each.categories
        for code in np.setdiff1d(np.arange(len(each.categories)), runs.x[:, j])
    ]
    if not untried:
        return variance
    sources, codes = zip(*untried, strict=True)
    spread = Affine(np.outer(runs.y.var(axis=0), np.ones(len(codes))), np.zeros(variance.n_out))
    return summed([variance, chain(elementwise(variance.n_in, IS_ZERO, sources=sources, shift=codes), spread)])


def _row_noise(observed: Runs, held: HeldOut) -> Matrix:
    if observed.noise_variance is not None:
        return observed.noise_variance
    return (
        held.noise
        if observed.weights is None
        else held.noise * (np.median(observed.weights) / observed.weights)[:, None]
    )


def _student(ratios: Matrix, freedom: float = 5.0) -> tuple[float, Vector]:
    """The log likelihood of errors whose squares are `ratios`, at each column's best squared scale."""
    scale = np.quantile(ratios, 0.7, axis=0, method="higher")
    for _ in range(8):
        scale = (ratios * (freedom + 1) / (freedom + ratios / scale)).mean(axis=0)
    level = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - 0.5 * np.log(freedom * scale).mean()
    return len(ratios) * (level - (freedom + 1) / 2 * np.log1p(ratios / (scale * freedom)).mean()), scale


def _likelihood(squares: Matrix, claims: Matrix) -> float:
    return _student(squares / claims)[0] - 0.5 * len(claims) * float(np.log(claims).mean())


def _floor(squares: Matrix, claims: Matrix) -> Vector:
    """A constant part, for errors that the shape does not explain, such as a polynomial's truncation."""
    floors = np.outer(_FLOORS, np.median(claims, axis=0))
    gains = [_likelihood(squares, claims + floor) - 0.5 * _PLAIN_GAIN * (k > 0) for k, floor in enumerate(floors)]
    return floors[np.argmax(gains)]


def _tails(ratios: Matrix, count: int) -> tuple[Vector, float, float]:
    """Each output's variance factor; and the degrees of freedom and stretch that give intervals from it.
    `count` of the rows are independent."""
    fits = [_student(ratios, freedom) for freedom in _FREEDOMS]
    best = int(np.argmax([likelihood for likelihood, _ in fits]))
    freedom, scale = _FREEDOMS[best], fits[best][1]
    spread = freedom / (freedom - 2)
    freedom = 1 / (1 / freedom + 1 / count)  # the scale is itself an estimate
    if count >= 30:  # enough rows to check the t against the conformal quantile, and meet it halfway
        seen = np.quantile(ratios / scale, 0.95 * (1 + 1 / count))
        scale = scale * np.sqrt(seen) / stdtrit(freedom, 0.975)
    return scale * spread * (1 + 2 / count), freedom, (spread * (1 + 2 / count)) ** -0.5


def _typical_misses(own_misses: Matrix, squares: Matrix) -> Matrix:
    """The size of the final fit's own errors and of the folds', by a mean that no few large ones rule."""
    both = abs(np.where(np.isnan(own_misses), np.sqrt(squares), [own_misses, np.sqrt(squares)]))
    return (np.sqrt(both).mean(axis=1) + 1e-100) ** 2


@dataclass(frozen=True, eq=False)
class _Local:
    """The mean of the held-out ratios nearby (Nadaraya and Watson), shrunk towards their mean everywhere."""

    features: Form
    kernels: KernelSum
    ratios: Vector
    rows: IntVector

    PRIOR = 0.7  # the overall mean counts as this many neighbours

    @staticmethod
    def of(form: Form, observed: Runs, ratios: Matrix, rows: IntVector) -> _Local | None:
        if len(rows) < 12 or not varies(observed.x).any():
            return None
        pooled = (ratios[rows] / ratios[rows].mean(axis=0)).mean(axis=1)
        box = scaled(unit_box(observed), _relevance(form, observed))
        points = box(observed.x[rows])
        gaps = np.sort(squared_distances(points[:100], points), axis=1)
        best, choice = _student(pooled[:, None])[0] + _PLAIN_GAIN, None
        for count in (count for count in _NEIGHBOURS if 3 * count <= len(rows)):
            stretch = np.sqrt(2 / (np.median(gaps[:, count]) + 1e-9))
            weights = np.vstack([pooled, np.ones(len(rows))])
            kernels = KernelSum(Kernel.radial(box.n_out, GAUSSIAN), stretch * points.T, weights)
            local = _Local(scaled(box, stretch), kernels, pooled, rows)
            if (value := _likelihood(pooled[:, None], local._others(kernels(stretch * points), slice(None)))) > best:
                best, choice = value, local
        return choice

    def form(self) -> Form:
        ratio = elementwise(2, [IDENTITY, RECIPROCAL], shift=-self.PRIOR)
        return chain(self.features, self.kernels, ratio, Multiply(1))

    def left_out(self, x: Matrix) -> Matrix:
        """The factor at each observation, without its own error."""
        return self._others(self.kernels(self.features(x)), self.rows)

    def _others(self, sums: Matrix, own: IntVector | slice) -> Matrix:
        sums[own] = np.maximum(sums[own] - np.column_stack([self.ratios, np.ones(len(self.ratios))]), 0.0)
        return (sums[:, :1] + self.PRIOR) / (sums[:, 1:] + self.PRIOR)


def _relevance(form: Form, observed: Runs) -> Vector | float:
    """How much each column counts in a distance: more where the fit changes faster along it."""
    if not form.differentiable:
        return 1.0
    relevance = input_relevance(form, observed.x[:: -(-len(observed) // 50)], observed.y.std(axis=0) + 1e-150)
    swings = np.nan_to_num(relevance * np.ptp(observed.x, axis=0))
    columns = Scaling.of(observed, Transform()).columns
    swings = np.array([swings[c.source] if c.level is None else swings.max() / 2 for c in columns]) + 1e-150
    return np.sqrt(swings / swings.max())


def _forms(
    own: ErrorBars, observed: Runs, scale: Vector, floor: Vector, local: _Local | None, seen: Vector
) -> tuple[Form, Form]:
    """The variance of the model's own error, and that of the noise.

    Only noise that is as large everywhere is believed; what is more in places, as at a step, is the model's.
    And where the shape exceeds anything `seen` in validation, it counts in full, however small the scale.
    """
    count, knee = len(scale), 3 * seen
    beyond = elementwise(count, SOFTPLUS, shift=knee, scale=40 / knee, gain=np.maximum(1 / scale - 1, 0) * knee / 40)
    variance = scaled(chain(own.variance, summed([elementwise(count, offset=floor), beyond])), scale)
    factor = local.form() if local else constant(own.variance.n_in, 1.0)
    believed = scale * (np.quantile(factor(observed.x[local.rows]), 0.25) if local else 1.0)
    if observed.noise_variance is not None:
        believed = np.ones(count)
    if local:
        variance = multiplied(variance, factor)
    if local or observed.noise_variance is not None:
        level = believed / scale
        excess = elementwise(1, SOFTPLUS, sources=[0] * count, shift=level, scale=20 / level, gain=believed / 20)
        variance = summed([variance, multiplied(own.noise, chain(factor, excess))])
    return variance, scaled(own.noise, believed)
