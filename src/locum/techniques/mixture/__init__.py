"""A hierarchical mixture of experts (Jordan and Jacobs 1994): a model of each cluster, and smooth gates between."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from locum.forms import Form, chain, multiplied, scaled, summed
from locum.forms.blend import Blend, Crossfade
from locum.forms.elementwise import SQUARE, constant, elementwise
from locum.numerics.arrays import IntVector, Matrix, varies
from locum.techniques import as_technique
from locum.techniques.mixture.splits import Cluster, Split, divisible
from locum.training import Fit, Job, Request, Runs, Strategy, Technique, Transform, train
from locum.training.ensembles import run_timed

_MOST_REGIMES = 8
_PROCESS_ROWS = 1500  # the default expert is an exact process up to here
_CUBIC = ("gp", "network_gp")  # their cost grows with the cube of the rows
_MOST_ROWS = 100_000


@dataclass(eq=False)
class _Node:
    """A cluster's rows, and either its two parts or its expert's fit. `path` names its place in the tree."""

    path: str
    rows: IntVector
    split: Split | None = None
    parts: list[_Node] = field(default_factory=list)

    def divide(self, split: Split) -> list[_Node]:
        self.split = split
        self.parts = [_Node(f"{self.path}{k}", self.rows[side]) for k, side in enumerate(split.sides)]
        return self.parts

    def leaves(self) -> list[_Node]:
        return [leaf for part in self.parts for leaf in part.leaves()] or [self]


@dataclass(frozen=True, kw_only=True)
class Mixture(Strategy):
    """Local models joined by smooth gates, for jumps, regimes and very large samples.

    Runs are divided into regimes for as long as that predicts better, and then large clusters are halved.

    Attributes:
        expert: The technique for each cluster; "auto" chooses for each anew. By default `GP` for a small
            cluster, and `Network` (or `SparseGP`, with known noise) for a large one.
        clusters: How many there are to be. Those that would be too small for their expert stay merged.
        most_rows: The size above which a cluster is halved, whatever `clusters` says. By default 1,500 for
            exact Gaussian processes and 100,000 for other experts.
    """

    expert: str | Technique | None = None
    clusters: int | None = None
    most_rows: int | None = None

    name = "mixture"
    honours = frozenset({Request.WEIGHTS, Request.NOISE_VARIANCE})

    def __post_init__(self) -> None:
        self.require_number("clusters", 1, 1024, whole=True)
        self.require_number("most_rows", 50, whole=True)
        if self.expert is not None:
            object.__setattr__(self, "expert", as_technique(self.expert))

    def can(self, request: Request) -> bool:
        if self.expert is None:
            return request in self.honours
        return request in {*self.honours, Request.GRADIENTS} and as_technique(self.expert).can(request)

    def least_rows(self, inputs: int) -> int:
        return as_technique(self.expert or "gp").least_rows(inputs)

    def combine(self, runs: Runs, job: Job) -> Fit:
        root = self._tree(runs, job.within(0.3))
        leaves = root.leaves()
        starts = job.start.get("experts", {})
        tasks = [partial(self._fit_expert, runs.take(leaf.rows), starts.get(leaf.path, {})) for leaf in leaves]
        fits = dict(zip((leaf.path for leaf in leaves), run_timed(tasks, job), strict=True))
        notices = [notice for fit in fits.values() for notice in fit.notices]
        if len(leaves) < (self.clusters or 1):
            notices.append(
                f"{self.clusters} clusters were asked for, and the runs suffice for {len(leaves)}. "
                "The others were merged."
            )
        return replace(
            _joined(root, fits, runs, job.held_out),
            evidence=None,
            outliers=tuple(sorted({int(leaf.rows[i]) for leaf in leaves for i in fits[leaf.path].outliers})),
            freedom=sum(fit.freedom for fit in fits.values()),
            technique=self.name,
            transform=Transform.shared_by([fit.transform for fit in fits.values()]),
            details={
                "clusters": [{"rows": len(leaf.rows)} | fits[leaf.path].details for leaf in leaves],
            },
            state={"experts": {path: fit.state for path, fit in fits.items()}},
            notices=tuple(dict.fromkeys(notices)),
        )

    def _tree(self, runs: Runs, job: Job) -> _Node:
        """Split into regimes while that predicts better, and then halve the largest clusters as needed."""
        inputs = int(varies(runs.x).sum())
        least = max(self.least_rows(inputs), inputs + 3)
        cubic = self.expert is not None and as_technique(self.expert).name in _CUBIC
        most = self.most_rows or (_PROCESS_ROWS if cubic else _MOST_ROWS)
        root = _Node("", np.arange(len(runs)))
        pending = [root]
        while pending and len(root.leaves()) < (self.clusters or _MOST_REGIMES) and not job.out_of_time():
            node = pending.pop(0)
            if divisible(own := runs.take(node.rows), least) and (split := Cluster(own, job).regimes(least)):
                pending += node.divide(split)
        pending, count = root.leaves(), len(root.leaves())
        while pending:
            node = max(pending, key=lambda each: len(each.rows))
            pending.remove(node)
            if len(node.rows) <= most and count >= (self.clusters or 1):
                break
            if divisible(own := runs.take(node.rows), least) and (split := Cluster(own, job).halves(least)):
                pending += node.divide(split)
                count += 1
        return root

    def _fit_expert(self, runs: Runs, start: dict[str, object], job: Job) -> Fit:
        large = "network" if runs.noise_variance is None else "sparse_gp"
        expert = as_technique(self.expert or ("gp" if len(runs) <= _PROCESS_ROWS else large))
        return train(expert, runs, replace(job, start=start))


def _joined(node: _Node, fits: dict[str, Fit], runs: Runs, held_out: bool) -> Fit:
    """The experts under a node, blended by its gates."""
    if node.split is None:
        return fits[node.path]
    gate = node.split.gate
    first, second = parts = [_joined(part, fits, runs, held_out) for part in node.parts]
    assert first.variance is not None and second.variance is not None
    variance: Form = Blend(gate, first.variance, second.variance)
    if node.split.regimes:
        variance = summed([variance, _boundary_variance(node.split, first.form, second.form)])
    quiet = constant(gate.n_in, np.zeros(first.form.n_out))
    return Fit(
        form=Blend(gate, first.form, second.form),
        variance=variance,
        noise=Blend(gate, first.noise or quiet, second.noise or quiet) if first.noise or second.noise else None,
        held_out=_held_out(node.split, parts, runs.x[node.rows]) if held_out else None,
    )


def _boundary_variance(split: Split, first: Form, second: Form) -> Form:
    """`p (1 − p)` times the squared jump: the variance from not knowing which regime a point is in.

    p changes more slowly than the gate does, so that it covers a misplaced boundary.
    """
    gate, distances = split.gate, np.sort(abs(split.held_gate))
    nearby = distances[min(int(3 * np.sqrt(len(distances))), len(distances) // 3)]
    gentle = scaled(gate, 1 / np.clip(nearby, 1.0, 3.0))
    share = Blend(gentle, constant(gate.n_in, 0.0), constant(gate.n_in, 1.0))
    both = chain(share, elementwise(1, SQUARE, shift=0.5, gain=-1.0, offset=0.25))
    return multiplied(chain(summed([first, second], [1, -1]), elementwise(first.n_out, SQUARE)), both)


def _held_out(split: Split, parts: list[Fit], x: Matrix) -> Matrix:
    """Each part's held-out predictions for its own rows, and its plain ones for the rest, crossfaded."""
    t = split.held_gate
    sides = np.zeros((2, len(x), parts[0].form.n_out))
    for values, part, own, reached in zip(sides, parts, split.sides, (t < 1, t > -1), strict=True):
        values[own] = part.held_out
        values[reached & ~own] = part.form(x[reached & ~own])
    return Crossfade(sides.shape[2])(np.column_stack([t, *sides]))
