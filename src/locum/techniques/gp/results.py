"""A tuned Gaussian process as a `Fit`: conditioned on all rows, and described in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from locum.techniques.gp.conditioning import AGREEMENT, EXACT, condition, interpolating
from locum.techniques.gp.structure import Problem, Structure
from locum.techniques.gp.tuning import Tuned
from locum.training import Fit, Job, Sample


def finished(problem: Problem, structure: Structure, tuned: Tuned, job: Job, held_out: bool) -> Fit:
    """The posterior on all the problem's rows, of which `tuned` may have seen only some."""
    sample = problem.sample
    whole = len(tuned.likelihood.x) == len(sample)
    if structure.robust and not whole:  # outliers are rows, so they are sought again among all
        tuned, whole = replace(problem, fixed=tuned.values).tuned(structure, tuned.values), True
    likelihood = tuned.likelihood if whole and not job.exact else problem.likelihood(structure)
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    fit, variance = condition(likelihood, tuned.values, groups if held_out else None, EXACT if job.exact else AGREEMENT)
    outliers = np.flatnonzero(likelihood.noise > problem.likelihood(structure).noise) if structure.robust else ()
    return replace(
        fit,
        form=interpolating(fit.form, sample) if job.exact else fit.form,
        evidence=tuned.evidence if whole else None,
        freedom=tuned.freedom,
        outliers=tuple(map(int, outliers)),
        details=described(sample, structure, tuned, variance),
        state=dict(tuned.values),
    )


def described(sample: Sample, structure: Structure, tuned: Tuned, variance: np.ndarray) -> dict[str, Any]:
    """The details that users see, in the units of the inputs and output, or of their logs."""
    scales = np.exp(tuned.values["scales"])
    spread = float(np.sqrt(np.mean(sample.scaling.spread**2)))
    return {
        "kernel": structure.name,
        "length_scales": {c.name: c.half_width / float(s) for c, s in zip(sample.columns, scales, strict=True)},
        "process_std": spread * float(np.sqrt(variance.mean())),
        "noise_std": spread * float(np.sqrt(tuned.noise_share)),
        "converged": tuned.converged,
    }
