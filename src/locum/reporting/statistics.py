"""The statistics behind a report."""

from dataclasses import dataclass

from locum.analysis import Propagation, SobolIndices, propagate, sobol
from locum.analysis.scenario import NOTABLY_FAILING, NOTABLY_OUTSIDE, Scenario
from locum.errors import LocumError
from locum.model import Model


@dataclass(frozen=True)
class Statistics:
    """`spread` or `indices` is None if it cannot be computed, and `notices` then says why."""

    spread: Propagation | None
    indices: SobolIndices | None
    notices: list[str]

    @staticmethod
    def of(model: Model) -> Statistics:
        spread, restrict = None, _needs_restriction(model)
        try:
            spread = propagate(model, restrict=restrict)
            indices = sobol(model, restrict=restrict)
        except LocumError as error:
            return Statistics(spread, None, [f"Some statistics could not be computed. {error}"])
        limited = ["These shares and the distributions describe only the region where runs succeeded."]
        return Statistics(spread, indices, [*limited * restrict, *indices.notices])


def _needs_restriction(model: Model) -> bool:
    """Whether to describe only the region of the runs: if runs fail, if some values were never tried, or if much of
    a range that was merely assumed has no data."""
    whole = Scenario.of(model, inputs=None, restrict=False, seed=0)
    assumed = not all(each.marginal or each.categories for each in model.inputs)
    has_volume = model.domain.baseline is None  # runs that vary one input at a time fill only lines
    mostly_empty = assumed and has_volume and whole.outside > NOTABLY_OUTSIDE
    return whole.failing > NOTABLY_FAILING or bool(whole.unpredictable) or mostly_empty
