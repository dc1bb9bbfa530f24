"""The simulator in the loop: adaptive studies, and the next runs for a solver that is run by hand."""

from locum.execution.command import Command
from locum.studies.adaptation import adapt, stop_runs
from locum.studies.suggestion import suggest

__all__ = ["Command", "adapt", "stop_runs", "suggest"]
