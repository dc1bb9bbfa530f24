"""Surrogate models that know how accurate they are and run anywhere."""

from importlib import import_module
from typing import TYPE_CHECKING

from locum.errors import LocumError, LocumWarning

if TYPE_CHECKING:
    from locum import plot, problems
    from locum.analysis import formula, moments, propagate, sobol
    from locum.designs import design
    from locum.model import Model, fit, load
    from locum.reporting import report
    from locum.studies import Command, adapt, suggest
    from locum.tables import read_table
    from locum.techniques.auto import Auto
    from locum.techniques.boosted_trees import BoostedTrees
    from locum.techniques.function_train import FunctionTrain
    from locum.techniques.gp import GP
    from locum.techniques.lookup import Lookup
    from locum.techniques.mixture import Mixture
    from locum.techniques.network import Network
    from locum.techniques.network_gp import NetworkGP
    from locum.techniques.pce import PCE
    from locum.techniques.piecewise_linear import PiecewiseLinear
    from locum.techniques.response_surface import ResponseSurface
    from locum.techniques.sparse_gp import SparseGP
    from locum.techniques.sparse_pce import SparsePCE
    from locum.techniques.tension_spline import TensionSpline
    from locum.techniques.tensor import Tensor
    from locum.techniques.tensor_gp import TensorGP
    from locum.training import Technique
    from locum.validation import Errors

__version__ = "0.2.0"

__all__ = [
    "GP",
    "PCE",
    "Auto",
    "BoostedTrees",
    "Command",
    "Errors",
    "FunctionTrain",
    "LocumError",
    "LocumWarning",
    "Lookup",
    "Mixture",
    "Model",
    "Network",
    "NetworkGP",
    "PiecewiseLinear",
    "ResponseSurface",
    "SparseGP",
    "SparsePCE",
    "Technique",
    "TensionSpline",
    "Tensor",
    "TensorGP",
    "adapt",
    "design",
    "fit",
    "formula",
    "load",
    "moments",
    "plot",
    "problems",
    "propagate",
    "read_table",
    "report",
    "sobol",
    "suggest",
]

# Names are imported on first use, so that `import locum` and `locum --help` stay instant.
_HOMES = {
    "analysis": ("formula", "moments", "propagate", "sobol"),
    "designs": ("design",),
    "model": ("Errors", "Model", "fit", "load"),
    "reporting": ("report",),
    "studies": ("Command", "adapt", "suggest"),
    "tables": ("read_table",),
    "training": ("Technique",),
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'locum' has no attribute {name!r}")
    if name in ("plot", "problems"):
        return import_module(f"locum.{name}")
    home = next((home for home, names in _HOMES.items() if name in names), None)
    if home is None:
        value = import_module("locum.techniques").technique_class(name)
    else:
        value = getattr(import_module(f"locum.{home}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
