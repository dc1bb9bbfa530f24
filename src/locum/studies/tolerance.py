"""Whether a study's model is accurate enough to stop."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.acquisition.search_space import SearchSpace
from locum.execution.outcome import finite_or_none
from locum.model import Model
from locum.numerics.arrays import varies
from locum.numerics.distances import nearest

_PROBES = 4096

# These constants are empirical.
_PREVIOUS_ERROR = 4.0  # how many times the tolerance the estimate may have been before the latest runs
_WORTH_CHECKING = 1.2  # within this factor of the tolerance, the guide's estimate calls for the user's technique
_CHECKPOINT = 1.6  # the runs grow by this factor between other fits of the user's technique


@dataclass(frozen=True, eq=False)
class Assessment:
    """The fits of one round of a study, and what they say about the tolerance.

    Attributes:
        guide: The model that chooses the next points.
        model: The user's technique, if that was fitted in this round.
        error: The estimated RRMS of the user's technique.
        ratio: That error over the guide's, when the two were last compared.
        met: Whether the tolerance is met.
    """

    guide: Model
    model: Model | None
    error: float = np.inf
    ratio: float = 1.0
    met: bool = False

    @property
    def estimates(self) -> dict[str, Any]:
        """What the journal keeps for the next round."""
        return {"error": finite_or_none(self.error), "ratio": self.ratio}


def against_tolerance(
    current: Assessment,
    fit_model: Callable[[], Model],
    space: SearchSpace,
    tolerance: float,
    previous: Mapping[str, Any] | None,
    fits_are_cheap: bool,
) -> Assessment:
    """Judge the current fits, given the journal's record of the `previous` round.

    Only the user's own technique, validated, can meet the tolerance. It is slower than the guide, so it is fitted
    when the guide says that it may, and at checkpoints if no worker would wait for it.

    An estimate from few runs is sometimes low by chance, and a study that looks after every batch would stop on just
    those. So the previous round's estimate must have been near the tolerance too.
    """
    guide, model, error, ratio = current.guide, current.model, validated_error(current.guide, space), 1.0
    if previous is None:
        return Assessment(guide, model, error)
    if model is None:
        ratio = previous.get("ratio", 1.0)
        stage, stage_before = (int(math.log(runs, _CHECKPOINT)) for runs in (len(space.made), previous["runs"]))
        if error * ratio <= _WORTH_CHECKING * tolerance or (fits_are_cheap and stage > stage_before):
            model = fit_model()
            own = validated_error(model, space)
            ratio, error = own / error if 0 < error < np.inf and own < np.inf else 1.0, own
        else:
            error *= ratio
    before = previous.get("error")
    met = model is not None and error <= tolerance and before is not None and before <= _PREVIOUS_ERROR * tolerance
    return Assessment(guide, model, error, ratio, met)


def validated_error(model: Model, space: SearchSpace) -> float:
    """The worst output's validated RRMS: the greater of that over the runs and that over the inputs' distribution.

    Adaptive runs crowd where the output is extreme. That inflates its spread, and makes the plain RRMS optimistic.
    The second figure weights each run's held-out residual by the probability of the points nearest to it.
    """
    assert model.runs is not None and model.held_out is not None and model.errors is not None
    probes = space.region.probes(_PROBES)
    if (safe := space.success_probability(probes) > space.safe_probability).any():
        probes = probes[safe]
    spreads = np.ma.masked_invalid(model.form(probes)).std(axis=0)
    at_probes, at_runs = space.region.coordinates(probes), space.region.coordinates(model.runs.x)
    errors, nearest_runs = [], {}
    for o, plain in enumerate(np.ravel(model.errors.rrms)):
        y = model.runs.y[:, o]
        rows = np.flatnonzero(np.isfinite(y) & np.isfinite(model.held_out[:, o]))
        if not varies(y[rows, None])[0]:
            continue
        if rows.tobytes() not in nearest_runs:
            nearest_runs[rows.tobytes()] = rows[nearest(at_probes, at_runs[rows])[1][:, 0]]
        residuals = (model.held_out[:, o] - y)[nearest_runs[rows.tobytes()]]
        errors.append(max(plain, np.sqrt(np.mean(residuals**2)) / max(float(spreads[o]), 1e-150)))
    # Outputs that are all constant so far may have a peak that no run has met.
    return float(np.max(errors)) if errors else np.inf
