"""Runs that vary one input at a time about a baseline, and so cannot show how the inputs act together."""

from dataclasses import dataclass

import numpy as np

from locum.data.repeats import same_rows
from locum.data.runs import Runs, subsample
from locum.forms import Affine, Form, Record, chain, register, summed
from locum.forms.elementwise import IDENTITY, IS_ZERO, SQUARE, elementwise
from locum.numerics.arrays import IntVector, Matrix, Vector, varies

_ROWS = 1000
_ROUNDING = 1e-6  # of an input's range


@register("baseline")
@dataclass(frozen=True, eq=False)
class Baseline(Record):
    """Every run differs from the `point` in the inputs of one block at most. A block is usually a single input.

    Attributes:
        blocks: Each input's block, numbered from 0; or −1 for an input that never varies.
        reach: How far each input was moved from the point; 0 for a category.
    """

    point: Vector
    blocks: IntVector
    reach: Vector

    def check(self) -> None:
        self.require(len(self.point) == len(self.blocks) == len(self.reach), "its sizes differ")

    @property
    def count(self) -> int:
        return int(self.blocks.max()) + 1

    def projection(self, block: int) -> Form:
        """The map that puts every input back at the baseline but those of one block."""
        moves = self.blocks == block
        return elementwise(len(moves), gain=moves, offset=np.where(moves, 0.0, self.point))

    def departure(self) -> Form:
        """How far a point is from all that the runs tried: the sum, over pairs of blocks, of the product of their
        squared distances from the baseline. It is 0 at every run, and 1 where two inputs are at their ends."""
        inputs, category = len(self.point), self.reach == 0
        steps = elementwise(
            inputs,
            np.where(category, IS_ZERO, IDENTITY),
            shift=self.point,
            gain=np.where(category, -1.0, 1 / np.where(category, 1.0, self.reach)),
            offset=category,
        )
        by_block = Affine(self.blocks == np.arange(self.count)[:, None], np.zeros(self.count))
        total, square = Affine(np.ones((1, self.count)), np.zeros(1)), elementwise(1, SQUARE)
        pairs = summed([chain(total, square), chain(elementwise(self.count, SQUARE), total)], [0.5, -0.5])
        return chain(steps, elementwise(inputs, SQUARE), by_block, pairs)


def find_baseline(runs: Runs) -> Baseline | None:
    """The baseline, if the inputs fall into blocks of which no run moves two."""
    if len(runs.inputs) < 2 or any(each.gaps for each in runs.inputs):
        return None
    few = runs.x[subsample(len(runs), _ROWS)]
    point = few[0].copy()
    for j in np.flatnonzero(varies(few)):
        if (commonest := _commonest(few[:, j])) is None:
            return None
        point[j] = commonest
    if _blocks(few, point).max() < 1 or (blocks := _blocks(runs.x, point)).max() < 1:  # a few rows dismiss most tables
        return None
    numeric = (blocks >= 0) & [not each.categories for each in runs.inputs]
    return Baseline(point, blocks, np.where(numeric, abs(runs.x - point).max(axis=0), 0.0))


def _blocks(x: Matrix, point: Vector) -> IntVector:
    """Inputs share a block if some run moves both from the point, or a chain of such runs links them."""
    from scipy.sparse.csgraph import connected_components

    moving, blocks = varies(x), np.full(len(point), -1)
    distances = abs(x - point)[:, moving]
    moved = (distances > _ROUNDING * distances.max(axis=0)).astype(np.float32)
    blocks[moving] = connected_components(moved.T @ moved, directed=False)[1]
    return blocks


def _commonest(column: Vector) -> float | None:
    """The value that stands most often, if any stands twice."""
    labels = same_rows(column[:, None], _ROUNDING)
    counts = np.bincount(labels)
    return float(column[np.argmax(labels == counts.argmax())]) if counts.max() > 1 else None
