"""Maps that act on one number at a time: scaling, logs, one-hot codes, warps and activations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from locum.forms.base import Primitive, chain_rule
from locum.forms.expression import Expr, apply, concatenate
from locum.forms.record import within
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector
from locum.numerics.jit import compiled, exp

# The codes are stored in model files: add to them, never renumber.
IDENTITY = 0
LOG = 1  # log t for t above the knee, and its tangent line below, so that it is defined everywhere
EXP = 2  # exp t for t below the knee, and its tangent line above, so that it cannot overflow
SQRT = 3  # √max(t, 0)
SINE = 4
TANH = 5
SOFTPLUS = 6  # log(1 + exp t)
FLOOR = 7  # max(t, knee)
IS_ZERO = 8  # 1 if |t| ≤ 0.5, else 0; the indicator of a category
RECIPROCAL = 9
SQUARE = 10
FILL = 11  # t, or the knee where t is NaN


@compiled
def elementwise_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    sources: IntVector,
    functions: IntVector,
    shift: Vector,
    scale: Vector,
    knee: Vector,
    gain: Vector,
    offset: Vector,
) -> None:
    for o in range(sources.shape[0]):
        function = functions[o]
        if function == IDENTITY and dx.shape[2] == 0:  # by far the commonest, so it skips the branches
            for row in range(x.shape[0]):
                y[row, o] = (x[row, sources[o]] - shift[o]) * scale[o] * gain[o] + offset[o]
            continue
        for row in range(x.shape[0]):
            t = (x[row, sources[o]] - shift[o]) * scale[o]
            value = t
            slope = 1.0
            if function == LOG:
                clamped = knee[o] if t < knee[o] else t
                slope = 1.0 / clamped
                value = math.log(clamped) + (t - clamped) * slope
            elif function == EXP:
                clamped = knee[o] if t > knee[o] else t
                slope = exp(clamped)
                value = slope + (t - clamped) * slope
            elif function == SQRT:
                value = math.sqrt(0.0 if t < 0.0 else t)
                slope = 0.5 / value if t > 0.0 else 0.0
            elif function == SINE:
                value = math.sin(t)
                slope = math.cos(t)
            elif function == TANH:
                value = math.tanh(t)
                slope = 1.0 - value * value
            elif function == SOFTPLUS:
                small = exp(-abs(t))
                value = (0.0 if t < 0.0 else t) + math.log1p(small)
                slope = (small if t < 0.0 else 1.0) / (1.0 + small)
            elif function == FLOOR:
                value = knee[o] if t < knee[o] else t
                slope = 0.0 if t < knee[o] else 1.0
            elif function == IS_ZERO:
                value = 1.0 if t * t <= 0.25 else 0.0
                slope = 0.0
            elif function == RECIPROCAL:
                value = 1.0 / t
                slope = -value * value
            elif function == SQUARE:
                value = t * t
                slope = 2.0 * t
            elif function == FILL:
                value = knee[o] if math.isnan(t) else t
            y[row, o] = value * gain[o] + offset[o]
            chain_rule(dy, dx, row, o, sources[o], slope * scale[o] * gain[o])


def _log(t: Expr, knee: Vector) -> Expr:
    clamped = apply("maximum", t, knee)
    return apply("log", clamped) + (t - clamped) / clamped


def _exp(t: Expr, knee: Vector) -> Expr:
    clamped = apply("minimum", t, knee)
    return apply("exp", clamped) * (t - clamped + 1.0)


def _softplus(t: Expr, knee: Vector) -> Expr:
    return apply("maximum", t, 0.0) + apply("log", apply("exp", apply("minimum", t, -t)) + 1.0)


_EXPRESSIONS: dict[int, Callable[[Expr, Vector], Expr]] = {
    IDENTITY: lambda t, knee: t,
    LOG: _log,
    EXP: _exp,
    SQRT: lambda t, knee: apply("sqrt", apply("maximum", t, 0.0)),
    SINE: lambda t, knee: apply("sin", t),
    TANH: lambda t, knee: apply("tanh", t),
    SOFTPLUS: _softplus,
    FLOOR: lambda t, knee: apply("maximum", t, knee),
    IS_ZERO: lambda t, knee: t * t <= 0.25,
    RECIPROCAL: lambda t, knee: 1.0 / t,
    SQUARE: lambda t, knee: t * t,
    FILL: lambda t, knee: apply("where", apply("isnan", t), knee, t),
}


@register("elementwise")
@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Primitive):
    """`y[o] = gain[o] · f((x[sources[o]] − shift[o]) · scale[o]) + offset[o]`, with an f for each output.

    `functions` holds the code of each f. `knee` is a parameter of some of them, as listed with the codes.
    """

    inputs: int
    sources: IntVector
    functions: IntVector
    shift: Vector
    scale: Vector
    knee: Vector
    gain: Vector
    offset: Vector

    loop = elementwise_loop

    def check(self) -> None:
        self.require(self.n_out and {len(part) for part in self.arguments} == {self.n_out}, "lengths differ")
        self.require(within(self.sources, self.inputs), "a source is not an input")
        self.require(within(self.functions, len(_EXPRESSIONS)), "a function is unknown")

    @property
    def n_in(self) -> int:
        return self.inputs

    @property
    def n_out(self) -> int:
        return len(self.sources)

    @property
    def arguments(self) -> tuple[np.ndarray, ...]:
        return self.sources, self.functions, self.shift, self.scale, self.knee, self.gain, self.offset

    def then(self, linear: Elementwise) -> Elementwise:
        """This map followed by one whose functions are all the identity, as a single map."""
        kept = linear.sources
        factor = linear.scale * linear.gain
        arrays = {name: part[kept] for name, part in self.parts().items() if name != "inputs"}
        arrays["gain"] *= factor
        arrays["offset"] = (arrays["offset"] - linear.shift) * factor + linear.offset
        return replace(self, **arrays)

    def express(self, x: Expr) -> Expr:
        groups = [np.flatnonzero(self.functions == function) for function in np.unique(self.functions)]
        parts = []
        for group in groups:
            t = _times(_plus(x.columns(self.sources[group]), -self.shift[group]), self.scale[group])
            parts.append(_EXPRESSIONS[self.functions[group[0]]](t, self.knee[group]))
        values = concatenate(parts).columns(np.argsort(np.concatenate(groups)))
        return _plus(_times(values, self.gain), self.offset)


def _plus(x: Expr, row: Vector) -> Expr:
    return x + row if row.any() else x


def _times(x: Expr, row: Vector) -> Expr:
    return x * row if (row != 1).any() else x


def elementwise(
    inputs: int,
    function: ArrayLike = IDENTITY,
    *,
    sources: Sequence[int] | IntVector | None = None,
    shift: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    knee: ArrayLike = 0.0,
    gain: ArrayLike = 1.0,
    offset: ArrayLike = 0.0,
) -> Elementwise:
    """An `Elementwise` of all inputs, or of `sources`. A single number applies to every output."""
    chosen = np.arange(inputs) if sources is None else np.asarray(sources, int)
    parts = (np.full(len(chosen), part) for part in (function, shift, scale, knee, gain, offset))
    return Elementwise(inputs, chosen, *parts)


def constant(inputs: int, values: ArrayLike) -> Elementwise:
    """The same `values` at every point, even one that holds NaN."""
    row = np.atleast_1d(values)
    return elementwise(inputs, IS_ZERO, sources=[0] * len(row), gain=0.0, offset=row)
