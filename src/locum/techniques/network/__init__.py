"""Ensembles of neural networks, sized from the sample."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.numerics.arrays import rounded
from locum.techniques.network.deep import DeepPlan
from locum.techniques.network.ensemble import Ensemble, Member, resumed, search
from locum.techniques.network.plans import Plan, plans_for
from locum.techniques.network.shallow import Layer, ShallowPlan
from locum.training import Fit, Job, Request, Sample, Technique

_MOST_GROWTH = 1.5  # of the sample since the last search, beyond which networks are sized anew


@dataclass(frozen=True, kw_only=True)
class Network(Technique):
    """An average of networks. An option left at its default is chosen from the data.

    Attributes:
        layers: The units in each hidden layer. One layer is fitted by Levenberg–Marquardt with Bayesian
            ridges, and several by a preconditioned stochastic gradient.
        units: A single layer's units, beside its linear ones: "sigmoid", "gaussian" or "mixed".
        members: How many networks of each kind are averaged. Each is judged on one fold of the rows.
        steps: The most steps that a new network is trained for.
    """

    layers: tuple[int, ...] | None = None
    units: str = "auto"
    members: int = 5
    steps: int | None = None

    name = "network"
    honours = frozenset({Request.WEIGHTS})

    def __post_init__(self) -> None:
        self.require_choice("units", "auto", "sigmoid", "gaussian", "mixed")
        self.require_number("members", 2, 100, whole=True)
        self.require_number("steps", 10, 10**7, whole=True)
        if self.members is None:
            self._refuse("members", "a whole number from 2 to 100")
        if self.layers is None:
            return
        widths = list(self.layers) if isinstance(self.layers, tuple | list) else [self.layers]
        if not 0 < len(widths) <= 16 or not all(np.issubdtype(type(w), np.integer) and w > 0 for w in widths):
            self._refuse("layers", "the units in each of up to 16 hidden layers, such as (20,) or (64, 64)")
        object.__setattr__(self, "layers", tuple(map(int, widths)))
        if len(widths) > 1 and self.units != "auto":
            raise LocumError("Network: units applies to a single hidden layer. Leave out units, or give one.")

    def least_rows(self, inputs: int) -> int:
        return 5

    def scout(self) -> Technique:
        return Network(members=3)

    def fit(self, sample: Sample, job: Job) -> Fit:
        ensemble, state = self.ensemble(sample, job)
        variance, noise = ensemble.error_bars(sample, job)
        shares: dict[Plan, list[float]] = {}
        for member in ensemble.members:
            shares.setdefault(member.plan, []).append(float(member.share))
        members = [{"share": sum(s), "networks": len(s)} | plan.described() for plan, s in shares.items()]
        return Fit(
            form=ensemble.form(),
            variance=variance,
            noise=noise,
            held_out=ensemble.held_out,
            freedom=len(shares) - 1.0,
            details={"members": members, "warm_start": ensemble.held_out is None},
            state=state,
        )

    def ensemble(self, sample: Sample, job: Job) -> tuple[Ensemble, dict[str, Any]]:
        """The trained networks, and the state from which a later fit can resume them."""
        sample = replace(sample, x=rounded(sample.x), y=rounded(sample.y))
        setting = repr((self, job.effort, [column.name for column in sample.columns], sample.scaling.sign))
        # Resumed networks have seen every row, so they cannot predict any as held out.
        similar = not job.held_out and job.start.get("setting") == setting
        if similar and job.start["rows"] <= len(sample) <= _MOST_GROWTH * job.start["rows"]:
            members = [_restored(member, sample) for member in job.start["members"]]
            ensemble, rows = resumed(Ensemble(members, job.start["square"]), sample, job), job.start["rows"]
        else:
            ensemble, rows = search(self._plans(sample, job), sample, job, self.members), len(sample)
        stored = [_stored(member) for member in ensemble.members]
        return ensemble, {"setting": setting, "rows": rows, "square": ensemble.mse, "members": stored}

    def _plans(self, sample: Sample, job: Job) -> list[Plan]:
        plans = plans_for(len(sample), sample.x.shape[1], job.effort, self.layers, self.units)
        return list(dict.fromkeys(replace(plan, steps=int(self.steps or plan.steps)) for plan in plans))


def _stored(member: Member) -> dict[str, Any]:
    return {"plan": asdict(member.plan), "share": float(member.share), "parameters": member.net.parameters()}


def _restored(stored: dict[str, Any], sample: Sample) -> Member:
    fields = stored["plan"]
    plan: Plan
    if "layer" in fields:
        plan = ShallowPlan(Layer(**fields["layer"]), fields["steps"])
    else:
        plan = DeepPlan(**fields | {"widths": tuple(fields["widths"])})
    return Member(plan, plan.rebuilt(stored["parameters"], sample), stored["share"])
