"""Covariance functions as maps of the inputs followed by a plain kernel, with their hyperparameters.

Every hyperparameter of the map only moves the mapped points Z. So one routine differentiates them all: it
needs each one's `Direction`, a column of Z and how fast that column moves.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from locum.forms import Affine, Form, Kernel, chain
from locum.forms.elementwise import EXP, IDENTITY, SINE, elementwise
from locum.forms.kernels import GAUSSIAN, MATERN, RATIONAL
from locum.numerics.arrays import IntVector, Matrix, Vector

type Values = dict[str, Vector]

PROFILES = {
    "squared_exponential": (GAUSSIAN, 0.0),
    "matern12": (MATERN, 0.5),
    "matern32": (MATERN, 1.5),
    "matern52": (MATERN, 2.5),
    "matern72": (MATERN, 3.5),
    "matern92": (MATERN, 4.5),
    "rational_quadratic": (RATIONAL, 1.0),
}

_WARP_REACH = 3.0  # half-widths from the data's middle, beyond which a warp goes on straight
_LEAST_WARP = 1e-4  # nearer zero, (exp(a·u) − 1)/a would lose its digits


class Block(NamedTuple):
    """Hyperparameters of one kind: where they start, their normal prior, their bounds and longest step."""

    size: int
    start: float
    mean: float
    spread: float
    low: float
    high: float
    step: float


class Direction(NamedTuple):
    """Entries `entries` of block `name` move rows `rows` of Z at `rates` (one row of rates for each)."""

    name: str
    entries: IntVector
    rows: IntVector
    rates: Matrix


@dataclass(frozen=True)
class Covariance:
    """`sources` gives the input behind each column; a category's indicators share one, and are not `numeric`.

    With `warp`, each numeric column u first becomes `(exp(a·u) − 1)/a`, plus `bends` sine waves. Then:
    radial scales each column; additive and product give each input a kernel and a share of its own; two_scale
    adds a `rough` kernel on shorter scales; and periodic wraps each column round a circle. The first three
    can be rotated, by appending `rank` learned directions: a Mahalanobis distance of diagonal plus low rank.
    """

    sources: tuple[int, ...]
    numeric: tuple[bool, ...]
    profile: str = "matern52"
    layout: str = "radial"
    warp: bool = False
    bends: int = 0
    rank: int = 0
    reach: tuple[float, ...] = ()  # the size expected of a direction's entries, by column
    rough: str = "matern32"

    @cached_property
    def blocks(self) -> dict[str, Block]:
        d, curved, groups = len(self.sources), len(self._curved), len(self._bounds) - 1
        blocks = {
            "scales": Block(d, np.log(1.0 / np.sqrt(d)), -1.0, 4.0, -14.0, 9.0, 1.5),
            "warps": Block(curved * self.warp, 0.0, 0.0, 0.7, -5.0, 5.0, 0.6),
            "bends": Block(curved * self.bends, 0.0, 0.0, 0.3, -5.0, 5.0, 0.4),
            "directions": Block(d * self.rank, 0.0, 0.0, 1.5, -300.0, 300.0, 1.0),
            "periods": Block(d * (self.layout == "periodic"), 0.0, 0.0, 2.0, -6.0, 4.0, 0.1),
            "shares": Block(groups * (self.layout in ("additive", "product")), 0.0, 0.0, 4.0, -25.0, 25.0, 2.0),
            "rough_share": Block(self.layout == "two_scale", -6.0, -6.0, 5.0, -30.0, 3.0, 2.0),
            "rough_scales": Block(d * (self.layout == "two_scale"), 0.0, 0.0, 1.5, -9.0, 7.0, 1.0),
            "mixture": Block(self.profile == "rational_quadratic", 0.5, 0.5, 2.0, -4.0, 8.0, 1.0),
        }
        return {name: block._replace(size=int(block.size)) for name, block in blocks.items() if block.size}

    @property
    def name(self) -> str:
        maps = ["warped"] * self.warp + ["bent"] * bool(self.bends) + [f"rotated({self.rank})"] * bool(self.rank)
        return " ".join(maps + [self.layout] * (self.layout != "radial") + [self.profile])

    def directions(self, values: Values) -> Matrix:
        return values["directions"].reshape(self.rank, -1) * self.reach

    def kernel(self, values: Values) -> Kernel:
        return self._fixed_kernel or self._kernel(values)

    @cached_property
    def _fixed_kernel(self) -> Kernel | None:
        """Most hyperparameters only move the points, and building a kernel costs as much as using a small one."""
        return None if {"shares", "rough_share", "mixture"} & set(self.blocks) else self._kernel({})

    def _kernel(self, values: Values) -> Kernel:
        family, shape = PROFILES[self.profile]
        groups = len(self._bounds) - 1
        families = np.full(groups, family)
        shapes = np.full(groups, np.exp(values["mixture"][0]) if "mixture" in values else shape)
        if self.layout == "two_scale":
            families[1], shapes[1] = PROFILES[self.rough]
        return Kernel(self._bounds, families, shapes, self.shares(values)[0], self.layout != "product")

    def shares(self, values: Values) -> tuple[Vector, Matrix]:
        """Each group's share, and the derivatives (groups, entries) by the block that sets them."""
        if self.layout == "product":
            shares = 1 / (1 + np.exp(-values["shares"]))
            return shares, np.diag(shares * (1 - shares))
        if self.layout == "additive":
            shares = np.exp(values["shares"]) / np.exp(values["shares"]).sum()
            return shares, np.diag(shares) - np.outer(shares, shares)
        if self.layout == "two_scale":
            rough = np.exp(values["rough_share"][0])
            return np.array([1.0, rough]), np.array([[0.0], [rough]])
        return np.ones(1), np.zeros((1, 0))

    def mapped(self, values: Values, u: Matrix) -> tuple[Matrix, list[Direction]]:
        """Z, with a row for each of its columns, from u (columns, points); and how Z moves."""
        w, moves = self._warped(values, u)
        every = np.arange(d := len(u))
        scales = np.exp(values["scales"])[:, None]
        if self.layout == "periodic":
            turn = 2 * np.pi * np.exp(-values["periods"])[:, None]
            sine, cosine = scales * np.sin(turn * w), scales * np.cos(turn * w)
            z, pull = np.vstack([sine, cosine]), np.vstack([turn * cosine, -turn * sine])
            twice, rows = np.tile(every, 2), np.arange(2 * d)
            own = [Direction("scales", twice, rows, z), Direction("periods", twice, rows, -pull * w[twice])]
            return z, own + _carried(moves, [(every, pull[:d]), (every + d, pull[d:])])
        z = scales * w
        own, links = [Direction("scales", every, every, z)], [(every, scales)]
        if self.layout == "two_scale":
            finer = np.exp(values["rough_scales"])[:, None]
            own.append(Direction("rough_scales", every, every + d, finer * w))
            links.append((every + d, finer))
            z = np.vstack([z, finer * w])
        if self.rank:
            turned = self.directions(values)
            entries = np.arange(turned.size)
            own.append(
                Direction("directions", entries, d + entries // d, (w * np.array(self.reach)[:, None])[entries % d])
            )
            links += [(np.full(d, d + k), turned[k][:, None]) for k in range(self.rank)]
            z = np.vstack([z, turned @ w])
        return z, own + _carried(moves, links)

    def form(self, values: Values) -> Form:
        """The map from a sample's columns to Z."""
        d = len(self.sources)
        warp = self._warp_form(values)
        scales = np.exp(values["scales"])
        if self.layout == "periodic":
            turn = 2 * np.pi * np.exp(-values["periods"])
            shift = np.concatenate([0 * turn, -np.pi / 2 / turn])
            twice = np.tile(np.arange(d), 2)
            return chain(warp, elementwise(d, SINE, sources=twice, shift=shift, scale=turn[twice], gain=scales[twice]))
        if self.rank:
            matrix = np.vstack([np.diag(scales), self.directions(values)])
            return chain(warp, Affine(matrix, np.zeros(len(matrix))))
        if self.layout == "two_scale":
            scales = np.concatenate([scales, np.exp(values["rough_scales"])])
        return chain(warp, elementwise(d, sources=np.arange(len(scales)) % d, gain=scales))

    @cached_property
    def _curved(self) -> IntVector:
        return np.flatnonzero(self.numeric)

    @cached_property
    def _bounds(self) -> IntVector:
        d = len(self.sources)
        if self.layout in ("additive", "product"):
            return np.append(np.flatnonzero(np.diff(self.sources, prepend=-1)), d + np.arange(self.rank + 1))
        if self.layout == "two_scale":
            return np.array([0, d, 2 * d])
        return np.array([0, 2 * d if self.layout == "periodic" else d + self.rank])

    @cached_property
    def _waves(self) -> Vector:
        return np.pi / 2 * np.arange(2, self.bends + 2)  # the first half-wave would repeat the warp

    def _warped(self, values: Values, u: Matrix) -> tuple[Matrix, list[Direction]]:
        curved, w, moves = self._curved, u, []
        if "warps" in self.blocks:
            a, t = _off_zero(values["warps"])[:, None], u[curved]
            grown = np.expm1(a * t)
            w = u.copy()
            w[curved] = grown / a
            moves.append(Direction("warps", np.arange(len(curved)), curved, (t * (grown + 1) - grown / a) / a))
        if "bends" in self.blocks:
            waves = self._waves[:, None, None]
            shapes = np.sin(waves * (u[curved] + 1)) / waves
            w = w.copy()
            w[curved] += np.einsum("kj,kjn->jn", values["bends"].reshape(self.bends, -1), shapes)
            rows = np.tile(curved, self.bends)
            moves.append(Direction("bends", np.arange(len(rows)), rows, shapes.reshape(len(rows), -1)))
        return w, moves

    def _warp_form(self, values: Values) -> Form:
        d, curved = len(self.sources), self._curved
        function, a = np.full(d, IDENTITY), np.ones(d)
        if "warps" in self.blocks:
            function[curved], a[curved] = EXP, _off_zero(values["warps"])
        offset = (function == EXP) / -a
        if "bends" not in self.blocks:
            return elementwise(d, function, scale=a, knee=_WARP_REACH * abs(a), gain=1 / a, offset=offset)
        rows, waves = np.tile(curved, self.bends), np.repeat(self._waves, len(curved))
        pieces = elementwise(
            d,
            np.append(function, np.full(len(rows), SINE)),
            sources=np.append(np.arange(d), rows),
            shift=np.append(np.zeros(d), -np.ones(len(rows))),
            scale=np.append(a, waves),
            knee=_WARP_REACH * abs(np.append(a, waves)),
            gain=np.append(1 / a, values["bends"] / waves),
        )
        return chain(pieces, Affine(np.eye(d)[:, pieces.sources], offset))


def _off_zero(warps: Vector) -> Vector:
    return np.where(abs(warps) < _LEAST_WARP, _LEAST_WARP, warps)


def _carried(moves: list[Direction], links: list[tuple[IntVector, Matrix]]) -> list[Direction]:
    """Moves of the warped columns as moves of Z, where column j feeds row `rows[j]` at `slopes[j]`."""
    return [
        Direction(move.name, move.entries, rows[move.rows], move.rates * slopes[move.rows])
        for move in moves
        for rows, slopes in links
    ]
