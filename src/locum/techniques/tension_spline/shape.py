"""The shape that data show, and the slopes and tensions that keep it (Renka 1987)."""

from dataclasses import dataclass

import numpy as np

from locum.forms.tension_curve import LEAST_TENSION, end_slopes, second_derivatives
from locum.numerics.arrays import Mask, Vector

MOST_TENSION = 1e5
_STEEPEST = 1e3  # a node's slope over a monotone interval's secant, which the tension above can always absorb
_MARGIN = 0.02  # a slope equal to a convex interval's secant would need infinite tension
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Shape:
    """For each interval: its secant; ±1 if it must rise or fall; ±1 if it must be convex or concave; and
    whether it must be straight."""

    secants: Vector
    trends: Vector
    curvatures: Vector
    straight: Mask

    @staticmethod
    def of(nodes: Vector, values: Vector, convex: bool) -> Shape:
        """An interval is monotone unless it is at a summit, and convex if both its ends are."""
        gaps, rises = np.diff(nodes), np.diff(values)
        secants = rises / gaps
        signs = np.sign(rises) * (abs(rises) > _ROUNDING)
        if len(nodes) == 2:
            return Shape(secants, signs, np.zeros(1), np.ones(1, bool))
        changes = np.diff(secants)
        rounding = _ROUNDING * (1 + abs(secants[1:])) * (1 / gaps[:-1] + 1 / gaps[1:])
        turns = np.pad(np.sign(changes) * (abs(changes) > rounding), 2, "edge")
        before, left, right, after = turns[:-3], turns[1:-2], turns[2:-1], turns[3:]
        # The curve may pass the data at a rounded summit, but not at a spike or on a plateau.
        around = np.pad(signs, 1, "edge")
        rounded = (around[:-1] * around[1:] < 0) & ((turns[1:-1] == turns[:-2]) | (turns[1:-1] == turns[2:]))
        trends = signs * ~(rounded[:-1] | rounded[1:])
        summit = (abs(before + left + right + after) == 4) & (around[:-2] * around[2:] < 0)
        # Three points in line are a straight stretch, unless the data bend opposite ways on either side.
        in_line = ((left == 0) & (before * right >= 0)) | ((right == 0) & (left * after >= 0))
        straight = ((signs == 0) & ~summit) | (in_line & convex)
        return Shape(secants, trends, left * (left == right) * ~straight * convex, straight)

    def limited(self, slopes: Vector) -> Vector:
        """The nearest slopes at which some finite tension keeps the shape."""
        s = self.secants
        if len(s) > 1:
            before, after = np.pad(s, (1, 0), "edge"), np.pad(s, (0, 1), "edge")
            turn = _MARGIN * abs(np.pad(np.diff(s), 1, "edge"))
            for secant, side in ((before, np.pad(self.curvatures, (1, 0))), (after, -np.pad(self.curvatures, (0, 1)))):
                slopes = np.where(side * (slopes - secant) < abs(side) * turn, secant + side * turn, slopes)
        sides = [(np.pad(self.straight, pad), np.pad(s, pad), np.pad(self.trends, pad)) for pad in ((1, 0), (0, 1))]
        count = sum(straight * 1.0 for straight, _, _ in sides)
        along = sum(straight * secant for straight, secant, _ in sides) / np.maximum(count, 1)
        slopes = np.where(count > 0, along, slopes)
        for straight, secant, trend in sides:
            held = trend * np.clip(trend * slopes, 0.0, _STEEPEST * abs(secant))
            slopes = np.where(trend != 0, held, np.where(straight & (secant == 0), 0.0, slopes))
        return slopes

    def pinned(self) -> Mask:
        """The nodes whose slopes a straight neighbour, a spike or an end decides."""
        spikes = np.pad(self.trends[:-1] * self.trends[1:] < 0, 1)
        return spikes | np.append(True, self.straight) | np.append(self.straight, True)

    def broken(self, slopes: Vector, tensions: Vector, which: Mask | slice = slice(None)) -> Mask:
        """Whether each of the intervals `which`, at these tensions, loses its shape."""
        s, trends, curvatures = self.secants[which], self.trends[which], self.curvatures[which]
        start, end = slopes[:-1][which], slopes[1:][which]
        a, b = second_derivatives(start - s, end - s, tensions)
        rounding = 1e-12 * (abs(start) + abs(end) + abs(s))
        least = trends * s + _least_slope(trends * a, trends * b, tensions)
        turning = np.minimum(np.minimum(trends * start, trends * end), least) < -rounding
        inflected = np.minimum(curvatures * a, curvatures * b) < -rounding * (1 + tensions)
        bowed = self.straight[which] & (abs(start - s) + abs(end - s) > 1e3 * rounding)
        return turning | inflected | (bowed & (tensions < MOST_TENSION))

    def least_tensions(self, slopes: Vector, tensions: Vector) -> Vector:
        """Raised, by bisection, just far enough that each interval keeps its shape at these slopes."""
        which, tensions = self.broken(slopes, tensions), tensions.copy()
        low, high = np.maximum(tensions[which], LEAST_TENSION), np.full(which.sum(), MOST_TENSION)
        for _ in range(24):
            middle = np.sqrt(low * high)
            broken = self.broken(slopes, middle, which)
            low, high = np.where(broken, middle, low), np.where(broken, high, middle)
        tensions[which] = high
        return tensions


def continuous_slopes(nodes: Vector, shape: Shape, given: Vector, tensions: Vector) -> Vector:
    """The slopes that make the second derivative continuous at every node but the pinned ones."""
    from scipy.linalg import solve_banded

    near, far = end_slopes(tensions)
    stiffness = 1 / ((near**2 - far**2) * np.diff(nodes))
    own, cross, load = (each * stiffness for each in (near, far, (near + far) * shape.secants))
    diagonal, pinned = np.append(own, 0) + np.append(0, own), shape.pinned()
    free = ~pinned / diagonal
    bands = [np.append(0, cross * free[:-1]), np.ones(len(nodes)), np.append(cross * free[1:], 0)]
    side = np.where(pinned, given, (np.append(load, 0) + np.append(0, load)) * free)
    return np.where(pinned, given, solve_banded((1, 1), np.array(bands), side))


def _least_slope(a: Vector, b: Vector, tensions: Vector) -> Vector:
    """The slope of `a·φ(1 − t) + b·φ(t)` at its inflection if that is a minimum, else infinity."""
    dips = (a < 0) & (b > 0)
    a, b, s = np.where(dips, a, -1.0), np.where(dips, b, 1.0), np.where(tensions > 0, tensions, 1.0)
    cubic = -a / 3 - b / 6 - a * a / (2 * (b - a))
    decay = np.exp(-s)
    lowest = 2 * np.sqrt(decay * (b * decay - a) * (b - a * decay)) / (s * (1 - decay**2)) + (a - b) / s**2
    return np.where(dips, np.where(tensions > 0, lowest, cubic), np.inf)
