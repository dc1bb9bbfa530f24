"""`fit` and `Model`: what turns a technique's fit into something a user can rely on."""

from locum.model.fitting import fit
from locum.model.model import Model, load, require_model
from locum.validation.metrics import Errors

__all__ = ["Errors", "Model", "fit", "load", "require_model"]
