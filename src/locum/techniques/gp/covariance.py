"""Covariance functions, each as a map of the inputs followed by a plain kernel, and their hyperparameters.

A hyperparameter of the map only moves the mapped points Z. So one routine differentiates the likelihood by them
all, given the `Sensitivity` of Z to each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from locum.forms import Affine, Form, Kernel, chain
from locum.forms.elementwise import EXP, IDENTITY, SINE, elementwise
from locum.forms.kernels import KERNELS
from locum.numerics.arrays import IntVector, Matrix, Vector

type Values = dict[str, Vector]

_WARP_REACH = 3.0  # half-widths from the data's middle, beyond which a warp goes on straight
_LEAST_WARP = 1e-4  # nearer zero, (exp(a·u) − 1)/a would lose its digits


class Block(NamedTuple):
    """Hyperparameters of one kind: their number and starting value, the mean and standard deviation of their normal
    prior, their bounds, and the longest Newton step that they may take."""

    size: int
    start: float
    mean: float
    spread: float
    low: float
    high: float
    step: float


class Sensitivity(NamedTuple):
    """`rates[i]` is the derivative of row `rows[i]` of Z by entry `entries[i]` of the block `name`."""

    name: str
    entries: IntVector
    rows: IntVector
    rates: Matrix


@dataclass(frozen=True)
class Covariance:
    """A family of covariance functions, whose hyperparameters are given separately as `Values`.

    Attributes:
        sources: The input behind each column. A category's indicators share one.
        numeric: Which columns are not indicators.
        profile: A name in `KERNELS`.
        layout: "radial" has a length scale for each column. "additive" and "product" give each input a kernel
            and a share of its own. "two_scale" adds a `rough` kernel with shorter scales. "periodic" maps each
            column onto a circle.
        warp: Whether each numeric column u first becomes `(exp(a·u) − 1)/a`.
        sines: The number of terms of a sine series that is added to that warp.
        rank: The number of learned directions that are appended as further columns. For a radial kernel, that is
            a Mahalanobis distance whose matrix is diagonal plus low rank.
        direction_scales: For each column, the size expected of the directions' entries.
    """

    sources: tuple[int, ...]
    numeric: tuple[bool, ...]
    profile: str = "matern52"
    layout: str = "radial"
    warp: bool = False
    sines: int = 0
    rank: int = 0
    direction_scales: tuple[float, ...] = ()
    rough: str = "matern32"

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The hyperparameters. Scales and periods are logarithms; "scales" are those of inverse length scales."""
        d, warped, groups = len(self.sources), len(self._warped_columns), len(self._bounds) - 1
        blocks = {
            "scales": Block(d, np.log(1.0 / np.sqrt(d)), -1.0, 4.0, -14.0, 9.0, 1.5),
            "warps": Block(warped * self.warp, 0.0, 0.0, 0.7, -5.0, 5.0, 0.6),
            "sines": Block(warped * self.sines, 0.0, 0.0, 0.3, -5.0, 5.0, 0.4),
            "directions": Block(d * self.rank, 0.0, 0.0, 1.5, -300.0, 300.0, 1.0),
            "periods": Block(d * (self.layout == "periodic"), 0.0, 0.0, 2.0, -6.0, 4.0, 0.1),
            "shares": Block(groups * (self.layout in ("additive", "product")), 0.0, 0.0, 4.0, -25.0, 25.0, 2.0),
            "rough_share": Block(self.layout == "two_scale", -6.0, -6.0, 5.0, -30.0, 3.0, 2.0),
            "rough_scales": Block(d * (self.layout == "two_scale"), 0.0, 0.0, 1.5, -9.0, 7.0, 1.0),
            "shape": Block(KERNELS[self.profile].learned, 0.5, 0.5, 2.0, -4.0, 8.0, 1.0),
        }
        return {name: block._replace(size=int(block.size)) for name, block in blocks.items() if block.size}

    @property
    def name(self) -> str:
        maps = ["sine-warped" if self.sines else "warped"] * self.warp + [f"rotated({self.rank})"] * bool(self.rank)
        return " ".join(maps + [self.layout] * (self.layout != "radial") + [self.profile])

    def directions(self, values: Values) -> Matrix:
        return values["directions"].reshape(self.rank, -1) * self.direction_scales

    def kernel(self, values: Values) -> Kernel:
        return self._fixed_kernel or self._kernel(values)

    @cached_property
    def _fixed_kernel(self) -> Kernel | None:
        """Most hyperparameters only move the points, and building a kernel costs as much as using a small one."""
        return None if {"shares", "rough_share", "shape"} & set(self.blocks) else self._kernel({})

    def _kernel(self, values: Values) -> Kernel:
        family, shape, _ = KERNELS[self.profile]
        groups = len(self._bounds) - 1
        families = np.full(groups, family)
        shapes = np.full(groups, np.exp(values["shape"][0]) if "shape" in values else shape)
        if self.layout == "two_scale":
            families[1], shapes[1], _ = KERNELS[self.rough]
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

    def mapped(self, values: Values, u: Matrix) -> tuple[Matrix, list[Sensitivity]]:
        """The mapped points Z (coordinates, points) of u (columns, points), and their derivatives."""
        w, sensitivities = self._warped(values, u)
        every = np.arange(d := len(u))
        scales = np.exp(values["scales"])[:, None]
        if self.layout == "periodic":
            frequency = 2 * np.pi * np.exp(-values["periods"])[:, None]
            sine, cosine = scales * np.sin(frequency * w), scales * np.cos(frequency * w)
            z, slopes = np.vstack([sine, cosine]), np.vstack([frequency * cosine, -frequency * sine])
            twice, rows = np.tile(every, 2), np.arange(2 * d)
            own = [Sensitivity("scales", twice, rows, z), Sensitivity("periods", twice, rows, -slopes * w[twice])]
            return z, own + _chained(sensitivities, [(every, slopes[:d]), (every + d, slopes[d:])])
        z = scales * w
        own, links = [Sensitivity("scales", every, every, z)], [(every, scales)]
        if self.layout == "two_scale":
            finer = np.exp(values["rough_scales"])[:, None]
            own.append(Sensitivity("rough_scales", every, every + d, finer * w))
            links.append((every + d, finer))
            z = np.vstack([z, finer * w])
        if self.rank:
            directions = self.directions(values)
            entries = np.arange(directions.size)
            own.append(
                Sensitivity(
                    "directions", entries, d + entries // d, (w * np.array(self.direction_scales)[:, None])[entries % d]
                )
            )
            links += [(np.full(d, d + k), directions[k][:, None]) for k in range(self.rank)]
            z = np.vstack([z, directions @ w])
        return z, own + _chained(sensitivities, links)

    def form(self, values: Values) -> Form:
        """The map from a sample's columns to Z."""
        d = len(self.sources)
        warp = self._warp_form(values)
        scales = np.exp(values["scales"])
        if self.layout == "periodic":
            frequency = 2 * np.pi * np.exp(-values["periods"])
            shift = np.concatenate([0 * frequency, -np.pi / 2 / frequency])
            twice = np.tile(np.arange(d), 2)
            return chain(
                warp, elementwise(d, SINE, sources=twice, shift=shift, scale=frequency[twice], gain=scales[twice])
            )
        if self.rank:
            matrix = np.vstack([np.diag(scales), self.directions(values)])
            return chain(warp, Affine(matrix, np.zeros(len(matrix))))
        if self.layout == "two_scale":
            scales = np.concatenate([scales, np.exp(values["rough_scales"])])
        return chain(warp, elementwise(d, sources=np.arange(len(scales)) % d, gain=scales))

    @cached_property
    def _warped_columns(self) -> IntVector:
        return np.flatnonzero(self.numeric)

    @cached_property
    def _bounds(self) -> IntVector:
        """Where each of the kernel's groups starts among the coordinates of Z."""
        d = len(self.sources)
        if self.layout in ("additive", "product"):
            return np.append(np.flatnonzero(np.diff(self.sources, prepend=-1)), d + np.arange(self.rank + 1))
        if self.layout == "two_scale":
            return np.array([0, d, 2 * d])
        return np.array([0, 2 * d if self.layout == "periodic" else d + self.rank])

    @cached_property
    def _frequencies(self) -> Vector:
        return np.pi / 2 * np.arange(2, self.sines + 2)  # the first half-wave would repeat the warp

    def _warped(self, values: Values, u: Matrix) -> tuple[Matrix, list[Sensitivity]]:
        warped, w, sensitivities = self._warped_columns, u, []
        if "warps" in self.blocks:
            a, t = _off_zero(values["warps"])[:, None], u[warped]
            grown = np.expm1(a * t)
            w = u.copy()
            w[warped] = grown / a
            sensitivities.append(
                Sensitivity("warps", np.arange(len(warped)), warped, (t * (grown + 1) - grown / a) / a)
            )
        if "sines" in self.blocks:
            frequencies = self._frequencies[:, None, None]
            shapes = np.sin(frequencies * (u[warped] + 1)) / frequencies
            w = w.copy()
            w[warped] += np.einsum("kj,kjn->jn", values["sines"].reshape(self.sines, -1), shapes)
            rows = np.tile(warped, self.sines)
            sensitivities.append(Sensitivity("sines", np.arange(len(rows)), rows, shapes.reshape(len(rows), -1)))
        return w, sensitivities

    def _warp_form(self, values: Values) -> Form:
        d, warped = len(self.sources), self._warped_columns
        function, a = np.full(d, IDENTITY), np.ones(d)
        if "warps" in self.blocks:
            function[warped], a[warped] = EXP, _off_zero(values["warps"])
        offset = (function == EXP) / -a
        if "sines" not in self.blocks:
            return elementwise(d, function, scale=a, knee=_WARP_REACH * abs(a), gain=1 / a, offset=offset)
        rows, frequencies = np.tile(warped, self.sines), np.repeat(self._frequencies, len(warped))
        pieces = elementwise(
            d,
            np.append(function, np.full(len(rows), SINE)),
            sources=np.append(np.arange(d), rows),
            shift=np.append(np.zeros(d), -np.ones(len(rows))),
            scale=np.append(a, frequencies),
            knee=_WARP_REACH * abs(np.append(a, frequencies)),
            gain=np.append(1 / a, values["sines"] / frequencies),
        )
        return chain(pieces, Affine(np.eye(d)[:, pieces.sources], offset))


def _off_zero(warps: Vector) -> Vector:
    return np.where(abs(warps) < _LEAST_WARP, _LEAST_WARP, warps)


def _chained(sensitivities: list[Sensitivity], links: list[tuple[IntVector, Matrix]]) -> list[Sensitivity]:
    """The chain rule from the warped columns to Z, where column j feeds row `rows[j]` with slope `slopes[j]`."""
    return [
        Sensitivity(each.name, each.entries, rows[each.rows], each.rates * slopes[each.rows])
        for each in sensitivities
        for rows, slopes in links
    ]
