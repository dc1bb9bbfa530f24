"""The region of a study, whose points are rounded as the simulator's templates would round them."""

from dataclasses import replace

import numpy as np

from locum.acquisition.region import Region, Rounding
from locum.errors import LocumError, notify
from locum.execution.simulator import Simulator
from locum.inputs import InputSpace, Marginal, Variable

_FEW_VALUES = 30
_LARGEST_SHIFT = 0.26  # in probability: an even range must keep at least its ends and its middle


def as_received(space: InputSpace, simulator: Simulator) -> InputSpace:
    """The inputs, with each listed choice replaced by the number that the solver receives for it."""

    def received(variable: Variable) -> Variable:
        rounding = simulator.rounding(str(variable.name))
        if rounding is None or not variable.marginal.discrete or variable.categories or variable.whole:
            return variable
        values, probabilities = variable.marginal.masses()
        return replace(variable, marginal=Marginal.of_values(list(map(rounding, values.tolist())), probabilities))

    return replace(space, variables=tuple(map(received, space.variables)))


def region_for(space: InputSpace, simulator: Simulator) -> Region:
    """All of the inputs' space, so rounded that the solver receives each point exactly."""
    held = {j: each.marginal.support[0] for j, each in enumerate(space.variables) if each.fixed}
    free = [j for j in range(len(space.variables)) if j not in held]
    roundings: dict[int, Rounding] = {
        j: np.vectorize(rounding, otypes=[float])
        for j in free
        if not space.marginals[j].discrete and (rounding := simulator.rounding(space.names[j]))
    }
    return Region(replace(space, variables=tuple(space.variables[j] for j in free)), free, held, (), roundings)


def check_resolution(region: Region, refuse: bool) -> None:
    """Tell the user of a format that leaves an input few values, and `refuse` one that loses much of its range."""
    unit = np.linspace(0, 1, 201)
    points = region.from_unit(np.tile(unit[:, None], len(region.free)))
    for j in region.roundings:
        variable, values = region.space.variables[region.free.index(j)], np.unique(points[:, j])
        summary = (
            f"The format of {{{variable.name}:...}} leaves input {str(variable.name)!r} only {len(values)} values, "
            f"from {values[0]:g} to {values[-1]:g}."
        )
        if refuse and abs(variable.marginal.cdf(points[:, j]) - unit).max() > _LARGEST_SHIFT:
            raise LocumError(f'{summary} Give it more digits, or list its choices as {{"values": [...]}}.')
        if len(values) < _FEW_VALUES:
            notify(f"{summary} The runs keep to those.")
