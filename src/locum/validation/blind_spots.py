"""Error that cross-validation cannot measure, because no run lies where it would show.

Each term is a variance that is added to the calibrated error bars, and is zero at the runs.
"""

import numpy as np

from locum.data.levels import two_level_inputs
from locum.data.one_at_a_time import Baseline
from locum.forms import Affine, Form, chain
from locum.forms.elementwise import IS_ZERO, SQUARE, elementwise
from locum.numerics.arrays import Matrix
from locum.training import Runs


def unmeasured_variances(runs: Runs, baseline: Baseline | None) -> list[Form]:
    """The terms for what the layout of these runs leaves untried."""
    terms = [_untried_categories(runs), _between_two_levels(runs), baseline and _interactions(runs, baseline)]
    return [term for term in terms if term]


def _untried_categories(runs: Runs) -> Form | None:
    """Of a category that no run had, nothing is known but the outputs' spread."""
    if not (untried := runs.untried_categories()):
        return None
    sources, codes = zip(*untried, strict=True)
    indicators = elementwise(len(runs.inputs), IS_ZERO, sources=sources, shift=codes)
    return chain(indicators, _weighted_sum(np.outer(runs.y.var(axis=0), np.ones(len(codes)))))


def _between_two_levels(runs: Runs) -> Form | None:
    """Two levels of an input show no curvature. Midway, it is taken to be half the change from one to the other."""
    if not (columns := two_level_inputs(runs)):
        return None
    x = runs.x[:, columns]
    low, high = x.min(axis=0), x.max(axis=0)
    changes = np.column_stack([runs.y[upper].mean(axis=0) - runs.y[~upper].mean(axis=0) for upper in (x == high).T])
    centre, half = low / 2 + high / 2, high / 2 - low / 2
    parabola = elementwise(len(runs.inputs), SQUARE, sources=columns, shift=centre, scale=1 / half, offset=-1.0)
    return chain(parabola, elementwise(len(columns), SQUARE), _weighted_sum((changes / 2) ** 2))


def _interactions(runs: Runs, baseline: Baseline) -> Form:
    """Where two inputs that never moved together are at their ends, their interaction may be as large as all the
    change that the runs show."""
    return chain(baseline.departure(), _weighted_sum(np.ptp(runs.y, axis=0)[:, None] ** 2))


def _weighted_sum(weights: Matrix) -> Form:
    return Affine(weights, np.zeros(len(weights)))
