"""One round of a study: the fits that it needs, and whether the tolerance is met."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from locum.acquisition.availability import Ground
from locum.execution.outcome import finite_or_none
from locum.model import Model
from locum.numerics.arrays import varies

_PROBES = 4096
_EARLIER = 4.0  # how far above the tolerance the estimate may have been before the latest runs
_NEAR = 1.2  # within this factor of the tolerance, the guide's estimate is worth checking
_CHECKPOINT = 1.6  # the runs grow by this factor between trials of the user's technique beside the guide


@dataclass(frozen=True, eq=False)
class Round:
    """`guide` chooses the next points. `model` is the user's technique, if that was fitted too. `error` is
    the estimate of its error, and `ratio` that over the guide's when the two were last compared."""

    guide: Model
    model: Model | None
    error: float = np.inf
    ratio: float = 1.0
    met: bool = False

    @property
    def estimates(self) -> dict[str, Any]:
        """What the next round needs of this one."""
        return {"error": finite_or_none(self.error), "ratio": self.ratio}


def judged(
    current: Round,
    fit_model: Callable[[], Model],
    ground: Ground,
    tolerance: float,
    earlier: Mapping[str, Any] | None,
    leisurely: bool,
) -> Round:
    """Only the user's own technique, validated, can meet the tolerance. It is slower than the guide, so it is
    fitted when the guide says that it may, and at checkpoints if there is the leisure.

    An estimate from few runs is now and then low by chance, and a study that looks after every batch would
    stop on just those. So the round before, the journal's `earlier`, must have pointed the same way.
    """
    guide, model, error, ratio = current.guide, current.model, validated_error(current.guide, ground), 1.0
    if earlier is None:
        return Round(guide, model, error)
    if model is None:
        ratio = earlier.get("ratio", 1.0)
        stage, stage_before = (int(math.log(n, _CHECKPOINT)) for n in (len(ground.made), earlier["runs"]))
        if error * ratio <= _NEAR * tolerance or (leisurely and stage > stage_before):
            model = fit_model()
            own = validated_error(model, ground)
            ratio, error = own / error if 0 < error < np.inf and own < np.inf else 1.0, own
        else:
            error *= ratio
    before = earlier.get("error")
    met = model is not None and error <= tolerance and before is not None and before <= _EARLIER * tolerance
    return Round(guide, model, error, ratio, met)


def validated_error(model: Model, ground: Ground) -> float:
    """The worst output's validated RRMS: the greater of that over the runs and over the distribution.

    Adaptive runs crowd where the output is extreme. That inflates its spread, and so flatters the plain RRMS.
    The second figure weights each run's held-out error by the probability of the points nearest to it.
    """
    assert model.runs is not None and model.held_out is not None and model.errors is not None
    region = ground.region
    probes = region.at(region.sample(_PROBES, np.random.default_rng(0)))
    probes = probes[safe] if (safe := ground.success(probes) > ground.least_success).any() else probes
    placed, spreads = region.coordinates(probes), np.ma.masked_invalid(model.form(probes)).std(axis=0)
    errors, nearest = [], {}
    for o, plain in enumerate(np.ravel(model.errors.rrms)):
        y = model.runs.y[:, o]
        rows = np.flatnonzero(np.isfinite(y) & np.isfinite(model.held_out[:, o]))
        if not varies(y[rows, None])[0]:
            continue
        if rows.tobytes() not in nearest:
            nearest[rows.tobytes()] = rows[KDTree(region.coordinates(model.runs.x[rows])).query(placed)[1]]
        misses = (model.held_out[:, o] - y)[nearest[rows.tobytes()]]
        errors.append(max(plain, np.sqrt(np.mean(misses**2)) / max(float(spreads[o]), 1e-150)))
    # Outputs that are all level so far may have a peak that no run has met.
    return float(np.max(errors)) if errors else np.inf
