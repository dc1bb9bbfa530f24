"""The base classes of forms. docs/forms.md explains how to write one."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from locum.forms.expression import Expr
from locum.forms.record import Record
from locum.numerics.arrays import Cube, Matrix
from locum.numerics.jit import inlined
from locum.numerics.threads import in_threads, serial_blas

NO_TANGENTS = np.empty((0, 0, 0))

_BLOCK_NUMBERS = 2**17  # a block's widest table then stays in the second-level cache
_WORTH_THREADS = 4e6  # multiplications; about a millisecond


class Form(Record):
    """An immutable function from `n_in` numbers to `n_out`, whose fields are arrays, numbers and other forms.

    Call it on a matrix of points for its values. `jacobian` gives the derivatives too.
    """

    @property
    def n_in(self) -> int:
        raise NotImplementedError

    @property
    def n_out(self) -> int:
        raise NotImplementedError

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        """Forward-mode differentiation: the values (rows, n_out) and their tangents (rows, n_out, t).

        `x` is in C order, and `dx` holds its tangents (rows, n_in, t). With `NO_TANGENTS`, only values are computed.
        """
        raise NotImplementedError

    def express(self, x: Expr) -> Expr:
        """The values as an array expression, from which ONNX, NumPy, MATLAB and spreadsheets are printed."""
        raise NotImplementedError

    @property
    def children(self) -> tuple[Form, ...]:
        parts = [item for part in self.parts().values() for item in (part if type(part) is tuple else [part])]
        return tuple(part for part in parts if isinstance(part, Form))

    @cached_property
    def differentiable(self) -> bool:
        return all(child.differentiable for child in self.children)

    @cached_property
    def width(self) -> int:
        """The most numbers that one point needs at any stage. It decides how many points are taken at once."""
        return max(self.n_in, self.n_out, *(child.width for child in self.children))

    @cached_property
    def cost(self) -> int:
        """Roughly the multiplications for one point. It decides whether threads are worth starting."""
        arrays = sum(part.size for part in self.parts().values() if isinstance(part, np.ndarray))
        return arrays + sum(child.cost for child in self.children)

    def walk(self) -> Iterator[Form]:
        """This form and every form under it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def __call__(self, x: Matrix) -> Matrix:
        x = self._points(x)
        if len(x) <= 64:
            return self.push(x, NO_TANGENTS)[0]
        y = np.empty((len(x), self.n_out))

        def fill(rows: slice) -> None:
            y[rows] = self.push(x[rows], NO_TANGENTS)[0]

        self._in_blocks(fill, len(x), 1)
        return y

    def jacobian(self, x: Matrix) -> tuple[Matrix, Cube]:
        """Values (rows, n_out) and derivatives (rows, n_out, n_in)."""
        x = self._points(x)
        y, dy = np.empty((len(x), self.n_out)), np.empty((len(x), self.n_out, self.n_in))

        def fill(rows: slice) -> None:
            seeds = np.zeros((len(x[rows]), self.n_in**2))
            seeds[:, :: self.n_in + 1] = 1.0
            y[rows], dy[rows] = self.push(x[rows], seeds.reshape(-1, self.n_in, self.n_in))

        self._in_blocks(fill, len(x), self.n_in)
        return y, dy

    def _points(self, x: Matrix) -> Matrix:
        x = np.ascontiguousarray(x, np.float64)
        if x.ndim != 2 or x.shape[1] != self.n_in:
            self.require(False, f"it takes rows of {self.n_in} inputs, not an array of shape {x.shape}")
        return x if x.flags.writeable else x.copy()  # Numba would compile again for a read-only array

    def _in_blocks(self, fill: Callable[[slice], None], count: int, tangents: int) -> None:
        least = 256 if tangents == 1 else 16  # BLAS is slow on fewer rows
        size = min(max(_BLOCK_NUMBERS // (self.width * tangents), least), 8192)
        threaded = count * self.cost * tangents > _WORTH_THREADS
        if threaded:
            size = min(size, max(-(-count // 16), least))
        blocks = [slice(start, start + size) for start in range(0, count, size)]
        if threaded:
            with serial_blas():  # also on one core, so that results do not depend on the number of cores
                in_threads(fill, blocks)
        else:
            for block in blocks:
                fill(block)


class Primitive(Form):
    """A form with a loop of its own, which Numba compiles and the C export prints.

    The loop is called as `loop(x, dx, y, dy, *arguments, *scratch)`. It sets `y` and adds to `dy`, which
    starts at zero. Without tangents, `dx.shape[2]` is 0. docs/forms.md lists the Python that it may use.
    """

    loop: ClassVar[Callable[..., None]]

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        """The arrays and numbers that the loop reads: the fields, unless overridden."""
        return tuple(self.parts().values())

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        """The shapes of the loop's uninitialised working arrays of floats."""
        return ()

    @cached_property
    def route(self) -> Form | None:
        """The same function as a faster tree of other forms, if there is one. Prediction and C both use it."""
        return None

    @cached_property
    def width(self) -> int:
        return self.route.width if self.route else super().width

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        return self.route.push(x, dx) if self.route else self.run_loop(x, dx)

    @cached_property
    def _call(self) -> tuple[Callable[..., None], int, tuple[Any, ...]]:
        return type(self).loop, self.n_out, self.arguments  # looked up once, since optimisers call point by point

    def run_loop(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        """`push` by the compiled loop, even if there is a faster way."""
        loop, n_out, arguments = self._call
        rows = len(x)
        y = np.empty((rows, n_out))
        dy = dx if dx is NO_TANGENTS else np.zeros((rows, n_out, dx.shape[2]))
        loop(x, dx, y, dy, *arguments, *map(np.empty, self.scratch(rows)))
        return y, dy


class Derived(Form):
    """A form that stands for a tree of other forms. Only its own fields are saved; the tree is built on first use."""

    def lower(self) -> Form:
        """Build that tree."""
        raise NotImplementedError

    @cached_property
    def lowered(self) -> Form:
        return self.lower()

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        return self.lowered.push(x, dx)

    def express(self, x: Expr) -> Expr:
        return self.lowered.express(x)

    @cached_property
    def width(self) -> int:
        return self.lowered.width

    @cached_property
    def cost(self) -> int:
        return self.lowered.cost


@inlined
def chain_rule(dy: Cube, dx: Cube, row: int, output: int, source: int, slope: float) -> None:
    """Add to the tangents of `output` the part that comes from input `source`, by which its derivative is `slope`."""
    for t in range(dx.shape[2]):
        dy[row, output, t] += slope * dx[row, source, t]
