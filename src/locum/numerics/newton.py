"""The damped Newton method of Levenberg (1944) and Marquardt (1963).

Each problem solves its own linear system, since their structures differ. What they share is here: a step is
tried, the damping grows until the cost falls, and it shrinks again while the quadratic model proves good.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Step[Point](NamedTuple):
    """Where a step leads, and the cost there: infinite if the step could not be computed.

    `predicted` is the fall in cost that the quadratic model expects. Without it, any fall counts as good.
    """

    point: Point
    cost: float
    predicted: float = 0.0


@dataclass
class DampedNewton:
    """The damping, which carries over from one step to the next.

    A good step multiplies it by `relax`, down to `least`. A failed one multiplies it by `stiffen`, after raising
    it to `restart`. A step is given up after `tries` failures.
    """

    damping: float
    least: float = 0.0
    restart: float = 0.0
    relax: float = 1 / 3
    stiffen: float = 4.0
    tries: int = 12

    def step[Point](self, cost: float, propose: Callable[[float], Step[Point] | None]) -> Step[Point] | None:
        """A step that lowers `cost`, or None if there is none.

        `propose` takes the damping and returns its step, or None if that step is too small to be worth trying.
        """
        for _ in range(self.tries):
            if (step := propose(self.damping)) is None:
                break
            if (fall := cost - step.cost) > 0:
                if fall > 0.5 * step.predicted:
                    self.damping = max(self.damping * self.relax, self.least)
                elif fall <= 0.2 * step.predicted:
                    self.damping /= self.relax
                return step
            self.damping = max(self.damping, self.restart) * self.stiffen
        return None
