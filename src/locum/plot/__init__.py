"""Matplotlib plots of a model.

A plot with one panel draws on `ax` and returns it. A plot with several does the same with `figure`. If that is not
given, a new pyplot figure is made. `output` is a name or a position, and by default the first output.
"""

from locum.plot.accuracy import leaderboard, parity, residuals
from locum.plot.chaos import degrees, indices
from locum.plot.learning import convergence
from locum.plot.slices import sections
from locum.plot.uncertainty import distribution, sobol

__all__ = [
    "convergence",
    "degrees",
    "distribution",
    "indices",
    "leaderboard",
    "parity",
    "residuals",
    "sections",
    "sobol",
]
