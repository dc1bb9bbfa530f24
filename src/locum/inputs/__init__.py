"""What the inputs are: their distributions and categories, and the map from the unit cube to their values.

Every `inputs=` argument is read here: `by_name` pairs its entries with the inputs, and `Variable.of` reads each entry.
"""

from locum.inputs.input import Input
from locum.inputs.marginal import Marginal
from locum.inputs.names import by_name, labelled_items
from locum.inputs.space import InputSpace
from locum.inputs.variable import Variable, as_marginal

__all__ = ["Input", "InputSpace", "Marginal", "Variable", "as_marginal", "by_name", "labelled_items"]
