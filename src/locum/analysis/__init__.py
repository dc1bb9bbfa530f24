"""Moments, sensitivity and distributions of a model's outputs when its inputs are uncertain; and its formula."""

from locum.analysis.formulas import formula
from locum.analysis.output_moments import Moments, moments
from locum.analysis.propagation import Effect, Propagation, propagate
from locum.analysis.sensitivity import SobolIndices, sobol

__all__ = ["Effect", "Moments", "Propagation", "SobolIndices", "formula", "moments", "propagate", "sobol"]
