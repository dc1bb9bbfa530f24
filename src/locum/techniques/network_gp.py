"""A Gaussian process whose trend is a fitted network's hidden units.

The units take the sharp, local part of a response, which would force short length scales on a stationary
process everywhere. The process takes what they leave.
"""

from dataclasses import dataclass, replace

import numpy as np

from locum.forms import Affine, Form, chain, stack, summed
from locum.forms.elementwise import constant
from locum.numerics.arrays import IntVector, Matrix
from locum.techniques.gp import GP
from locum.techniques.network import Network
from locum.techniques.network.plans import Net
from locum.training import Fit, Job, Request, Sample, Technique
from locum.training.ensembles import row_precision
from locum.training.stacking import blend

_PROCESSES = (1, 2, 3, 4, 5)  # by effort, each on a network of its own
_FEW, _LARGE = 10, 1000  # rows; from the second on, one process is fitted, with no plain one beside it
_MOST_TERMS = 12


@dataclass(frozen=True, kw_only=True)
class NetworkGP(Technique):
    """A Gaussian process on top of a network, for a response that is calm in places and sharp in others.

    Where held-out rows show that a process does better without the network, that one is blended in.

    Attributes:
        kernel: As for `GP`.
        layers, units: As for `Network`.
    """

    kernel: str = "auto"
    layers: tuple[int, ...] | None = None
    units: str = "auto"

    name = "network_gp"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE, Request.EXACT})

    def __post_init__(self) -> None:
        self._gp()
        object.__setattr__(self, "layers", self._network().layers)

    def can(self, request: Request) -> bool:
        return request in self.honours and self._gp().can(request)

    def least_rows(self, inputs: int) -> int:
        return self._network().least_rows(inputs)

    def scout(self) -> Technique:
        return self._network().scout()  # a process would take logs to soften the very feature

    def candidates(self, sample: Sample, job: Job) -> list[Fit]:
        plain = [self._plain(sample, job.within(0.3))] if _FEW <= len(sample) < _LARGE else []
        return [self.fit(sample, job), *plain]

    def fit(self, sample: Sample, job: Job) -> Fit:
        quick = replace(job, effort=1, held_out=False, start={})
        weighted = replace(sample, weights=row_precision(sample))
        ensemble, _ = self._network().ensemble(weighted, replace(job.within(0.5), start={}))
        count = _PROCESSES[job.effort - 1] if len(sample) < _LARGE else 1
        members = sorted(ensemble.members, key=lambda member: -member.share)[:count]
        fits = [self._process(member.net, sample, quick.within(0.2)) for member in members]
        # A process's own leave-one-out would be optimistic, since its trend has seen every row.
        held_out = np.empty(sample.y.shape)
        for held, net in ensemble.by_fold:
            held_out[held] = self._predict_fold(net, sample, quick.within(0.3), held)
        shares = np.array([member.share for member in members])
        fit = blend([replace(each, held_out=held_out) for each in fits], shares / shares.sum())
        # Its variance takes the units as known, so the networks' own is added, for the share of error that remains.
        left = min(np.mean((held_out - sample.y) ** 2) / ensemble.mse, 1.0)
        assert fit.variance is not None
        return replace(
            fit,
            variance=summed([fit.variance, ensemble.error_bars(weighted, job)[0]], [1.0, 0.5 * left]),
            evidence=None,
            freedom=0.0,
            details=fits[0].details | {"networks": [member.plan.described() for member in members]},
            state={},
        )

    def _gp(self) -> GP:
        return GP(kernel=self.kernel, outliers=False)  # a sharp peak must not be taken for outliers

    def _plain(self, sample: Sample, job: Job) -> Fit:
        """A process without the network, validated on the same folds: leave-one-out would favour it."""
        fit = self._gp().fit(sample, replace(job.within(0.5), held_out=False, effort=min(job.effort, 2)))
        quick = replace(job, effort=1, held_out=False, start={})
        held_out = np.empty(sample.y.shape)
        for held in job.folds(len(sample), sample.groups):
            rest = sample.take(np.delete(np.arange(len(sample)), held))
            held_out[held] = self._gp().fit(rest, quick).form(sample.x[held])
        return replace(fit, held_out=held_out, evidence=None)

    def _network(self) -> Network:
        return Network(layers=self.layers, units=self.units)

    def _process(self, net: Net, sample: Sample, job: Job) -> Fit:
        return replace(self._gp(), warp=False).fit_with_trend(sample, job, _trend(net, sample.x))

    def _predict_fold(self, net: Net, sample: Sample, job: Job, held: IntVector) -> Matrix:
        rest = np.delete(np.arange(len(sample)), held)
        if job.out_of_time() or len(rest) < 4:
            return net(sample.x[held])[:, None]
        return self._process(net, sample.take(rest), job).form(sample.x[held])


def _trend(net: Net, x: Matrix) -> Form:
    """A constant, the network's output, and the principal components of what else its hidden units span."""
    output, hidden = stack([constant(x.shape[1], 1.0), net.form()]), net.hidden()
    known, units = output(x), hidden(x)
    _, sizes, axes = np.linalg.svd(units - known @ np.linalg.lstsq(known, units)[0], full_matrices=False)
    count = min(int((sizes > 1e-3 * np.sqrt(len(x))).sum()), len(x) // 8, _MOST_TERMS)
    if not count:
        return output
    components = axes[:count] * np.sqrt(len(x)) / sizes[:count, None]
    return stack([output, chain(hidden, Affine(components, -components @ units.mean(axis=0)))])
