"""The names under which classes are stored in a model file. They stay the same when a class is renamed."""

import re
from collections.abc import Callable

from locum.errors import LocumError

CLASSES: dict[str, type] = {}
NAMES: dict[type, str] = {}


def register[Kind: type](name: str) -> Callable[[Kind], Kind]:
    """A class decorator that lets a model file hold instances of a form or another dataclass, under `name`.

    A name of your own starts with a prefix and a dot, as in `"acme.ramp"`. locum's names have no dot, so the two
    never collide. If a name is registered again, as when a notebook's cell is rerun, files load as the later class.
    """
    if not isinstance(name, str):
        raise LocumError('register takes the name to store the class under, as in @register("acme.ramp").')

    def decorate(kind: Kind) -> Kind:
        built_in = kind.__module__.startswith("locum.")
        if not built_in and not is_custom(name):
            raise LocumError(f"Register {kind.__name__} under a name with a prefix of your own, such as 'acme.{name}'.")
        if built_in and name in CLASSES and CLASSES[name].__qualname__ != kind.__qualname__:
            raise ValueError(f"{name!r} is already the stored name of {CLASSES[name].__name__}")
        CLASSES[name], NAMES[kind] = kind, name
        return kind

    return decorate


def is_custom(name: str) -> bool:
    """Whether a stored name belongs to a class from outside locum."""
    return re.fullmatch(r"[\w-]+(\.[\w-]+)+", name) is not None
