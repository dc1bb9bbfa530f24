"""Training a network on each fold, choosing among plans by the held-out rows, and joining the members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from locum.forms import Affine, Form, chain, stack, summed
from locum.forms.elementwise import SQUARE, constant, elementwise
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.distances import nearest
from locum.numerics.threads import one_core
from locum.techniques.network.deep import SNAPSHOTS, DeepPlan
from locum.techniques.network.plans import Net, Plan
from locum.training import Job, Sample
from locum.training.ensembles import distance_shape, pick_shares, row_weights, run_timed

_PILOT_ROWS = 100  # a fold this large can rule out a plan alone
_HOPELESS = 2.0  # times the best plan's squared error
_NOISE_ROWS, _NOISE_PAIRS = 20_000, 500


@dataclass(frozen=True, eq=False)
class Member:
    plan: Plan
    net: Net
    share: float


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`mse` is the mean squared error on held-out rows. After a search, `by_fold` pairs each fold's rows
    with the network of the leading plan that has not seen them."""

    members: list[Member]
    mse: float
    held_out: Matrix | None = None
    by_fold: tuple[tuple[IntVector, Net], ...] = ()

    @property
    def shares(self) -> Vector:
        return np.array([member.share for member in self.members])

    def form(self) -> Form:
        return summed([member.net.form() for member in self.members], self.shares)

    def error_bars(self, sample: Sample, job: Job) -> tuple[Form, Form]:
        """The variance, which follows the members' spread and the distance from the data, and the noise."""
        count, inputs = len(self.members), sample.x.shape[1]
        noise = min(self._noise_variance(sample, job), 0.8 * self.mse)
        own = self.mse - noise
        spread = chain(
            stack([member.net.form() for member in self.members]),
            Affine(np.eye(count) - self.shares, np.zeros(count)),
            elementwise(count, SQUARE),
            Affine(0.5 * self.shares[None], np.array([0.25 * own])),
        )
        return summed([spread, distance_shape(sample, job)], [1.0, own]), constant(inputs, noise)

    def _noise_variance(self, sample: Sample, job: Job) -> float:
        """The part of the training residuals that neighbouring runs do not share: noise, not misfit."""
        few = sample.take(job.subsample(len(sample), _NOISE_ROWS))
        rows = job.subsample(len(few), _NOISE_PAIRS)
        pairs = few.take(nearest(few.x[rows], few.x, 2)[1].ravel())
        residuals = pairs.y[:, 0] - self.shares @ [member.net(pairs.x) for member in self.members]
        precisions = 1 / (1 / np.maximum(row_weights(pairs), 1e-300)).reshape(-1, 2).sum(axis=1)
        return float(np.mean(precisions * (residuals[::2] - residuals[1::2]) ** 2))


@dataclass(frozen=True, eq=False)
class _Trial:
    """One fold's snapshots, what each predicts for the held-out rows, and its squared error there."""

    nets: Sequence[Net]
    predicted: Matrix
    losses: Vector


def search(plans: list[Plan], sample: Sample, job: Job, count: int) -> Ensemble:
    """Train `count` networks of each plan, each without one fold, and keep the best mix of plans. The
    networks kept then go on to learn from all rows."""
    folds = job.folds(len(sample), sample.groups, count)
    trials: dict[Plan, list[_Trial]] = {plan: [] for plan in plans}
    if len(folds[0]) >= _PILOT_ROWS:
        trials = _pilots(plans, sample, folds[0], job.within(0.25))
    left = [(plan, k) for plan, done in trials.items() for k in range(len(done), len(folds))]
    tasks = [partial(_trial, plan, sample, folds[k], k) for plan, k in left]
    for (plan, _), trial in zip(left, run_timed(tasks, job.within(0.75)), strict=True):
        trials[plan].append(trial)
    # All folds stop at one snapshot. If each chose its own, their held-out errors would be optimistic.
    stops = [int(np.argmin(sum(trial.losses for trial in each))) for each in trials.values()]
    held_out = np.empty((len(trials), len(sample)))
    for row, each, stop in zip(held_out, trials.values(), stops, strict=True):
        row[np.concatenate(folds)] = np.concatenate([trial.predicted[stop] for trial in each])
    residuals = (held_out - sample.y[:, 0]) * np.sqrt(row_weights(sample))
    shares = pick_shares(residuals, 3)
    members = [
        Member(_stopped_at(plan, stop), trial.nets[stop], share / len(each))
        for (plan, each), stop, share in zip(trials.items(), stops, shares, strict=True)
        for trial in each
        if share
    ]
    mse = float(np.mean((shares @ residuals) ** 2)) + 1e-24
    leader = max(members, key=lambda member: member.share).plan
    by_fold = tuple(zip(folds, (member.net for member in members if member.plan == leader), strict=False))
    return resumed(Ensemble(members, mse, (shares @ held_out)[:, None], by_fold), sample, job)


