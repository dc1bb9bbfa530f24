"""What the inputs are: their distributions, categories and counts."""

from locum.inputs.declarations import as_marginal
from locum.inputs.input import Input
from locum.inputs.marginal import Marginal

__all__ = ["Input", "Marginal", "as_marginal"]
