"""The two ways to divide a cluster: into regimes of the output, or into overlapping halves."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr

from locum.forms import Form, chain, scaled
from locum.forms.elementwise import elementwise
from locum.inputs import Input
from locum.numerics.arrays import IntVector, Mask, Matrix, Vector, varies
from locum.techniques.gp import GP
from locum.techniques.mixture.regimes import find_regimes
from locum.training import Fit, Job, Runs, Scaling, Transform, train
from locum.training.classifier import log_odds
from locum.training.ensembles import row_precision
from locum.training.features import input_relevance

_SEARCH_ROWS = (200, 300, 400, 600, 1000)  # by effort
_GATE_ROWS, _POOL_ROWS = 2000, 100_000
_OVERLAP = 0.1  # the share of rows that both halves get
_REACH = 3.75  # log odds at the end of a crossfade, whose slope then equals the probability's
_RESOLUTION = 1e-4  # of the output's spread; errors below it count as equal
_LEAST_GAIN = 0.1  # in the mean log error
_MOST_GATE_LOSS = 0.75  # a gate's held-out log loss, over that of guessing


@dataclass(frozen=True, eq=False)
class Split:
    """`gate` is a `Blend`'s, on the user's inputs, and `sides` marks the rows that each member is fitted to.
    `held_gate` is the gate at each row, as it is when that row's output is unknown."""

    gate: Form
    sides: tuple[Mask, Mask]
    held_gate: Vector
    regimes: bool


