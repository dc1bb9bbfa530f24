"""What the results of all analyses have in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.analysis.scenario import Scenario


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A result says what it assumed, and how far it can be trusted."""

    scenario: Scenario

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.scenario.model.outputs

    @property
    def notices(self) -> tuple[str, ...]:
        """What was assumed, and what limits the result."""
        return self.scenario.notices

    @property
    def outside(self) -> float:
        """The share of the inputs' probability where the model has no data."""
        return self.scenario.outside

    @property
    def failing(self) -> float:
        """The share of the inputs' probability where a run is more likely to fail than not."""
        return self.scenario.failing

    @property
    def surrogate_error(self) -> Any:
        """The model's own RMS error under these distributions, in the output's units. The simulator's mean and
        standard deviation differ from the model's by no more. It is infinite if the runs cannot bound it, and NaN if
        the model was not validated."""
        return self._shaped(self.scenario.surrogate_error)

    def _shaped(self, by_output: np.ndarray) -> Any:
        """The array without its first axis, that of the outputs, if y was 1-D."""
        if not self.scenario.model.flat:
            return by_output
        return by_output[0].item() if by_output.ndim == 1 else by_output[0]

    def _with_notices(self, text: str) -> str:
        return "\n".join([text, *(f"Notice: {notice}" for notice in self.notices)])
