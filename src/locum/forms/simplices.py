"""Barycentric interpolation on a triangulation."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from locum.forms.base import Primitive, chain_rule
from locum.forms.expression import Expr, apply, lookup
from locum.forms.record import within
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntMatrix, IntVector, Matrix, Vector
from locum.numerics.jit import compiled, inlined

_TOLERANCE = 1e-11  # how far below zero a barycentric coordinate may be by rounding


@inlined
def barycentric(point: Vector, maps: Cube, simplex: int, shares: Vector) -> int:
    """Write the point's barycentric coordinates in a simplex to `shares`, and return the position of the least."""
    d = point.shape[0]
    least = 0
    for v in range(d + 1):
        share = maps[simplex, v, d]
        for j in range(d):
            share += maps[simplex, v, j] * point[j]
        shares[v] = share
        least = v if share < shares[least] else least
    return least


@compiled
def simplices_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    vertices: IntMatrix,
    values: Matrix,
    facets: Matrix,
    plane: Matrix,
    maps: Cube,
    neighbours: IntMatrix,
    starts: IntVector,
    buckets: int,
    box: Matrix,
    point: Vector,
    shares: Vector,
    slopes: Vector,
) -> None:
    d = x.shape[1]
    for row in range(x.shape[0]):
        bucket = 0
        size = 0.0
        for j in range(d):
            point[j] = x[row, j]
            size += abs(point[j])
            place = (point[j] - box[0, j]) * box[1, j]
            bucket = bucket * buckets + (int(min(place, buckets - 1.0)) if place > 0.0 else 0)
        if not size < math.inf:
            for o in range(values.shape[1]):
                y[row, o] = math.nan
            continue
        # Walk from simplex to simplex towards the point. If it lies outside the hull, project it onto the hull.
        simplex = starts[bucket]
        facet = -1
        gauge = 1.0
        projected = 0
        found = 0
        for _ in range(vertices.shape[0] + 2):
            least = barycentric(point, maps, simplex, shares)
            if shares[least] >= -_TOLERANCE:
                found = 1
                break
            if projected and neighbours[simplex, least] < 0:
                for v in range(d + 1):  # in a thin simplex on the hull, the outer coordinate is rounding error
                    better = neighbours[simplex, least] < 0 or shares[v] < shares[least]
                    if neighbours[simplex, v] >= 0 and shares[v] < -_TOLERANCE and better:
                        least = v
            if neighbours[simplex, least] >= 0:
                simplex = neighbours[simplex, least]
                continue
            if projected:
                found = 1 if shares[least] >= -1e3 * _TOLERANCE else 0
                break
            projected = 1
            for f in range(facets.shape[0]):
                reach = 0.0
                for j in range(d):
                    reach += facets[f, j] * point[j]
                if reach > gauge:
                    gauge = reach
                    facet = f
            for j in range(d):
                point[j] /= gauge
        if not found:  # the walk can cycle, so try every simplex
            best = -math.inf
            for other in range(vertices.shape[0]):
                least = barycentric(point, maps, other, shares)
                if shares[least] > best:
                    best = shares[least]
                    simplex = other
            least = barycentric(point, maps, simplex, shares)
        for o in range(values.shape[1]):
            total = 0.0
            for j in range(d):
                total += plane[j, o] * x[row, j]
            for v in range(d + 1):
                total += shares[v] * values[vertices[simplex, v], o]
            y[row, o] = total
            if dx.shape[2] == 0:
                continue
            outward = 0.0
            for j in range(d):
                slopes[j] = 0.0
                for v in range(d + 1):
                    slopes[j] += maps[simplex, v, j] * values[vertices[simplex, v], o]
                outward += slopes[j] * point[j]
            for j in range(d):
                lost = outward * facets[facet, j] if facet >= 0 else 0.0
                chain_rule(dy, dx, row, o, j, (slopes[j] - lost) / gauge + plane[j, o])


