"""Whether a study's model is accurate enough to stop."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.acquisition.search_space import SearchSpace
from locum.execution.outcome import finite_or_none
from locum.model import Model

# These constants are empirical.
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
    """
    guide, model, error, ratio = current.guide, current.model, validated_error(current.guide), 1.0
    if previous is None:
        return Assessment(guide, model, error)
    if model is None:
        ratio = previous.get("ratio", 1.0)
        stage, stage_before = (int(math.log(runs, _CHECKPOINT)) for runs in (len(space.made), previous["runs"]))
        if error * ratio <= _WORTH_CHECKING * tolerance or (fits_are_cheap and stage > stage_before):
            model = fit_model()
            own = validated_error(model)
            ratio, error = own / error if 0 < error < np.inf and own < np.inf else 1.0, own
        else:
            error *= ratio
    return Assessment(guide, model, error, ratio, met=model is not None and error <= tolerance)


def validated_error(model: Model) -> float:
    """The top of the range of the worst output's expected error."""
    assert model.errors is not None
    errors = np.ravel(model.errors.expected_high)
    # Outputs that are all constant so far may have a peak that no run has met.
    return float(np.nanmax(errors)) if np.isfinite(errors).any() else np.inf
