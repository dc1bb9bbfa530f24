"""One input of a fitted model."""

from dataclasses import dataclass

from locum.forms import Record, register
from locum.inputs.marginal import Marginal


@register("input")
@dataclass(frozen=True, eq=False)
class Input(Record):
    """One input. `low` and `high` are the data's range; `marginal` is the user's distribution, if given.

    A categorical input has `categories`, and takes their positions as its values. `gaps` says that some runs
    had no value for it, and `untried` lists the categories that no run had.
    """

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    marginal: Marginal | None = None
    gaps: bool = False
    untried: tuple[int, ...] = ()
