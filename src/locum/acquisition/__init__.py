"""Acquisition rules, which say where the next runs should go. A new rule subclasses `AcquisitionRule`."""

from locum.acquisition.goal import Goal
from locum.acquisition.optimizer import maximize
from locum.acquisition.rule import AcquisitionRule, Request
from locum.acquisition.search_space import SearchSpace
from locum.model.posterior import ModelPosterior

__all__ = ["AcquisitionRule", "Goal", "ModelPosterior", "Request", "SearchSpace", "maximize"]
