"""Where to run the simulator."""

from locum.designs.plan import METHODS, design, induced_weights

__all__ = ["METHODS", "design", "induced_weights"]
