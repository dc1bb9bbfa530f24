"""`suggest`: the next runs, or the best design, for a solver that is run by hand."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from locum.acquisition.defaults import rule_for
from locum.acquisition.expected_improvement import ExpectedImprovement
from locum.acquisition.goal import Goal, Objective
from locum.acquisition.model_region import is_count, region_of
from locum.acquisition.optimum import ModelOptimum
from locum.acquisition.region import Region
from locum.acquisition.rule import AcquisitionRule, Request, next_points
from locum.acquisition.search_space import SearchSpace, failure_probability
from locum.errors import LocumError, listing, named_rows, notify, whole_number
from locum.model import Model, require_model
from locum.numerics.arrays import Matrix
from locum.numerics.distances import nearest

if TYPE_CHECKING:
    import pandas as pd

_SAME_RUN = 1e-3  # of the inputs' ranges; the model's optimum may come ten times nearer
_NEGLIGIBLE = 1e-3  # a probability of meeting the limits that is not worth a run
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
    acquisition: AcquisitionRule | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The `n` points to run next, best first. Without an objective, those that improve the model most.

    Points repeat no run and avoid where runs failed. Counts stay whole, fixed inputs keep their values, mixtures
    still add up, and values are rounded to the digits that matter. Each row has the inputs, each output with its
    95% interval (`_low`, `_high`), the `probability` of meeting any limits, the `failure_probability` if runs have
    failed, and whether it is `inside` the data.

    Args:
        model: From `locum.fit`, `locum.adapt` or `locum.load`.
        n: How many points.
        maximize: The output to make greatest; True for a model's only output.
        minimize: The output to make least.
        limits: `{output: (low, high)}`, with None for an open end.
        pending: Points that are being run already.
        explore: False trusts the model, and gives its optimum, followed by distinct runners-up.
        inputs: By name, a range, distribution or list of categories to search in, or one value to hold.
        acquisition: A `locum.acquisition.AcquisitionRule` of your own, to choose the points.
        seed: Decides every random choice.
    """
    require_model(model, "suggest")
    n, rng = whole_number(n, "n, the number of points,", 1), np.random.default_rng(whole_number(seed, "seed", 0))
    if n > _MOST_POINTS:
        raise LocumError(f"suggest chooses up to {_MOST_POINTS:,} points. For more, use locum.design.")
    if explore and model.runs is None:
        raise LocumError("This model was saved without its runs, so only its optimum can be found.")
    if not explore and acquisition is not None:
        raise LocumError("explore=False asks for the model's optimum, so it cannot go with an acquisition rule.")
    goal = Goal.of(maximize, minimize, limits)
    if misplaced := [each.output for each in goal.limits if each.output in {*model.input_names} - {*model.outputs}]:
        raise LocumError(f"{misplaced[0]!r} is an input, so give its range in inputs (--input), and not as a limit.")
    goal = goal.named(model.outputs)
    rule = rule_for(goal, model.recipe.method, acquisition if explore else ModelOptimum())
    request = Request(model, goal, _search_space(model, region_of(model, inputs), pending, explore, seed), n, rng)
    _require_attainable(request, explore)
    points = next_points(rule, request)
    if not explore:
        points = points[goal.feasible(model.form(points), model.outputs)] if len(points) else points
        _notify_if_run_already(model, request.space.region, points[:1])
    hint = _notice_of_counts(model, request.space.region)
    if not len(points):
        raise LocumError(f"Every point that the inputs allow has been run, or is pending. {hint}".strip())
    if hint:
        notify(hint)
    if len(points) < n:
        notify(f"Only {len(points)} of the {n} points were found: more would repeat a run or break a limit.")
    return _table(request, points)


def pending_points(model: Model, pending: Any) -> Matrix:
    """The `pending` argument as encoded points."""
    points = np.empty((0, len(model.inputs))) if pending is None or not len(pending) else model.encode(pending)
    if len(incomplete := np.flatnonzero(~np.isfinite(points).all(axis=1))):
        raise LocumError(f"The pending points lack a value in {named_rows(incomplete)}.")
    return points


