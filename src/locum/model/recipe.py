"""How a model was made, kept so that it can be made again from more runs."""

from dataclasses import dataclass
from typing import Any

from locum.errors import LocumError
from locum.forms import Record, register
from locum.model.options import Options
from locum.numerics.arrays import IntMatrix, Matrix
from locum.techniques import technique_class
from locum.training import Technique
from locum.wrappers.bounds import Bounds


@register("technique")
@dataclass(frozen=True, eq=False)
class StoredTechnique(Record):
    """A technique as a model file holds it. Its code is looked up only when a refit needs it."""

    name: str
    options: dict[str, Any] | None

    def revived(self) -> Technique:
        if self.options is None:
            raise LocumError(f"The options of {self.name} held code, which is not saved. Call locum.fit anew.")
        try:
            return technique_class(self.name)(**{name: _revived(value) for name, value in self.options.items()})
        except TypeError as error:
            raise LocumError(f"The saved options do not fit {self.name}: {error}.") from error


def _revived(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_revived, value))
    return value.revived() if isinstance(value, StoredTechnique) else value


@register("recipe")
@dataclass(frozen=True, eq=False, repr=False)
class Recipe(Record):
    """`method` is a `Technique` or a `StoredTechnique`. `flat` says that y was 1-D, and `states` holds what
    each of the model's fits can start from. `monotone` and `smoothing` are (outputs, inputs), `base` is a
    `Model`, and `groups` has the label of each validation group."""

    method: Any
    options: Options
    named_inputs: bool
    named_outputs: bool
    flat: bool
    states: tuple[dict[str, Any], ...] = ()
    bounds: Bounds | None = None
    monotone: IntMatrix | None = None
    base: Any = None
    smoothing: Matrix | None = None
    groups: tuple[str, ...] = ()

    def check(self) -> None:
        self.require(isinstance(self.method, Technique | StoredTechnique), "it names no technique")

    def technique(self) -> Technique:
        return _revived(self.method)