def resumed(ensemble: Ensemble, sample: Sample, job: Job) -> Ensemble:
    """The members after further training on all rows. Within a plan, one that is stuck counts for less."""
    members = ensemble.members
    nets = run_timed([partial(_resume, member, sample, k) for k, member in enumerate(members)], job)
    errors = np.array([net.gcv for net in nets])
    if job.out_of_time():  # some may have had no time at all
        errors = np.array([row_weights(sample) @ (net(sample.x) - sample.y[:, 0]) ** 2 + 1e-30 for net in nets])
    shares = ensemble.shares
    for plan in dict.fromkeys(member.plan for member in members):
        alike = np.array([member.plan == plan for member in members])
        weights = np.minimum(max(2 * errors[alike].min(), 0.01 * ensemble.mse) / errors[alike], 1.0)
        weights[weights < 0.05] = 0.0
        shares[alike] = shares[alike].sum() * weights / weights.sum()
    kept = [Member(m.plan, net, share) for m, net, share in zip(members, nets, shares, strict=True) if share]
    return replace(ensemble, members=kept)


def _pilots(plans: list[Plan], sample: Sample, held: IntVector, job: Job) -> dict[Plan, list[_Trial]]:
    """The plans that are not hopeless on the first fold, with their trials so far. A deep network that
    overfits early is started again, for fewer steps and with more decay."""
    trials = run_timed([partial(_trial, plan, sample, held, 0) for plan in plans], job)
    least = min(trial.losses.min() for trial in trials)
    kept: dict[Plan, list[_Trial]] = {}
    for plan, trial in zip(plans, trials, strict=True):
        reached = (np.argmin(trial.losses) + 1) / SNAPSHOTS
        if trial.losses.min() > _HOPELESS * least:
            continue
        if isinstance(plan, DeepPlan) and reached <= 0.5:
            kept[replace(plan, steps=int(plan.steps * min(2 * reached + 0.15, 1)), decay=5 * plan.decay)] = []
        else:
            kept[plan] = [trial]
    return kept


def _stopped_at(plan: Plan, stop: int) -> Plan:
    return replace(plan, steps=plan.steps * (stop + 1) // SNAPSHOTS) if isinstance(plan, DeepPlan) else plan


def _trial(plan: Plan, sample: Sample, held: IntVector, fold: int, job: Job) -> _Trial:
    with one_core():  # training magnifies the rounding that BLAS's threads bring
        nets = plan.train(sample.take(np.delete(np.arange(len(sample)), held)), job, job.random(4, fold))
    predicted = np.array([net(sample.x[held]) for net in nets])
    losses = (predicted - sample.y[held, 0]) ** 2 @ row_weights(sample)[held]
    return _Trial(nets, predicted, np.nan_to_num(losses, nan=np.inf))


def _resume(member: Member, sample: Sample, position: int, job: Job) -> Net:
    net: Any = member.net  # of its plan's own kind
    with one_core():
        return member.plan.resume(net, sample, job, job.random(5, position))
