"""Forms that combine others: composition, concatenation, sums and products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from locum.forms.affine import Affine
from locum.forms.base import NO_TANGENTS, Derived, Form, Primitive, chain_rule
from locum.forms.elementwise import Elementwise, elementwise
from locum.forms.expression import Expr, concatenate
from locum.forms.registry import register
from locum.numerics.arrays import Cube, Matrix, Vector
from locum.numerics.jit import compiled


@register("chain")
@dataclass(frozen=True, eq=False, repr=False)
class Chain(Form):
    """The composition of forms: each link takes the outputs of the one before."""

    links: tuple[Form, ...]

    def check(self) -> None:
        self.require(self.links, "it is empty")
        self.require(
            all(a.n_out == b.n_in for a, b in pairwise(self.links)),
            "a link does not take the outputs of the one before",
        )

    @cached_property
    def n_in(self) -> int:
        return self.links[0].n_in

    @cached_property
    def n_out(self) -> int:
        return self.links[-1].n_out

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        for link in self.links:
            x, dx = link.push(x, dx)
        return x, dx

    def express(self, x: Expr) -> Expr:
        for link in self.links:
            x = link.express(x)
        return x


@register("stack")
@dataclass(frozen=True, eq=False, repr=False)
class Stack(Form):
    """The outputs of several forms of the same inputs, side by side."""

    members: tuple[Form, ...]

    def check(self) -> None:
        self.require(len({member.n_in for member in self.members}) == 1, "its members' inputs differ")

    @cached_property
    def n_in(self) -> int:
        return self.members[0].n_in

    @cached_property
    def n_out(self) -> int:
        return sum(member.n_out for member in self.members)

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        values, tangents = zip(*[member.push(x, dx) for member in self.members], strict=True)
        return np.concatenate(values, 1), dx if dx is NO_TANGENTS else np.concatenate(tangents, 1)

    def express(self, x: Expr) -> Expr:
        return concatenate([member.express(x) for member in self.members])


@register("sum")
@dataclass(frozen=True, eq=False, repr=False)
class Sum(Derived):
    """The weighted sum of forms of the same inputs and outputs."""

    members: tuple[Form, ...]
    weights: Vector

    def check(self) -> None:
        self.require(len({(m.n_in, m.n_out) for m in self.members}) == 1, "its members' sizes differ")
        self.require(len(self.weights) == len(self.members), "it needs a weight for each member")

    @cached_property
    def n_in(self) -> int:
        return self.members[0].n_in

    @cached_property
    def n_out(self) -> int:
        return self.members[0].n_out

    @cached_property
    def width(self) -> int:
        return max(member.width for member in self.members)

    @cached_property
    def cost(self) -> int:
        return sum(member.cost for member in self.members)

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        y, dy = 0.0, dx if dx is NO_TANGENTS else 0.0
        for weight, member in zip(self.weights.tolist(), self.members, strict=True):
            values, tangents = member.push(x, dx)
            y = y + weight * values
            if dx is not NO_TANGENTS:
                dy = dy + weight * tangents
        return y, dy  # type: ignore[return-value]

    def lower(self) -> Form:
        adder = Affine(np.kron(self.weights, np.eye(self.n_out)), np.zeros(self.n_out))
        return Chain((Stack(self.members), adder))


@compiled
def multiply_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, pairs: int) -> None:
    for row in range(x.shape[0]):
        for o in range(pairs):
            y[row, o] = x[row, o] * x[row, pairs + o]
            chain_rule(dy, dx, row, o, o, x[row, pairs + o])
            chain_rule(dy, dx, row, o, pairs + o, x[row, o])


@register("multiply")
@dataclass(frozen=True, eq=False, repr=False)
class Multiply(Primitive):
    """The first half of the inputs times the second."""

    pairs: int

    loop = multiply_loop

    def check(self) -> None:
        self.require(self.pairs > 0, "it is empty")

    @property
    def n_in(self) -> int:
        return 2 * self.pairs

    @property
    def n_out(self) -> int:
        return self.pairs

    def express(self, x: Expr) -> Expr:
        return x.columns(range(self.pairs)) * x.columns(range(self.pairs, self.n_in))


def chain(*forms: Form) -> Form:
    """A `Chain` of the forms. A mere rescaling is merged into an `Elementwise` that comes before it."""
    links: list[Form] = []
    for form in forms:
        for link in form.links if isinstance(form, Chain) else [form]:
            linear = isinstance(link, Elementwise) and not link.functions.any()
            if linear and links and isinstance(links[-1], Elementwise) and links[-1].n_out == link.n_in:
                links[-1] = links[-1].then(link)  # type: ignore[arg-type]
            else:
                links.append(link)
    return links[0] if len(links) == 1 else Chain(tuple(links))


def stack(forms: Sequence[Form]) -> Form:
    """A `Stack` of the forms, or the only one."""
    return forms[0] if len(forms) == 1 else Stack(tuple(forms))


def scaled(form: Form, gain: Vector | float, offset: Vector | float = 0.0) -> Form:
    """`gain · form + offset`."""
    return chain(form, elementwise(form.n_out, gain=gain, offset=offset))


def summed(forms: Sequence[Form], weights: Sequence[float] | Vector | None = None) -> Form:
    """The weighted sum of the forms. The weights are 1 by default."""
    shares = np.ones(len(forms)) if weights is None else np.asarray(weights, float)
    if len(forms) > 1:
        return Sum(tuple(forms), shares)
    return forms[0] if shares[0] == 1 else scaled(forms[0], shares[0])


def multiplied(a: Form, b: Form) -> Form:
    """`a · b`, output by output. If `b` has one output, it multiplies every output of `a`."""
    if b.n_out != a.n_out:
        b = chain(b, elementwise(1, sources=[0] * a.n_out))
    return Chain((Stack((a, b)), Multiply(a.n_out)))


def selected(form: Form, outputs: Sequence[int]) -> Form:
    """Some outputs of a form. Members of a stack that they do not need are left out."""
    if list(outputs) == list(range(form.n_out)):
        return form
    if isinstance(form, Stack) and len(form.members) == form.n_out:
        return stack([form.members[o] for o in outputs])
    return chain(form, elementwise(form.n_out, sources=outputs))
