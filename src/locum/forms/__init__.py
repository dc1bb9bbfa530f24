"""Fitted functions as immutable trees of a few forms. Techniques build them; everything else reads them."""

import pkgutil
from importlib import import_module

from locum.forms.affine import Affine, Quadratic
from locum.forms.base import Derived, Form, Primitive
from locum.forms.elementwise import Elementwise
from locum.forms.joins import Chain, Multiply, Stack, Sum, chain, multiplied, scaled, selected, stack, summed
from locum.forms.kernel_sum import KernelSum
from locum.forms.kernels import Kernel
from locum.forms.posterior import Posterior
from locum.forms.products import Products
from locum.forms.record import Record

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
    "multiplied",
    "scaled",
    "selected",
    "stack",
    "summed",
]


def all_forms() -> list[type[Form]]:
    """Every form that a model file may hold. A new one is found by being a module of this package."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    kinds = [kind for kind in Record.kinds.values() if issubclass(kind, Form)]
    return [kind for kind in kinds if kind.__module__.startswith(__name__) and kind not in (Form, Primitive, Derived)]
