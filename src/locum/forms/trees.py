"""A sum of binary regression trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from locum.forms.base import Primitive
from locum.forms.expression import Expr, apply, filled, lookup
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector
from locum.numerics.jit import compiled

LEAF = -1
MOST_LEVELS = 64

_BATCH = 256  # rows that descend a tree together, so that the processor overlaps their memory reads


@compiled
def trees_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    trees: int,
    tested: IntVector,
    values: Vector,
    children: IntVector,
    nodes: Vector,
    rows: Vector,
) -> None:
    for row in range(x.shape[0]):
        y[row, 0] = 0.0
    for tree in range(trees):
        for start in range(0, x.shape[0], _BATCH):
            count = min(_BATCH, x.shape[0] - start)
            for i in range(count):
                nodes[i] = float(tree)
                rows[i] = float(start + i)
            while count > 0:  # one level in each pass, without branches; rows that reach a leaf drop out
                kept = 0
                for i in range(count):
                    node = max(int(nodes[i]), 0)  # `max` spares Numba its test for a negative index
                    row = max(int(rows[i]), 0)
                    splits = min(children[node] - node, 1)
                    side = 0 if x[row, max(tested[node], 0)] <= values[node] else 1
                    y[row, 0] += values[node] * float(1 - splits)
                    nodes[max(kept, 0)] = float(children[node] + side)
                    rows[max(kept, 0)] = float(row)
                    kept += splits
                count = kept


@register("trees")
@dataclass(frozen=True, eq=False, repr=False)
class Trees(Primitive):
    """The sum, over the trees, of the value of the leaf that a point reaches.

    Nodes are listed breadth first through the whole forest: the roots, then the two children of each split in
    turn, so no links are stored. A split sends a point to its first child if input `tested` is at most its
    entry of `values`; any other goes to the second, as NaN does. A node that tests `LEAF` adds its value.
    """

    inputs: int
    trees: int
    tested: IntVector
    values: Vector

    loop = trees_loop
    differentiable = False

    def check(self) -> None:
        count, splits = len(self.tested), np.flatnonzero(self.tested != LEAF)
        self.require(self.inputs > 0 and self.trees > 0, "it is empty")
        self.require(
            len(self.values) == count == self.trees + 2 * len(splits), "its number of nodes does not fit its splits"
        )
        self.require(self.tested.min() >= LEAF and self.tested.max() < self.inputs, "a split tests an unknown input")
        self.require(np.isfinite(self.values).all(), "a value is not finite")
        self.require((self._children[splits] > splits).all(), "a node is its own ancestor")
        self.require(self.levels <= MOST_LEVELS, f"it is over {MOST_LEVELS} levels deep")

    @property
    def n_in(self) -> int:
        return self.inputs

    @property
    def n_out(self) -> int:
        return 1

    @cached_property
    def _children(self) -> IntVector:
        """Each split's first child; a leaf leads to itself."""
        splits = self.tested != LEAF
        return np.where(splits, self.trees + 2 * (np.cumsum(splits) - 1), np.arange(len(splits)))

    @cached_property
    def levels(self) -> int:
        """The most splits between a root and a leaf."""
        passed = np.cumsum(self.tested != LEAF)
        levels, end = 0, self.trees
        while end < len(passed) and levels <= MOST_LEVELS:
            levels, end = levels + 1, self.trees + 2 * passed[end - 1]
        return levels

    @cached_property
    def cost(self) -> int:
        return 8 * self.trees * (self.levels + 1)

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        return self.trees, self.tested, self.values, self._children

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        return (_BATCH,), (_BATCH,)

    def express(self, x: Expr) -> Expr:
        tested, children = np.maximum(self.tested, 0.0), self._children.astype(float)
        nodes = filled(x, np.arange(self.trees))
        for _ in range(self.levels):
            child = lookup(children, nodes)
            first = x.pick(lookup(tested, nodes)) <= lookup(self.values, nodes)
            nodes = child + 1.0 - apply("maximum", first, child <= nodes)
        return lookup(self.values, nodes).row_sum()
