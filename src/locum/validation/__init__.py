"""How accurate a model is: cross-validation folds, error metrics and calibrated error bars."""

from locum.validation.error_bars import ErrorBars
from locum.validation.metrics import Errors

__all__ = ["ErrorBars", "Errors"]
