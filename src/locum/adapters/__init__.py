"""A model inside other tools, and another tool's model as a simulator."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from locum.adapters.component import Component
    from locum.adapters.objective import Objective
    from locum.adapters.regressor import Regressor
    from locum.adapters.server import Server
    from locum.adapters.simulator import UMBridgeSimulator

__all__ = ["Component", "Objective", "Regressor", "Server", "UMBridgeSimulator"]


def __getattr__(name: str) -> object:
    """Each adapter is imported on first use, since it needs its own tool and no other's."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{name.removeprefix('UMBridge').lower()}"), name)
