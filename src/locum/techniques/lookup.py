"""A look-up table of the runs."""

from dataclasses import dataclass

import numpy as np

from locum.forms import chain, scaled
from locum.forms.neighbours import Neighbours
from locum.training import Fit, Job, Request, Runs, Scaling, Strategy, Transform
from locum.training.scaling import require_distinct


@dataclass(frozen=True, kw_only=True)
class Lookup(Strategy):
    """The stored outputs at a run's inputs, and NaN elsewhere. It keeps to the user's units, so that they
    come back to the last bit.

    Attributes:
        tolerance: How far from a run a query may be, with each input's range as 1. The nearest run answers.
    """

    tolerance: float = 1e-9

    name = "lookup"
    honours = frozenset({Request.EXACT, Request.JOINT})
    tries_transforms = False

    def __post_init__(self) -> None:
        if self.tolerance is None:
            self._refuse("tolerance", "a number")
        self.require_number("tolerance", 1e-14, 1e6)

    def least_rows(self, inputs: int) -> int:
        return 1

    def combine(self, runs: Runs, job: Job) -> Fit:
        box = Scaling.of(runs, transform := Transform(job.transform.inputs if job.transform else ())).input_form
        require_distinct(points := box(runs.x))
        form = chain(box, Neighbours(points, runs.y, 2.0 * self.tolerance))
        return Fit(form=form, variance=scaled(form, np.zeros(form.n_out)), transform=transform)
