"""A simulator together with what is uncertain about its inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.data.columns import Table, is_pandas
from locum.errors import LocumError, listing
from locum.inputs import Marginal
from locum.numerics.arrays import Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Call it like a model: on rows of points, on one point, or with the inputs as keywords."""

    name: str
    inputs: dict[str, Marginal]
    outputs: tuple[str, ...]
    function: Callable[[Matrix], np.ndarray]

    def __call__(self, x: Any = None, /, **named: float) -> Any:
        names = list(self.inputs)
        if (x is None) == (not named):
            raise LocumError(f"{self.name} takes rows of points, or the keywords {listing(names, 12)}.")
        table = Table.of(named or x, "x")
        single = bool(named) and all(np.ndim(value) == 0 for value in named.values())
        if table.flat and table.rows == len(names):
            table, single = Table.of(np.asarray(table.columns), "x"), True
        y = self.function(table.matrix(names, table.positions(names, by_name=True)))
        if single or not is_pandas(x, "DataFrame"):
            return y[0] if single else y
        import pandas as pd

        if y.ndim == 1:
            return pd.Series(y, x.index, name=self.outputs[0])
        return pd.DataFrame(y, x.index, list(self.outputs))

    def __repr__(self) -> str:
        return f"<locum problem {self.name}: {listing(self.inputs, 12)} -> {listing(self.outputs)}>"
