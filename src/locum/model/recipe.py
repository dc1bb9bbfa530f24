"""How a model was made, kept so that it can be made again from more runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from locum.data.reading import Columns
from locum.errors import LocumError
from locum.forms import Record, register
from locum.model.options import Options
from locum.numerics.arrays import IntMatrix, Matrix, Vector
from locum.techniques import technique_class
from locum.training import Runs, Technique
from locum.wrappers.bounds import Bounds

if TYPE_CHECKING:
    from locum.model.model import Model


@register("technique")
@dataclass(frozen=True, eq=False)
class StoredTechnique(Record):
    """A technique as a model file holds it. Its code is looked up only when a refit needs it."""

    name: str
    options: dict[str, Any] | None

    def restored(self) -> Technique:
        if self.options is None:
            raise LocumError(f"The options of {self.name} held code, which is not saved. Call locum.fit anew.")
        try:
            return technique_class(self.name)(**{name: _restored(value) for name, value in self.options.items()})
        except TypeError as error:
            raise LocumError(f"The saved options do not fit {self.name}: {error}.") from error


def _restored(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_restored, value))
    return value.restored() if isinstance(value, StoredTechnique) else value


@register("recipe")
@dataclass(frozen=True, eq=False, repr=False)
class Recipe(Record):
    """All that `fit` was told besides the runs.

    Attributes:
        method: A `Technique`, or a `StoredTechnique` in a model that was loaded.
        named_inputs, named_outputs: Whether the user named these columns.
        flat: Whether y had one axis.
        states: What each of the model's fits can start from in a refit.
        monotone, smoothing: The direction, and the smoothing level, of each output by each input.
        base: The `Model` that this one corrects.
        groups: The label of each validation group.
        failure_markers: The numbers that were taken for failed runs.
    """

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
    failure_markers: tuple[float, ...] = ()

    def check(self) -> None:
        self.require(isinstance(self.method, Technique | StoredTechnique), "it names no technique")

    def technique(self) -> Technique:
        return _restored(self.method)

    def columns(self, owner: Runs | Model) -> Columns:
        """What further tables are matched to."""
        return Columns(owner.inputs, owner.outputs, self.named_inputs, self.named_outputs)

    def smoothing_of(self, outputs: list[int]) -> Vector | None:
        """The smoothing level of each input, for outputs that are fitted together; None if they are not smoothed."""
        levels = None if self.smoothing is None else self.smoothing[outputs].min(axis=0)
        return levels if levels is not None and levels.any() else None
