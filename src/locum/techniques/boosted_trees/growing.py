"""Gradient boosting by LightGBM (Ke et al. 2017), stopped early on held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.forms import Form, chain
from locum.numerics.arrays import IntVector, Vector
from locum.numerics.threads import cores
from locum.techniques.boosted_trees.conversion import read_trees, spread_splits
from locum.techniques.boosted_trees.features import split_columns
from locum.training import Job, Sample
from locum.training.ensembles import row_weights

CHECK_EVERY = 5  # rounds between checks at the held-out error

_PATIENCE = 5  # checks
_MOST_LEVELS = 16
_ROWS_FOR_THREADS = 10_000
_SPARSE_ROWS = 3000  # beyond this, the gaps between runs are too narrow to matter


@dataclass(frozen=True)
class TreeShape:
    """What kind of tree to grow. `random` thresholds make them extremely randomised (Geurts et al. 2006)."""

    leaves: int
    random: bool
    oblique: bool = False
    least_weight: float = 1e-6  # of a leaf; a row weighs 1 on average


@dataclass(frozen=True, eq=False)
class Trial:
    """A run without the rows `held`. After every `CHECK_EVERY` rounds, `losses` has their squared error, and
    `sizes` the number of trees: a round that finds no split adds none."""

    booster: Any
    held: IntVector
    losses: Vector
    sizes: list[int]


class Grower:
    """Boosts trees of one shape on any rows of a sample, which is binned once."""

    def __init__(self, sample: Sample, job: Job, shape: TreeShape, monotone: IntVector) -> None:
        self.sample, self.job = sample, job
        self.columns, monotone = split_columns(sample, monotone, shape.oblique)
        self.x = self.columns(sample.x)
        self.weights = row_weights(sample)
        self.settings = _settings(shape, monotone, job)
        # LightGBM never draws a column's last threshold, so a row that no fit uses supplies a spare bin.
        self.binned = (
            _lightgbm()
            .Dataset(
                np.vstack([self.x, self.x.max(axis=0) + 1]),
                np.append(sample.y[:, 0], 0.0),
                weight=None if sample.weights is None else np.append(sample.weights, 1.0),
                params=self.settings,
            )
            .construct()
        )

    def trial(self, held: IntVector, rate: float, most: int) -> Trial:
        booster = self._booster(np.delete(np.arange(len(self.x)), held), rate, 1)
        booster.add_valid(self.binned.subset(held.tolist()), "held")
        losses: list[float] = []
        sizes = []
        while (len(losses) + 1) * CHECK_EVERY <= most:
            for _ in range(CHECK_EVERY):
                booster.update()
            losses.append(booster.eval_valid()[0][2] * self.weights[held].sum())
            sizes.append(booster.current_iteration())
            best = int(np.argmin(losses))
            if len(losses) - best > _PATIENCE + best // 4 or self.job.out_of_time():
                break
        return Trial(booster, held, np.array(losses), sizes)

    def form_of(self, trial: Trial, rounds: int) -> Form:
        trees = trial.sizes[: rounds // CHECK_EVERY][-1]
        return self._form(trial.booster, trees, np.delete(np.arange(len(self.x)), trial.held))

    def grow(self, rate: float, rounds: int) -> Form | None:
        """A fit to all rows; None if the time runs out first."""
        rows = np.arange(len(self.x))
        booster = self._booster(rows, rate, cores() if len(rows) >= _ROWS_FOR_THREADS else 1)
        for _ in range(rounds):
            if self.job.out_of_time():
                return None
            booster.update()
        return self._form(booster, rounds, rows)

    def _booster(self, rows: IntVector, rate: float, threads: int) -> Any:
        settings = self.settings | {"learning_rate": rate, "num_threads": threads}
        return _lightgbm().Booster(settings, self.binned.subset(rows.tolist()))

    def _form(self, booster: Any, count: int, rows: IntVector) -> Form:
        trees = read_trees(booster.model_to_string(num_iteration=count), self.x.shape[1])
        return chain(self.columns, spread_splits(trees, self.x[rows]) if len(rows) <= _SPARSE_ROWS else trees)


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:  # its wheels leave the OpenMP runtime to the system
        raise LocumError(
            f"boosted_trees needs LightGBM, which cannot load: {error}. Install the OpenMP runtime: "
            "`apt install libgomp1`, `dnf install libgomp` or `brew install libomp`."
        ) from error
    return lightgbm


def _settings(shape: TreeShape, monotone: IntVector, job: Job) -> dict[str, Any]:
    settings = {
        "objective": "l2",
        "num_leaves": shape.leaves,
        "max_depth": _MOST_LEVELS,
        "extra_trees": shape.random,
        "feature_fraction_bynode": 1.0 if shape.random or len(monotone) < 3 else 0.7,
        "min_data_in_leaf": 0,  # LightGBM infers counts from the weights, and would refuse light rows a leaf
        "min_sum_hessian_in_leaf": shape.least_weight,
        "lambda_l2": 2.0,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "use_missing": False,
        "seed": int(job.random(3).integers(2**31 - 1)),
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    # The basic method bounds whole subtrees, so it still holds once thresholds have moved.
    constraints = {"monotone_constraints": monotone.tolist(), "monotone_constraints_method": "basic"}
    return settings | constraints if monotone.any() else settings
