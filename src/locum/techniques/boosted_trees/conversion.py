"""From LightGBM's trees to locum's."""

import re

import numpy as np

from locum.forms.trees import LEAF, Trees
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.jit import compiled

_GOLDEN = 0.6180339887498949


def read_trees(text: str, inputs: int) -> Trees:
    """The form of a model in LightGBM's text format, grown without missing values or categories."""

    def field(name: str) -> Vector:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), float)

    leaves = field("num_leaves").astype(int)
    splits = leaves - 1
    first_split = np.cumsum(splits) - splits
    first_leaf = splits.sum() + np.cumsum(leaves) - leaves
    tree = np.repeat(np.arange(len(leaves)), splits)[:, None]
    links = np.column_stack([field("left_child"), field("right_child")]).astype(int)
    links = np.where(links >= 0, first_split[tree] + links, first_leaf[tree] + ~links)
    levels = [np.where(splits > 0, first_split, first_leaf)]
    while len(levels[-1]):
        levels.append(links[levels[-1][levels[-1] < len(links)]].ravel())
    order = np.concatenate(levels)
    tested = np.concatenate([field("split_feature").astype(int), np.full(leaves.sum(), LEAF)])
    values = np.concatenate([field("threshold"), field("leaf_value")])
    return Trees(inputs, len(leaves), tested[order], values[order])


@compiled
def _narrow_gaps(x: Matrix, trees: int, tested: IntVector, values: Vector, children: IntVector, gaps: Matrix) -> None:
    """For each split, the nearest value on either side among the runs that reach it; and its tree."""
    for tree in range(trees):
        for row in range(x.shape[0]):
            node = tree
            while children[node] > node:
                value = x[row, tested[node]]
                side = 0 if value <= values[node] else 1
                gaps[node, side] = min(gaps[node, side], abs(value - values[node]))
                gaps[node, 2] = tree
                node = children[node] + side


def spread_splits(form: Trees, x: Matrix) -> Trees:
    """The same fit to the runs `x`, with each split moved within the gap between the runs that it parts.

    The data cannot say where in a gap the response changes. Successive trees fill it evenly, so their sum
    crosses it as a ramp: for a step at an unknown place, that has two thirds of the midpoint's squared error.
    """
    gaps = np.full((len(form.values), 3), np.inf)
    trees, tested, thresholds, children = form.arguments
    _narrow_gaps(x, trees, tested, thresholds, children, gaps)
    moved = np.flatnonzero(np.isfinite(gaps).all(axis=1))
    below, above, tree = gaps[moved].T
    share = 0.01 + 0.98 * ((0.45 + _GOLDEN * tree) % 1)
    values = thresholds.copy()
    values[moved] += share * (below + above) - below
    return Trees(form.inputs, form.trees, form.tested, values)
