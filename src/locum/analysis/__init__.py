"""What a model says about its outputs when its inputs are uncertain, and what it looks like as a formula."""

from locum.analysis.formulas import formula
from locum.analysis.propagation import Effect, Propagation, propagate
from locum.analysis.sensitivity import SobolIndices, sobol
from locum.analysis.summary import Moments, moments

__all__ = ["Effect", "Moments", "Propagation", "SobolIndices", "formula", "moments", "propagate", "sobol"]
