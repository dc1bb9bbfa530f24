"""What the inputs are: their distributions, categories and counts."""

from locum.inputs.declarations import as_marginal
from locum.inputs.input import Input
from locum.inputs.marginal import Marginal
from locum.inputs.space import InputSpace, Variable

__all__ = ["Input", "InputSpace", "Marginal", "Variable", "as_marginal"]
