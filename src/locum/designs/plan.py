"""`design`: choose a method, and keep its points clear of those already run."""

from typing import Any

import numpy as np

from locum import limits
from locum.designs import factorial
from locum.designs.hypercube import latin_hypercube
from locum.designs.induced import Induced
from locum.errors import LocumError, find_name, notify
from locum.inputs import InputSpace
from locum.numerics.arrays import Mask, Matrix, Vector

METHODS = ("lhs", "random", "sobol", "halton", "factorial", "induced")


def design(
    inputs: Any,
    n: int | None = None,
    method: str = "lhs",
    *,
    existing: Any = None,
    seed: int = 0,
    levels: Any = None,
    degree: int | None = None,
    q: float = 1.0,
) -> Any:
    """`n` points at which to run the simulator: an array, or a DataFrame for named or categorical inputs.

    `inputs` holds a distribution, a `(low, high)` pair or a list of categories for each input, in a list
    or by name. With `existing` points, the result holds only the new ones, which fill the gaps that those
    leave. A factorial design takes `levels` in place of `n`, or is the largest grid within `n`. An induced
    design serves the basis of that `degree` and `q`; fit it with `induced_weights`.
    """
    space, method = InputSpace.of(inputs), METHODS[find_name(method, METHODS, "design method")]
    if levels is not None and (method != "factorial" or n is not None):
        raise LocumError('levels is for method="factorial", in place of n.')
    if method != "induced" and (degree is not None or q != 1):
        raise LocumError('degree and q are for method="induced".')
    seed, old = whole_number(seed, "seed", 0), space.read(existing)
    if levels is not None:
        points = factorial.grid(space, factorial.given_levels(space, levels))
        return space.present(points[~_already_run(space, points, old)])
    n = whole_number(n, "n, the number of points,", 0)
    limits.require_memory(48.0 * n * len(space.variables), f"A design of {n:,} points", "Ask for fewer.")
    rng = np.random.default_rng([seed, len(old)])
    if n == 0:
        points = old[:0]
    elif method == "lhs":
        points = space.from_unit(latin_hypercube(n, space.to_unit(old), rng))
    elif method == "induced":
        points = _induced(space, degree, q).draw(n, rng)
    elif method == "factorial":
        points = _grid_within(space, n, old)
    else:
        stream = space.from_unit(_sequence(method, n + len(old), len(space.variables), seed))
        points = stream[np.argsort(_already_run(space, stream, old), kind="stable")[:n]]
    return space.present(points)


def induced_weights(inputs: Any, x: Any, degree: int, q: float = 1.0) -> Vector:
    """The `weights` with which to fit the rows `x` of an induced design, extended or not."""
    space = InputSpace.of(inputs)
    return _induced(space, degree, q).weights(space.read(x))


def whole_number(value: Any, name: str, least: int) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
        raise LocumError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def _induced(space: InputSpace, degree: int | None, q: float) -> Induced:
    if not (isinstance(q, int | float) and 0 < q <= 1):
        raise LocumError(f"q must be above 0 and at most 1, not {q!r}.")
    return Induced.of(space, whole_number(degree, "The degree of an induced design", 1), q)


def _sequence(method: str, n: int, inputs: int, seed: int) -> Matrix:
    """The start of a sequence that the seed fixes, so that a longer design holds the shorter one."""
    rng = np.random.default_rng(seed)
    if method == "random":
        return rng.random((n, inputs))
    from scipy.stats import qmc

    if method == "halton":
        return qmc.Halton(inputs, rng=rng).random(n)
    return qmc.Sobol(inputs, rng=rng).random_base2((n - 1).bit_length())[:n]


def _gaps(space: InputSpace, points: Matrix, old: Matrix) -> Vector:
    """Each point's distance in probability to the nearest old one."""
    from scipy.spatial import KDTree

    if len(old) == 0:
        return np.full(len(points), np.inf)
    return KDTree(space.ranks(old)).query(space.ranks(points), p=np.inf)[0]


def _already_run(space: InputSpace, points: Matrix, old: Matrix) -> Mask:
    # Loose enough for points that went through a file with six digits.
    return _gaps(space, points, old) < min(1e-4, 0.01 / len(points))


def _grid_within(space: InputSpace, n: int, old: Matrix) -> Matrix:
    counts = factorial.levels_within(space, n + len(old))
    points = factorial.grid(space, counts)
    points = points[~_already_run(space, points, old)]
    if len(points) < n:
        shape = " × ".join(map(str, counts))
        notify(f"The largest full grid within {n:,} points is {shape}, which gives {len(points):,} to run.")
    return points[np.sort(np.argsort(-_gaps(space, points, old), kind="stable")[:n])]
