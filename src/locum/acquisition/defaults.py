"""The acquisition rule that is used unless the user gives one."""

from typing import Any

from locum.acquisition.expected_improvement import ExpectedImprovement
from locum.acquisition.goal import Goal
from locum.acquisition.integrated_variance import IntegratedVariance
from locum.acquisition.rule import AcquisitionRule
from locum.acquisition.space_filling import SpaceFilling
from locum.errors import LocumError
from locum.techniques.sparse_pce import SparsePCE
from locum.training import Technique


def rule_for(goal: Goal, technique: Technique | None, given: Any = None) -> AcquisitionRule:
    """The `given` rule, or else the one that suits the goal. It has accepted the goal."""
    rule: AcquisitionRule
    if given is not None:
        if not isinstance(given, AcquisitionRule):
            raise LocumError(f"acquisition must be an instance of locum.acquisition.AcquisitionRule, not {given!r}.")
        rule = given
    elif goal.objectives:
        rule = ExpectedImprovement()
    elif isinstance(technique, SparsePCE) and not goal.limits:
        rule = SpaceFilling()  # its regression needs runs that follow the inputs' distribution
    else:
        rule = IntegratedVariance()
    rule.check(goal)
    return rule
