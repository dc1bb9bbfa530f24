"""Example simulators with their inputs' distributions, to try methods on."""

from locum.problems.analytic import borehole, ishigami, truss, wing_weight
from locum.problems.cantilever import beam, cantilever_beam
from locum.problems.problem import Problem

__all__ = ["Problem", "beam", "borehole", "cantilever_beam", "ishigami", "truss", "wing_weight"]
