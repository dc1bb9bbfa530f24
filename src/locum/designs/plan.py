"""`design`: the points at which to run a simulator, by any of the methods."""

from typing import Any

import numpy as np

from locum import limits
from locum.designs import discrete, earlier, factorial
from locum.designs.hypercube import latin_hypercube
from locum.designs.induced import InducedMeasure
from locum.errors import LocumError, find_name, whole_number
from locum.inputs import InputSpace
from locum.numerics.arrays import Matrix, Vector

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

    No point is repeated while a different one is left.

    Args:
        inputs: A `(low, high)` pair, a distribution or a list of categories for each input, in a list or by name.
        method: "lhs", "sobol", "halton", "random", "factorial" or "induced".
        existing: Points that were already run. The result holds only new ones, which fill the gaps between those.
        levels: For a factorial design, in place of `n`: the number of levels, for all inputs or for each.
        degree: For an induced design, the degree of the polynomial basis. Fit it with `induced_weights`.
        q: For an induced design, the basis's hyperbolic truncation, as in `PCE`.
    """
    space, method = InputSpace.of(inputs), METHODS[find_name(method, METHODS, "design method")]
    if levels is not None and (method != "factorial" or n is not None):
        raise LocumError('levels is for method="factorial", in place of n.')
    if method != "induced" and (degree is not None or q != 1):
        raise LocumError('degree and q are for method="induced".')
    seed, old = whole_number(seed, "seed", 0), earlier.within(space, earlier.read_points(space, existing, "existing"))
    if levels is not None:
        return space.present(factorial.with_levels(space, levels, old))
    n = whole_number(n, "n, the number of points,", 0)
    limits.require_memory(48.0 * n * len(space.variables), f"A design of {n:,} points", "Ask for fewer.")
    if n == 0:
        return space.present(old[:0])
    if method == "factorial":
        return space.present(factorial.largest_within(space, n, old))
    rng = np.random.default_rng([seed, len(old)])
    if method == "lhs":
        unit = latin_hypercube(n, space.to_unit(old), rng)
        points = space.from_unit(discrete.balanced(space, unit, old, rng))
    elif method == "induced":
        points = InducedMeasure.of(space, degree, q).draw(n, rng)
    else:
        points = _continued(space, space.from_unit(_sequence(method, n + len(old), len(space.variables), seed)), old)
    return space.present(discrete.without_repeats(space, points, old, rng))


def induced_weights(inputs: Any, x: Any, degree: int, q: float = 1.0) -> Vector:
    """The `weights` with which to fit the rows `x` of an induced design, whether or not it was extended."""
    space = InputSpace.of(inputs)
    return InducedMeasure.of(space, degree, q).weights(earlier.read_points(space, x, "x"))


def _continued(space: InputSpace, sequence: Matrix, old: Matrix) -> Matrix:
    """The first points of the sequence that have not been run, as many as it has more than the `old` ones.

    Old points are often rounded. So a point counts as run if one is so near that chance would do that once in 100.
    """
    continuous = max(sum(not marginal.discrete for marginal in space.marginals), 1)
    near = min(0.5 * (0.01 / len(sequence)) ** (1 / continuous), 0.02)
    run = earlier.distances(space, sequence, old) < near
    return sequence[np.argsort(run, kind="stable")[: len(sequence) - len(old)]]


def _sequence(method: str, n: int, inputs: int, seed: int) -> Matrix:
    """The first `n` points of a sequence that the seed fixes, so that a longer design begins with the shorter one."""
    rng = np.random.default_rng(seed)
    if method == "random":
        return rng.random((n, inputs))
    from scipy.stats import qmc

    if method == "halton":
        return qmc.Halton(inputs, rng=rng).random(n)
    return qmc.Sobol(inputs, rng=rng).random_base2((n - 1).bit_length())[:n]
