"""A simulator together with what is uncertain about its inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.data.queries import table_for
from locum.errors import LocumError, listing
from locum.inputs import Marginal, by_name, labelled_items
from locum.numerics.arrays import Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Call it like a model: on rows of points, on one point, or with the inputs as keywords. Names are matched."""

    name: str
    inputs: dict[str, Marginal]
    outputs: tuple[str, ...]
    function: Callable[[Matrix], np.ndarray]

    def __call__(self, x: Any = None, /, **named: float) -> Any:
        names = list(self.inputs)
        if (x is None) == (not named):
            raise LocumError(f"{self.name} takes rows of points, or the keywords {listing(names, 12)}.")
        if named:
            by_name(named, names, "The call")  # refuses a keyword that is no input
        given = named or x
        table, positions = table_for(given, "x", names, named=True)
        y = self.function(table.matrix(names, positions))
        if _is_one_point(given, len(names)):
            return y[0]
        if table.index is None:
            return y
        import pandas as pd

        if y.ndim == 1:
            return pd.Series(y, table.index, name=self.outputs[0])
        return pd.DataFrame(y, table.index, list(self.outputs))

    def __repr__(self) -> str:
        return f"<locum problem {self.name}: {listing(self.inputs, 12)} -> {listing(self.outputs)}>"


def _is_one_point(x: Any, inputs: int) -> bool:
    if (items := labelled_items(x)) is not None:
        return all(np.ndim(value) == 0 for _, value in items)
    return np.shape(x) == (inputs,) and not isinstance(np.asarray(x).flat[0], Mapping)
