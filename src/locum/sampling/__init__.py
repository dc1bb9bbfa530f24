"""Monte Carlo estimates for any function of random inputs. Nothing here knows about surrogate models."""

from locum.sampling.monte_carlo import REPLICATES, MonteCarlo, pooled, shifted_sobol
from locum.sampling.pick_freeze import Indices, Orders, sobol_indices

__all__ = ["REPLICATES", "Indices", "MonteCarlo", "Orders", "pooled", "shifted_sobol", "sobol_indices"]
