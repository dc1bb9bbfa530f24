"""The techniques. Each is the module or package that bears its name, and is found by being here."""

import pkgutil
from importlib import import_module

from locum.errors import LocumError, find_name, listing
from locum.training import Request, Technique


def technique_names() -> list[str]:
    """The names of locum's own techniques, none of which is imported for this."""
    return [module.name for module in pkgutil.iter_modules(__path__)]


def technique_class(name: str) -> type[Technique]:
    """The technique of this name (`sparse_pce`) or class name (`SparsePCE`). Only it is imported."""
    if name not in Technique.registry:
        names = sorted({*technique_names(), *Technique.registry})
        bare = {each.replace("_", ""): each for each in names}
        name = bare.get(name.casefold()) or names[find_name(name, names, "technique")]
        if name not in Technique.registry:
            import_module(f"{__name__}.{name}")
    return Technique.registry[name]


def all_techniques() -> dict[str, type[Technique]]:
    """locum's own techniques, by name."""
    return {name: technique_class(name) for name in technique_names()}


def as_technique(technique: object) -> Technique:
    """A technique from itself, its class or its name."""
    if isinstance(technique, str):
        return technique_class(technique)()
    if isinstance(technique, type) and issubclass(technique, Technique):
        return technique()
    if not isinstance(technique, Technique):
        raise LocumError(f"A technique is a name such as 'gp' or an object such as locum.GP(), not {technique!r}.")
    return technique


def require_honoured(technique: Technique, requests: list[Request]) -> None:
    """Refuse what the technique cannot do, naming those that can."""
    if refused := [request for request in requests if not technique.can(request)]:
        able = [name for name, kind in all_techniques().items() if all(map(kind().can, requests))]
        together = listing(request.value for request in requests)
        remedy = f"Techniques that can: {listing(able, 20)}." if able else f"None can do all of: {together}."
        who = f"With these options, {technique.name}" if technique.name in able else technique.name
        raise LocumError(f"{who} cannot honour {listing(r.value for r in refused)}. {remedy}")
