"""The statistics behind a report."""

from dataclasses import dataclass

from locum.analysis import Propagation, SobolIndices, propagate, sobol
from locum.errors import LocumError
from locum.model import Model

_FAR_OUTSIDE = 0.2  # of the inputs' probability
_OFTEN_FAILING = 0.01


@dataclass(frozen=True)
class Statistics:
    """Either is None if it cannot be had, and `notices` then says why."""

    spread: Propagation | None
    indices: SobolIndices | None
    notices: list[str]

    @staticmethod
    def of(model: Model) -> Statistics:
        """Where much of the inputs' range has no data, only the region of the runs counts."""
        spread = None
        try:
            probe = propagate(model, samples=1024)
            stated = all(each.marginal or each.categories for each in model.inputs)
            restrict = probe.failing > _OFTEN_FAILING or (probe.outside > _FAR_OUTSIDE and not stated)
            spread = propagate(model, restrict=restrict)
            indices = sobol(model, restrict=restrict)
        except LocumError as error:
            return Statistics(spread, None, [f"Some statistics could not be computed. {error}"])
        limited = ["These shares and the distributions describe only the region where runs succeeded."]
        return Statistics(spread, indices, [*limited * restrict, *indices.notices])
