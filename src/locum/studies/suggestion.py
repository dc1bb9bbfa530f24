"""`suggest`: the next runs, or the best design, for a solver that is run by hand."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from locum.acquisition.availability import Ground, failure_form
from locum.acquisition.goal import Goal, chance_of_meeting
from locum.acquisition.rule import next_points
from locum.acquisition.search_space import Region
from locum.errors import LocumError, listing, notify, whole_number
from locum.model import Model, require_model
from locum.numerics.arrays import Matrix

if TYPE_CHECKING:
    import pandas as pd

_SAME_RUN = 1e-3  # of the inputs' ranges; the model's optimum may come ten times nearer
_HOPELESS = 1e-3  # a chance of meeting the limits that is not worth a run
_MOST_POINTS = 10_000


def suggest(
    model: Model,
    n: int = 1,
    *,
    maximize: str | int | None = None,
    minimize: str | int | None = None,
    limits: Any = None,
    pending: Any = None,
    explore: bool = True,
    inputs: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The `n` points to run next, best first. Without an objective, those that improve the model most.

    Points keep categories, fixed inputs and ties, avoid where runs failed, and repeat no run. Each row has
    the inputs, each output with its 95% interval (`_low`, `_high`), the `probability` of meeting any limits,
    the `failure_probability` if runs have failed, and whether it is `inside` the data.

    Args:
        model: From `locum.fit`, `locum.adapt` or `locum.load`.
        n: How many points.
        maximize: The output to make greatest; True for a model's only output.
        minimize: The output to make least.
        limits: `{output: (low, high)}`, with None for an open end.
        pending: Points that are being run already.
        explore: False trusts the model, and gives its optimum, followed by distinct runners-up.
        inputs: By name, a range, distribution or list of categories to search in, or one value to hold.
        seed: Decides every random choice.
    """
    require_model(model, "suggest")
    n, rng = (whole_number(n, "n, the number of points,", 1), np.random.default_rng(whole_number(seed, "seed", 0)))
    if n > _MOST_POINTS:
        raise LocumError(f"suggest chooses up to {_MOST_POINTS:,} points. For more, use locum.design.")
    goal = Goal.of(maximize, minimize, limits).among(model.outputs)
    if not explore and goal.objective is None:
        raise LocumError("The model's optimum needs an objective: give maximize or minimize.")
    if explore and model.runs is None:
        raise LocumError("This model was saved without its runs, so only its optimum can be found.")
    ground = _ground(model, Region.of(model, inputs), pending, seed)
    ground = ground if explore else replace(ground, apart=_SAME_RUN / 10)
    _require_attainable(model, ground, goal, explore, rng)
    points = next_points(model, ground, goal, n, rng, optima=0 if explore else n)
    if not explore:
        points = _within_limits(model, goal, points)
        _notify_of_best_run(model, ground, points)
    if not len(points):
        raise LocumError("Every point that the inputs allow has been run, or is pending.")
    if len(points) < n:
        notify(f"Only {len(points)} of the {n} points were found: more would repeat a run or break a limit.")
    return _table(model, ground, goal, points)


def _ground(model: Model, region: Region, pending: Any, seed: int) -> Ground:
    none = np.empty((0, len(model.inputs)))
    waiting = none if pending is None or not len(pending) else model.encode(pending)
    if not np.isfinite(waiting).all():
        rows = listing(np.flatnonzero(~np.isfinite(waiting).all(axis=1)))
        raise LocumError(f"The pending points lack a value in row(s) {rows}.")
    failure = None if model.failures is None else model.failures.form
    if failure is None and model.runs is not None:
        failure = failure_form(model.runs, seed)
    return Ground(region, none if model.runs is None else model.runs.x, waiting, failure, _SAME_RUN)


def _require_attainable(model: Model, ground: Ground, goal: Goal, explore: bool, rng: np.random.Generator) -> None:
    """Refuse limits that the model's best point for them misses; when exploring, only if that is sure."""
    if not goal.limits:
        return
    anywhere = replace(ground, made=ground.made[:0], pending=ground.pending[:0])
    first = goal.limits[0]
    towards = Goal(first.output, 1.0 if np.isfinite(first.high) else -1.0, goal.limits)
    nearest = next_points(model, anywhere, towards, 1, rng, optima=1)
    if not len(nearest) or len(_within_limits(model, goal, nearest)):
        return
    y = dict(zip(model.outputs, model.form(nearest)[0], strict=True))
    reached = listing(f"{limit.output} = {y[str(limit.output)]:.6g}" for limit in goal.limits)
    message = f"By the model, no point meets {' and '.join(map(str, goal.limits))}: the nearest has {reached}."
    likeliest = next_points(model, anywhere, towards, 1, rng) if explore else nearest
    chance = chance_of_meeting(model, np.vstack([nearest, likeliest]), goal.limits).max()
    if not explore or chance < _HOPELESS:
        raise LocumError(f"{message} Loosen the limits, or widen the inputs' ranges.")
    notify(f"{message} Its error bars leave a chance of {chance:.1%} at best.")


def _within_limits(model: Model, goal: Goal, points: Matrix) -> Matrix:
    y = model.form(points)
    met = [limit.excess(y[:, model.outputs.index(str(limit.output))]) <= 0 for limit in goal.limits]
    return points[np.all(met, axis=0)] if met else points


def _notify_of_best_run(model: Model, ground: Ground, points: Matrix) -> None:
    if len(points) and len(ground.made):
        gap, row = ground.region.tree(ground.made).query(ground.region.coordinates(points[:1]))
        if gap[0] < _SAME_RUN:
            notify(f"The optimum has been run already, as row {row[0]} of the runs. This point is next to it.")


def _table(model: Model, ground: Ground, goal: Goal, points: Matrix) -> pd.DataFrame:
    table = model.decode(points)
    for j, each in enumerate(model.inputs):
        if each.marginal and each.marginal.discrete and not each.categories and not (points[:, j] % 1).any():
            table[each.name] = points[:, j].astype(int)
    x = table.copy()
    ends = [np.reshape(np.asarray(values), (len(x), -1)) for values in (model.predict(x), *model.interval(x))]
    results = [
        (name + suffix, values[:, o])
        for o, name in enumerate(model.outputs)
        for suffix, values in zip(("", "_low", "_high"), ends, strict=True)
    ]
    if goal.limits:
        results.append(("probability", chance_of_meeting(model, points, goal.limits)))
    if ground.failure is not None:
        results.append(("failure_probability", ground.failure(points)[:, 0]))
    results.append(("inside", np.asarray(model.inside(x))))
    columns = dict(table.items())
    for name, values in results:
        while name in columns:
            name += "_"
        columns[name] = values
    return type(table)(columns)
