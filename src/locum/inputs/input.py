"""One input of a fitted model."""

from dataclasses import dataclass

from locum.forms import Record, register
from locum.inputs.marginal import Marginal


@register("input")
@dataclass(frozen=True, eq=False)
class Input(Record):
    """An input as a model knows it.

    Attributes:
        low: The least value in the runs.
        high: The greatest value in the runs.
        categories: The names of a categorical input's values. Its value in an encoded point is a position among them.
        marginal: The distribution that the user declared, if any. For categories, it is over their positions.
        gaps: Whether some runs had no value for it.
        untried: The positions of the categories that no run had.
    """

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    marginal: Marginal | None = None
    gaps: bool = False
    untried: tuple[int, ...] = ()
