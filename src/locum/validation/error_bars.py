"""A model's error bars: two variances, and how many standard deviations make an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.forms import Form, Record, chain, register, selected, stack, summed
from locum.forms.elementwise import SQRT, elementwise
from locum.numerics.arrays import Matrix, Vector


@register("error_bars")
@dataclass(frozen=True, eq=False, repr=False)
class ErrorBars(Record):
    """`variance` is that of the model's own error and `noise` that of an observation about the truth.

    An error over its standard deviation is taken as `stretch` times Student's t with `freedom` degrees of
    freedom. Where `logarithmic` is 1, that holds for the output's log, so an interval keeps its sign.
    """

    variance: Form
    noise: Form
    freedom: Vector
    stretch: Vector
    logarithmic: Vector

    def check(self) -> None:
        sizes = {self.variance.n_out, self.noise.n_out, *map(len, (self.freedom, self.stretch, self.logarithmic))}
        self.require(len(sizes) == 1 and self.variance.n_in == self.noise.n_in, "its sizes differ")

    @staticmethod
    def side_by_side(parts: Sequence[ErrorBars], order: list[int]) -> ErrorBars:
        """The error bars of all the parts' outputs, taken in this `order`."""
        return ErrorBars(
            selected(stack([part.variance for part in parts]), order),
            selected(stack([part.noise for part in parts]), order),
            *np.hstack([[part.freedom, part.stretch, part.logarithmic] for part in parts])[:, order],
        )

    @cached_property
    def _std_forms(self) -> tuple[Form, Form]:
        root = elementwise(self.variance.n_out, SQRT)
        return chain(self.variance, root), chain(summed([self.variance, self.noise]), root)

    def std_form(self, noise: bool = False) -> Form:
        """The standard deviation of the model's own error, or with `noise` of a new observation."""
        return self._std_forms[bool(noise)]

    def interval(self, predicted: Matrix, std: Matrix, level: float) -> tuple[Matrix, Matrix]:
        """The lower and upper ends of the interval that holds the truth with probability `level`."""
        from scipy.special import stdtrit

        reach = std * (self.stretch * stdtrit(self.freedom, (1 + level) / 2))
        low, high = predicted - reach, predicted + reach
        if (logged := self.logarithmic != 0).any():
            centre = predicted[:, logged]
            with np.errstate(all="ignore"):
                ratio = np.nan_to_num(reach[:, logged] / abs(centre))
            near = centre * np.exp(-ratio)
            far = centre * np.exp(np.minimum(ratio, 1.0)) * np.maximum(ratio, 1.0)  # exp, then its tangent
            low[:, logged], high[:, logged] = np.minimum(near, far), np.maximum(near, far)
        return low, high
