"""`fit` and `Model`: what turns a technique's fit into something a user can rely on."""

from locum.modelling.fitting import fit
from locum.modelling.metrics import Errors
from locum.modelling.model import Model, load, require_model

__all__ = ["Errors", "Model", "fit", "load", "require_model"]
