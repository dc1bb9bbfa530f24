"""Gradient-boosted regression trees (Friedman 2001). Several shapes of tree are tried, and the best few averaged."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from locum.forms import Form, chain, summed
from locum.forms.elementwise import FLOOR, SQUARE, constant, elementwise
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.threads import in_threads
from locum.techniques.boosted_trees.features import free_columns
from locum.techniques.boosted_trees.growing import CHECK_EVERY, Grower, TreeShape, Trial
from locum.training import Fit, Job, Request, Sample, Technique
from locum.training.ensembles import distance_shape, pick_shares, row_weights

# By effort: the shapes tried, the most that are kept, and the most rounds in a trial.
_SHAPES = (2, 2, 4, 6, 6)
_MEMBERS = (2, 2, 3, 3, 4)
_ROUNDS = (35, 50, 200, 400, 800)

_FEW_LEAVES = 6
_TUNING_ROWS = 600  # further folds would not change the choice
_LARGE = 20_000  # rows from which fewer shapes are tried and kept


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A shape, the rounds that suit it, and its first fold's model. `held_out` is NaN outside its folds."""

    shape: TreeShape
    grower: Grower
    rounds: int
    fold_form: Form
    held_out: Vector


@dataclass(frozen=True, kw_only=True)
class BoostedTrees(Technique):
    """Gradient-boosted trees, for large or rough tables. An option left at None is tuned.

    Attributes:
        trees: The most trees in each averaged model. Held-out rows stop the boosting earlier.
        leaves: The most leaves in a tree.
        learning_rate: The share of each tree's correction that is applied.
        random_splits: Draw each input's threshold at random, and take the best input.
        oblique: Split on principal and whitened directions as well as on the inputs.
    """

    trees: int | None = None
    leaves: int | None = None
    learning_rate: float | None = None
    random_splits: bool | None = None
    oblique: bool | None = None

    name = "boosted_trees"
    honours = frozenset({Request.WEIGHTS, Request.MONOTONE, Request.GAPS})

    def __post_init__(self) -> None:
        self.require_number("trees", CHECK_EVERY, 100_000, whole=True)
        self.require_number("leaves", 2, 65_536, whole=True)
        self.require_number("learning_rate", 1e-4, 1)
        self.require_choice("random_splits", None, True, False)
        self.require_choice("oblique", None, True, False)

    def least_rows(self, inputs: int) -> int:
        return 1

    def fit(self, sample: Sample, job: Job) -> Fit:
        monotone = job.trends(sample)
        folds = job.folds(len(sample), sample.groups)
        tuning_folds = folds[: -(-_TUNING_ROWS // len(folds[0]))]
        tuning_rows = np.concatenate(tuning_folds)
        rate, most, refinement = self._schedule(len(sample), job)
        shapes = self._shapes(sample, job, monotone)

        def attempt(shape: TreeShape) -> _Candidate | None:
            if job.out_of_time() and shape != shapes[0]:
                return None
            return _candidate(Grower(sample, job, shape, monotone), shape, tuning_folds, rate, most)

        tried = [each for each in in_threads(attempt, shapes) if each]
        residuals = np.array([each.held_out[tuning_rows] - sample.y[tuning_rows, 0] for each in tried])
        members = max(_MEMBERS[job.effort - 1] - 2 * (len(sample) >= _LARGE), 1)
        shares = pick_shares(residuals * np.sqrt(row_weights(sample)[tuning_rows]), members)
        kept = [each for each, share in zip(tried, shares, strict=True) if share]
        residual, shares = shares @ residuals, shares[shares > 0]
        forms = [c.grower.grow(rate / refinement, c.rounds * refinement) or c.fold_form for c in kept]
        return Fit(
            form=summed(forms, shares),
            variance=_variance(sample, job, tuning_rows, residual),
            held_out=_held_out(kept, shares, folds[len(tuning_folds) :], rate) if job.held_out else None,
            freedom=float(len(kept)),
            details={
                "learning_rate": rate / refinement,
                "members": [_described(*each, refinement) for each in zip(kept, shares, strict=True)],
            },
        )

    def _schedule(self, rows: int, job: Job) -> tuple[float, int, int]:
        """A trial's learning rate and most rounds, and how many times finer the final steps are."""
        rounds = _ROUNDS[job.effort - 1] * (2 if 1000 <= rows < _LARGE else 1)
        if self.learning_rate is not None:
            return self.learning_rate, self.trees or int(min(rounds * 0.3 / self.learning_rate, 10_000)), 1
        refinement = 1 if self.trees else 2
        rounds = self.trees or rounds
        return float(np.clip(2.5 / np.sqrt(rounds), 0.02, 0.5)), rounds, refinement

    def _shapes(self, sample: Sample, job: Job, monotone: IntVector) -> list[TreeShape]:
        """The shapes to try, the likeliest first."""
        many = int(np.clip(len(sample) // (8 if job.effort > 2 else 30), 10, 255))
        if len(sample) < _LARGE:
            many = min(many, 64)
        usual = [
            (many, True, True),
            (_FEW_LEAVES if len(sample) < 4000 else 31, False, False),
            (many, True, False),
            (many, False, True),
            (_FEW_LEAVES, True, True),
            (many, False, False),
        ]
        can_be_oblique = len(free_columns(sample, monotone)) > 1
        shapes = [
            TreeShape(
                int(self.leaves or leaves),
                random if self.random_splits is None else self.random_splits,
                can_be_oblique and (oblique if self.oblique is None else self.oblique),
            )
            for leaves, random, oblique in usual
        ]
        count = max(_SHAPES[job.effort - 1] - (len(sample) >= _LARGE), 2)
        return list(dict.fromkeys(shapes))[:count]


def _candidate(grower: Grower, shape: TreeShape, folds: list[IntVector], rate: float, most: int) -> _Candidate:
    """All folds stop at one count. If each chose its own, their held-out errors would be optimistic."""
    trials = [grower.trial(held, rate, most) for held in folds]
    checks = max(len(trial.losses) for trial in trials)
    losses = np.sum([np.pad(trial.losses, (0, checks - len(trial.losses)), "edge") for trial in trials], axis=0)
    # A few held-out rows cannot tell near ties apart, and more rounds then tend to be better.
    close = losses <= losses.min() * (1 + 3 / len(grower.sample))
    rounds = CHECK_EVERY * (1 + int(np.flatnonzero(close)[-1]))
    held_out = np.full(len(grower.sample), np.nan)
    forms = [_predict_fold(grower, rounds, held_out, trial) for trial in trials]
    return _Candidate(shape, grower, rounds, forms[0], held_out)


def _predict_fold(grower: Grower, rounds: int, held_out: Vector, trial: Trial) -> Form:
    form = grower.form_of(trial, rounds)
    held_out[trial.held] = form(grower.sample.x[trial.held])[:, 0]
    return form


def _held_out(kept: list[_Candidate], shares: Vector, further: list[IntVector], rate: float) -> Matrix:
    """The average's held-out predictions, once the folds that the search did not need are run too."""

    def run(each: _Candidate, held: IntVector) -> None:
        _predict_fold(each.grower, each.rounds, each.held_out, each.grower.trial(held, rate, each.rounds))

    for each in kept:
        in_threads(partial(run, each), further)
    return (shares @ [each.held_out for each in kept])[:, None]


def _variance(sample: Sample, job: Job, tuning_rows: IntVector, residual: Vector) -> Form:
    """The size of the held-out errors nearby, by a few more trees, plus a part that grows off the data."""
    count = len(sample.columns)
    square = float(np.average(residual**2, weights=row_weights(sample)[tuning_rows])) + 1e-12
    sizes = abs(residual) / np.sqrt(square)
    shape = TreeShape(8, random=False, least_weight=max(len(residual) / 100, 8))
    errors = replace(sample.take(tuning_rows), y=sizes[:, None])
    local = Grower(errors, job, shape, np.zeros(count, int)).grow(0.15, 10) or constant(count, sizes.mean())
    local = chain(local, elementwise(1, FLOOR, knee=0.3 * sizes.mean() + 1e-3), elementwise(1, SQUARE))
    typical = np.average(local(errors.x)[:, 0], weights=errors.weights)
    return summed([local, distance_shape(sample, job)], [square / typical, 2 * square])


def _described(member: _Candidate, share: float, refinement: int) -> dict[str, object]:
    shape = member.shape
    return {
        "share": float(share),
        "trees": member.rounds * refinement,
        "leaves": shape.leaves,
        "random_splits": shape.random,
        "oblique": shape.oblique,
    }