class Cluster:
    """Runs in scaled columns, and a quick process on a few of them, which regimes must beat."""

    def __init__(self, runs: Runs, job: Job) -> None:
        sample = Scaling.of(runs, Transform()).sample(runs)
        self.job, self.columns = job, sample.scaling.input_form
        self.x, self.y = sample.x, sample.y[:, 0]
        self.groups = runs.groups
        self.precision = row_precision(sample)
        self.few = job.subsample(len(runs), _SEARCH_ROWS[job.effort - 1])
        self.whole = self._quick_fit(self.few)
        slopes = input_relevance(self.whole.form, self.x[self.few])
        # The root tempers the inputs across a jump, which would otherwise hide the rest.
        self.stretch = np.sqrt(slopes + 1e-3 * slopes.max() + 1e-12)

    def halves(self, least: int) -> Split | None:
        """A cut near the median of the input that has the most effect, of those that leave `least` a side."""
        for j in np.argsort(-self.stretch * self.x.std(axis=0), kind="stable"):
            levels, counts = np.unique(self.x[:, j], return_counts=True)
            k = int(np.argmin(abs(np.cumsum(counts)[:-1] - len(self.x) / 2)))
            if least <= counts[: k + 1].sum() <= len(self.x) - least:
                middle = (levels[k] + levels[k + 1]) / 2
                reach = np.quantile(abs(self.x[:, j] - middle), _OVERLAP, method="lower")
                t = (self.x[:, j] - middle) / reach
                gate = elementwise(self.x.shape[1], sources=[j], shift=middle, scale=1 / reach)
                return Split(chain(self.columns, gate), (t < 1 - 1e-9, t > 1e-9 - 1), t, regimes=False)
        return None

    def regimes(self, least: int) -> Split | None:
        """Two regimes, if they predict held-out rows better than one does, counting the gate's log loss."""
        x, y = self.x[self.few], self.y[self.few]
        centre, scale = x.mean(axis=0), self.stretch / np.linalg.norm(self.stretch * x.std(axis=0))
        fewest = min(least, len(y) // 4 + 3)
        found = find_regimes((x - centre) * scale, y, self.precision[self.few], fewest, self.job.random(6))
        if found is None:
            return None
        parts = [
            self._log_error(self._quick_fit(rows), rows) for rows in (self.few[~found.second], self.few[found.second])
        ]
        gain = self._log_error(self.whole, self.few) - sum(parts) - _LEAST_GAIN * len(y) - 4
        if gain <= 0:
            return None
        odds, second = self._odds(x, found.second), found.second
        held = self._held_odds(self.few, second)
        gate_loss = np.logaddexp(0, np.minimum(np.where(second, -held, held), 6)).sum()
        # Outliers also fall into two groups, but the inputs do not tell which.
        guessing = len(y) * entr([second.mean(), 1 - second.mean()]).sum()
        if gate_loss >= min(gain, _MOST_GATE_LOSS * guessing):
            return None
        if len(self.x) > len(x):
            odds, second, held = self._extended(odds, found.odds((self.x - centre) * scale, self.y, self.precision))
        if not least <= second.sum() <= len(second) - least:
            return None
        return Split(chain(self.columns, scaled(odds, 1 / _REACH)), (~second, second), held / _REACH, True)

    def _extended(self, odds: Form, evidence: Vector) -> tuple[Form, Mask, Vector]:
        """The gate and labels of the few rows, extended to all. The gate is refitted on rows at every distance
        from its boundary, the nearer the denser, so that each round places the boundary more finely."""
        pool = self.job.subsample(len(self.x), _POOL_ROWS)
        for _ in range(1 if len(pool) <= _GATE_ROWS else 3):
            prior = odds(self.x[pool])[:, 0]
            second = evidence[pool] + np.clip(prior, -3, 3) > 0
            nearest = np.argsort(abs(prior), kind="stable")
            start = max(int((second != (prior > 0)).sum()), 100)
            ranks = np.geomspace(start, start + len(pool) - 1, _GATE_ROWS).round().astype(int) - start
            chosen = np.sort(nearest[np.unique(ranks)] if len(pool) > _GATE_ROWS else nearest)
            odds, rows = self._odds(self.x[pool[chosen]], second[chosen]), pool[chosen]
        held = odds(self.x)[:, 0]
        second = evidence + np.clip(held, -6, 6) > 0
        if self.job.held_out:
            held[rows] = self._held_odds(rows, second[rows])
        return odds, second, held

    def _odds(self, x: Matrix, second: Mask) -> Form:
        """The gate's log odds of the second regime, from a classifier."""
        if second.all() or not second.any():
            return elementwise(x.shape[1], sources=[0], gain=0.0, offset=_REACH * (2 * second[0] - 1))
        odds = log_odds(x, second, self.job.random(7))
        # Separable rows make the odds too sure. The boundary is no better known than its nearest rows allow.
        nearby = np.sort(abs(odds(x)[:, 0]))[int(np.sqrt(len(x)) / 2)]
        return scaled(odds, _REACH / max(nearby, _REACH))

    def _held_odds(self, rows: IntVector, second: Mask) -> Vector:
        """The log odds at each row, from a gate fitted without its fold."""
        x, held = self.x[rows], np.empty(len(rows))
        for fold in self.job.folds(len(rows), None if self.groups is None else self.groups[rows]):
            held[fold] = self._odds(np.delete(x, fold, axis=0), np.delete(second, fold))(x[fold])[:, 0]
        return held

    def _quick_fit(self, rows: IntVector) -> Fit:
        inputs = tuple(Input(f"x{j}", -1.0, 1.0) for j in range(self.x.shape[1]))
        groups = None if self.groups is None else self.groups[rows]
        runs = Runs(inputs, ("y",), self.x[rows], self.y[rows, None], self.precision[rows], groups=groups)
        job = replace(self.job, effort=1, held_out=True, transform=Transform(), start={}, executor=None)
        return train(GP(kernel="matern52"), runs, job)

    def _log_error(self, fit: Fit, rows: IntVector) -> float:
        assert fit.held_out is not None
        return float(np.log(abs(fit.held_out[:, 0] - self.y[rows]) + _RESOLUTION).sum())


def divisible(runs: Runs, least: int) -> bool:
    """Whether the runs could make two clusters of `least` rows."""
    return len(runs) >= 2 * least and bool(varies(runs.x).any() and varies(runs.y).any())
