"""Fitted functions, as immutable trees of a few forms. Techniques build them, and all other code only reads them."""

import pkgutil
from importlib import import_module

from locum.forms.affine import Affine, Quadratic
from locum.forms.base import Derived, Form, Primitive, chain_rule
from locum.forms.elementwise import Elementwise
from locum.forms.joins import Chain, Multiply, Stack, Sum, chain, multiplied, scaled, selected, stack, summed
from locum.forms.kernel_sum import KernelSum
from locum.forms.kernels import Kernel
from locum.forms.posterior import Posterior
from locum.forms.products import Products
from locum.forms.record import Record
from locum.forms.registry import CLASSES, is_custom, register

__all__ = [
    "Affine",
    "Chain",
    "Derived",
    "Elementwise",
    "Form",
    "Kernel",
    "KernelSum",
    "Multiply",
    "Posterior",
    "Primitive",
    "Products",
    "Quadratic",
    "Record",
    "Stack",
    "Sum",
    "all_forms",
    "chain",
    "chain_rule",
    "multiplied",
    "register",
    "scaled",
    "selected",
    "stack",
    "summed",
]


def all_forms() -> list[type[Form]]:
    """locum's own forms. Every module of this package is imported, so a new form needs no listing here."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return [kind for name, kind in CLASSES.items() if issubclass(kind, Form) and not is_custom(name)]
