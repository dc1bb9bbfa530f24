"""Recognising a polynomial in a tree of forms, for exact statistics and for printed formulas."""

from dataclasses import dataclass, replace

import numpy as np

from locum.forms.affine import Affine
from locum.forms.base import Form
from locum.forms.elementwise import EXP, IDENTITY, Elementwise, elementwise
from locum.forms.joins import Chain, Stack, chain
from locum.forms.products import Products
from locum.forms.train import Train
from locum.numerics.arrays import IntVector, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Polynomial:
    """One output as `p = offset + weights @ core(columns(x))`, or as `factor · exp(p)` if there is a `factor`.

    Each of the `columns` depends on one input, its entry in `sources`.
    """

    columns: Form
    sources: IntVector
    core: Products | Train
    weights: Vector
    offset: float
    factor: float | None = None

    @staticmethod
    def of(form: Form, output: int) -> Polynomial | None:
        """That output of the form as a polynomial, or None if it is not one."""
        while isinstance(form, Stack):
            ends = np.cumsum([member.n_out for member in form.members])
            which = int(np.searchsorted(ends, output, "right"))
            form = form.members[which]
            output -= int(ends[which]) - form.n_out
        links = list(form.links) if isinstance(form, Chain) else [form]
        place = next((k for k, link in enumerate(links) if isinstance(link, Products | Train)), None)
        if place is None or not isinstance(core := links[place], Products | Train):
            return None
        columns = chain(*links[:place]) if place else elementwise(form.n_in)
        dependence = _dependence(columns)
        output_map = _output_map(links[place + 1 :], output, form.n_out)
        if dependence is None or output_map is None or (dependence.sum(axis=1) != 1).any():
            return None
        return Polynomial(columns, dependence.argmax(axis=1), core, *output_map)

    def column_values(self, source: int, values: Vector) -> Matrix:
        """The columns that depend on input `source`, at these values of it."""
        own = np.flatnonzero(self.sources == source)
        if isinstance(self.columns, Elementwise):
            alone = self.columns.then(elementwise(self.columns.n_out, sources=own))
            return replace(alone, inputs=1, sources=0 * own)(values[:, None])
        return self.columns(np.repeat(values[:, None], self.columns.n_in, axis=1))[:, own]

    def terms(self) -> tuple[np.ndarray, Vector]:
        """The multi-indices and coefficients of a `Products` core, the offset included."""
        assert isinstance(self.core, Products)
        own = self.weights if self.core.coefficients is None else self.core.coefficients @ self.weights
        indices = self.core.indices
        return np.vstack([np.zeros_like(indices[:1]), indices]), np.append(self.offset, own)


def _dependence(form: Form) -> np.ndarray | None:
    """Which inputs each output may depend on, as (outputs, inputs). None if the form's structure does not tell."""
    if isinstance(form, Elementwise):
        return form.sources[:, None] == np.arange(form.n_in)
    if isinstance(form, Affine):
        return form.matrix != 0
    if not isinstance(form, Chain | Stack):
        return None
    parts = [part for child in form.children if (part := _dependence(child)) is not None]
    if len(parts) < len(form.children):
        return None
    if isinstance(form, Stack):
        return np.vstack(parts)
    result = parts[0]
    for part in parts[1:]:
        result = part @ result
    return result


def _output_map(links: list[Form], output: int, outputs: int) -> tuple[Vector, float, float | None] | None:
    """The links after the core as the weights, offset and factor of a `Polynomial`; None if they are not linear."""
    weights, offset, factor = (np.arange(outputs) == output) * 1.0, 0.0, None
    for link in reversed(links):
        if isinstance(link, Affine):
            weights, offset = weights @ link.matrix, offset + weights @ link.offset
            continue
        if not isinstance(link, Elementwise):
            return None
        used = np.flatnonzero(weights)
        offset += weights @ link.offset
        weights = weights * link.gain
        if len(used) == 1 and link.functions[used[0]] == EXP and factor is None and offset == 0:
            factor, weights = float(weights[used[0]]), (weights != 0) * 1.0
        elif (link.functions[used] != IDENTITY).any():
            return None
        offset -= weights @ (link.shift * link.scale)
        weights = np.bincount(link.sources, weights * link.scale, link.n_in)
    return weights, float(offset), factor
