"""A tuned Gaussian process as a `Fit`: conditioned on all rows, and described in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.forms import Kernel, KernelSum, chain, summed
from locum.forms.elementwise import elementwise
from locum.forms.kernels import MATERN
from locum.numerics.kriging import Kriging
from locum.techniques.gp.conditioning import AGREEMENT, condition
from locum.techniques.gp.structure import Problem, Structure
from locum.techniques.gp.tuning import Tuned
from locum.training import Fit, Job, Sample

_EXACT = 2e-10  # of the outputs' spread, with room for rounding under the 1e-8 that users are promised


def finished(problem: Problem, structure: Structure, tuned: Tuned, job: Job, held_out: bool) -> Fit:
    sample = problem.sample
    whole = len(tuned.likelihood.x) == len(sample)
    if structure.robust and not whole:  # outliers are rows, so they are sought again among all
        tuned, whole = replace(problem, fixed=tuned.values).tuned(structure, tuned.values), True
    likelihood = tuned.likelihood if whole else problem.likelihood(structure)
    labels = np.arange(len(sample)) if sample.groups is None else sample.groups
    fit = condition(likelihood, tuned.values, labels if held_out else None, _EXACT if job.exact else AGREEMENT)
    details = described(sample, structure, tuned, fit.details["variance"])
    notices: tuple[str, ...] = ()
    doubted = np.flatnonzero(likelihood.noise > problem.likelihood(structure).noise) if structure.robust else ()
    if len(doubted):
        details["outliers"] = values = sample.scaling.output_form(sample.y[doubted])[:, 0].tolist()
        notices = (
            f"{len(values)} run(s) that their neighbours contradict count for less; their outputs are "
            f"{listing(f'{value:.6g}' for value in values)}. Check them, or pass "
            "GP(outliers=False) to trust all.",
        )
    return replace(
        _through_every_run(fit, sample) if job.exact else fit,
        evidence=tuned.evidence if whole else None,
        freedom=tuned.freedom,
        outliers=tuple(map(int, doubted)),
        details=details,
        state=dict(tuned.values),
        notices=notices,
    )


def described(sample: Sample, structure: Structure, tuned: Tuned, variance: np.ndarray) -> dict[str, Any]:
    """Length scales and deviations are in the units of the inputs and output, or of their logs."""
    scales = np.exp(tuned.values["scales"])
    spread = float(np.sqrt(np.mean(sample.scaling.spread**2)))
    return {
        "kernel": structure.name,
        "length_scales": {c.name: c.half_width / float(s) for c, s in zip(sample.columns, scales, strict=True)},
        "process_std": spread * float(np.sqrt(variance.mean())),
        "noise_std": spread * float(np.sqrt(tuned.noise_share)),
        "converged": tuned.converged,
    }


def _through_every_run(fit: Fit, sample: Sample) -> Fit:
    """A smooth kernel needs a nugget against rounding, and so misses the runs by a little. A rough kernel,
    which needs none, takes up what is left."""
    misses = sample.y - fit.form(sample.x)
    if abs(misses).max() < _EXACT:
        return fit
    rows, columns = sample.x.shape
    for smoothness in (1.5, 0.5):
        stretch = elementwise(columns, gain=rows ** (1 / columns) / np.sqrt(columns))
        kernels = KernelSum(Kernel.radial(columns, MATERN, smoothness), stretch(sample.x).T)
        if kriging := Kriging.of(kernels(stretch(sample.x))):
            weights = kriging.regress(misses.T).weights()
            if np.finfo(float).eps * abs(weights).max() < _EXACT:
                return replace(fit, form=summed([fit.form, chain(stretch, replace(kernels, weights=weights))]))
    raise LocumError("Some runs are nearly repeated with different outputs, so no exact fit exists.")