def _search_space(model: Model, region: Region, pending: Any, explore: bool, seed: int) -> SearchSpace:
    waiting = pending_points(model, pending)
    failure = None if model.failures is None else model.failures.form
    if failure is None and model.runs is not None:
        failure = failure_probability(model.runs, seed)
    made = waiting[:0] if model.runs is None else model.runs.x
    if model.runs is not None and not explore and not region.continuous.any():
        # No point is next to a run here, so an optimum that has been run is given as it is.
        made = made[~np.isfinite(model.runs.y).all(axis=1)]
    return SearchSpace(region, made, waiting, failure, _SAME_RUN if explore else _SAME_RUN / 10)


def _require_attainable(request: Request, explore: bool) -> None:
    """Refuse limits that the model meets nowhere. When exploring, refuse them only if its error bars agree."""
    model, goal, space = request.model, request.goal, request.space
    if not goal.limits:
        return
    first = goal.limits[0]
    towards_limits = Goal((Objective(first.output, 1.0 if np.isfinite(first.high) else -1.0),), goal.limits)
    anywhere = replace(space, made=space.made[:0], pending=space.pending[:0])
    search = replace(request, goal=towards_limits, space=anywhere, count=1)
    closest = next_points(ModelOptimum(), search)
    if not len(closest) or towards_limits.feasible(y := model.form(closest), model.outputs)[0]:
        return
    reached = listing(f"{each.output} = {y[0, model.outputs.index(each.output)]:.6g}" for each in goal.limits)
    message = f"By the model, no point meets {goal.limits_text}: the nearest has {reached}."
    likeliest = next_points(ExpectedImprovement(), search) if explore else closest
    probability = goal.probability_of_feasibility(model, np.vstack([closest, likeliest])).max()
    if not explore or probability < _NEGLIGIBLE:
        raise LocumError(f"{message} Loosen the limits, or widen the inputs' ranges.")
    notify(f"{message} Its error bars leave a chance of {probability:.1%} at best.")


def _notify_if_run_already(model: Model, region: Region, optimum: Matrix) -> None:
    if len(optimum) and model.runs is not None:
        distance, row = nearest(region.coordinates(optimum), region.coordinates(model.runs.x))
        if distance.item() < _SAME_RUN:
            beside = " This point is next to it." if distance.item() else ""
            notify(f"The optimum has been run already, as {named_rows([row.item()])} of the runs.{beside}")


def _notice_of_counts(model: Model, region: Region) -> str:
    """Which inputs were kept whole although the user never declared them so; empty if none."""
    whole = [j for j, each in zip(region.free, region.space.variables, strict=True) if each.whole]
    names = [repr(model.inputs[j].name) for j in whole if _is_count(model, j) and not model.inputs[j].marginal]
    if not names:
        return ""
    return (
        f"Kept {listing(names)} whole, as in every run. For values in between, declare the range in the inputs "
        "of the fit."
    )


def _is_count(model: Model, j: int) -> bool:
    return is_count(model.inputs[j], None if model.runs is None else model.runs.x[:, j])


def _table(request: Request, points: Matrix) -> pd.DataFrame:
    model, failure = request.model, request.space.failure
    x = model.decode(points)
    for j, each in enumerate(model.inputs):
        if _is_count(model, j) and not (points[:, j] % 1).any():
            x[each.name] = points[:, j].astype(int)
    ends = [np.reshape(np.asarray(values), (len(x), -1)) for values in (model.predict(x), *model.interval(x))]
    results = [
        (name + suffix, values[:, o])
        for o, name in enumerate(model.outputs)
        for suffix, values in zip(("", "_low", "_high"), ends, strict=True)
    ]
    if request.goal.limits:
        results.append(("probability", request.goal.probability_of_feasibility(model, points)))
    if failure is not None:
        results.append(("failure_probability", failure(points)[:, 0]))
    results.append(("inside", np.asarray(model.inside(x))))
    columns = dict(x.items())
    for name, values in results:
        while name in columns:
            name += "_"
        columns[name] = values
    return type(x)(columns)
