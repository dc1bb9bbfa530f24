"""An additive model for runs that vary one input at a time: the first-order cut-HDMR of Rabitz and Aliş (1999).

Such runs say nothing of interactions, so any that a technique puts into its fit are invented. The sum of the fit's
own sections through the baseline agrees with it at every run, and has none.
"""

from dataclasses import replace

import numpy as np

from locum.data.one_at_a_time import Baseline
from locum.forms import Form, chain, scaled, summed
from locum.forms.elementwise import EXP, IDENTITY, LOG, elementwise
from locum.training import Fit, Job, Runs, Trainer, Transform

_PROBES = 64


def train_additive(trainer: Trainer, baseline: Baseline, runs: Runs, job: Job) -> Fit:
    """An output is additive in the user's units, or in its logarithm if the user asked for that."""
    fit = trainer(runs, job)
    logged = np.isin(np.arange(len(runs.outputs)), job.transform.outputs if job.transform else ())
    sign = np.where(logged, np.sign(runs.y[0]), 1.0)
    into = elementwise(len(sign), np.where(logged, LOG, IDENTITY), scale=sign, knee=1e-300)
    back = elementwise(len(sign), np.where(logged, EXP, IDENTITY), knee=700.0, gain=sign)
    additive = chain(_sum_of_sections(chain(fit.form, into), baseline), back)
    probes = job.random(6).permuted(np.resize(runs.x, (max(len(runs), _PROBES), len(runs.inputs))), axis=0)
    if (abs(additive(probes) - fit.form(probes)) <= 1e-9 * np.ptp(runs.y, axis=0)).all():
        return fit  # a plane, say, which then keeps its formula
    transform = Transform(fit.transform.inputs, tuple(np.flatnonzero(logged).tolist()))
    return replace(fit, form=additive, transform=transform, details={"additive": True, "sections_of": fit.details})


def _sum_of_sections(form: Form, baseline: Baseline) -> Form:
    sections = [chain(baseline.projection(block), form) for block in range(baseline.count)]
    return scaled(summed(sections), 1.0, (1 - baseline.count) * form(baseline.point[None])[0])