@register("simplices")
@dataclass(frozen=True, eq=False, repr=False)
class Simplices(Primitive):
    """A function that is linear in each simplex, and has the `values` (points, outputs) at the `points`.

    Each row of `vertices` lists the points of one simplex. The simplices fill the convex hull `facets @ x ≤ 1`.
    A point outside takes the value where its line to the origin meets the hull, which keeps the function
    continuous. `x @ plane` is added everywhere.
    """

    points: Matrix
    vertices: IntMatrix
    values: Matrix
    facets: Matrix
    plane: Matrix

    loop = simplices_loop

    def check(self) -> None:
        self.require(all(part.size for part in self.parts().values()), "it is empty")
        self.require(len(self.values) == len(self.points), "it needs a value for each point")
        self.require(self.vertices.shape[1] - 1 == self.facets.shape[1] == self.n_in, "its shapes disagree")
        self.require(self.plane.shape == (self.n_in, self.n_out), "its plane does not fit")
        self.require(within(self.vertices, len(self.points)), "a vertex is not a point")
        self.require(np.isfinite(self.points).all() and np.isfinite(self.facets).all(), "it is not finite")
        self.require((abs(np.linalg.det(self._corners)) > 0).all(), "a simplex has no volume")

    @property
    def n_in(self) -> int:
        return self.points.shape[1]

    @property
    def n_out(self) -> int:
        return self.values.shape[1]

    @cached_property
    def cost(self) -> int:
        return (self.n_in + 1) * (10 * self.n_in + self.n_out)

    @property
    def _corners(self) -> Cube:
        return np.column_stack([self.points, np.ones(len(self.points))])[self.vertices].transpose(0, 2, 1)

    @cached_property
    def _maps(self) -> Cube:
        """For each simplex, the matrix from (x, 1) to barycentric coordinates."""
        return np.ascontiguousarray(np.linalg.inv(self._corners))

    def _neighbours(self) -> IntMatrix:
        """The simplex across from each vertex, or −1. Faces are matched by a random sum over their points."""
        tags = np.random.default_rng(0).integers(2**64, size=len(self.points), dtype=np.uint64)[self.vertices]
        faces = (tags.sum(axis=1, keepdims=True) - tags).ravel()
        order = np.argsort(faces)
        shared = np.flatnonzero(faces[order[1:]] == faces[order[:-1]])
        one, other = order[shared], order[shared + 1]
        neighbours = np.full(len(faces), -1)
        neighbours[one], neighbours[other] = other // (self.n_in + 1), one // (self.n_in + 1)
        return neighbours.reshape(self.vertices.shape)

    def _buckets(self) -> tuple[IntVector, int, Matrix]:
        """A regular lattice of buckets: a simplex to start from in each, their number along a side, and the
        offset and scale that map a point to its bucket."""
        count = max(int((len(self.vertices) / 2) ** (1 / self.n_in)), 1)
        box = np.array([self.points.min(axis=0), count / np.ptp(self.points, axis=0)])
        places = ((self.points[self.vertices].mean(axis=1) - box[0]) * box[1]).astype(int)
        held, simplices = np.unique(
            np.ravel_multi_index(tuple(places.T), (count,) * self.n_in, mode="clip"), return_index=True
        )
        nearest = np.searchsorted((held[1:] + held[:-1]) / 2, np.arange(count**self.n_in))
        return simplices[nearest], count, box

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        return (self.vertices, self.values, self.facets, self.plane, self._maps, self._neighbours(), *self._buckets())

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        return (self.n_in,), (self.n_in + 1,), (self.n_in,)

    def express(self, x: Expr) -> Expr:
        reach = x @ self.facets.T
        point = x / apply("maximum", reach.pick(reach.row_argmax()), 1.0)
        shares = [point @ each[:, :-1].T + each[:, -1] for each in self._maps.transpose(1, 0, 2)]
        simplex = reduce(lambda a, b: apply("minimum", a, b), shares).row_argmax()
        terms = []
        for share, corners in zip(shares, self.vertices.T, strict=True):
            entries = lookup(corners * self.n_out, simplex) + np.arange(self.n_out)
            terms.append(share.pick(simplex) * lookup(self.values, entries))
        return sum(terms, x @ self.plane)
