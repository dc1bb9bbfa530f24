"""A new acquisition rule is one class, which the study loop and `suggest` take as it is."""

import numpy as np
import pytest

import locum
from locum.acquisition import AcquisitionRule, ModelPosterior, maximize

QUICK = {"technique": "gp", "effort": 1, "transform": None}


class Contour(AcquisitionRule):
    """Runs where the sign of the output is most in doubt (the U function of Echard, Gayton and Lemaire 2011)."""

    def propose(self, request):
        posterior, rest = ModelPosterior(request.model), request
        while rest.count:
            point = maximize(lambda x: -abs(posterior.marginals(x)["y"].z_score(0.0)), rest.space, rest.rng)
            rest = rest.with_pending(point)
        return rest.space.pending[len(request.space.pending) :]

    def is_finished(self, model, goal, space):
        return (abs(model.runs.y) < 1e-3).sum() >= 6


def ring(x):
    return x[0] ** 2 + x[1] ** 2 - 0.5


def test_the_loop_runs_a_rule_until_it_is_finished_and_resumes_it(tmp_path):
    call = {"acquisition": Contour(), "initial": 12, "batch": 2, "workers": 2, "journal": tmp_path / "a.jsonl", **QUICK}
    assert locum.adapt(ring, [(0, 1)] * 2, budget=14, **call).details["study"]["stopped"] == "budget"
    model = locum.adapt(ring, [(0, 1)] * 2, budget=40, **call)
    assert model.details["study"]["stopped"] == "acquisition" and len(model.runs) < 30
    assert abs(model.runs.y[12:]).max() < 0.05
    points = locum.suggest(model, 3, acquisition=Contour())
    np.testing.assert_allclose(points.x0**2 + points.x1**2, 0.5, atol=0.01)


def test_a_rule_is_given_every_objective():
    goals = []

    class Random(AcquisitionRule):
        def propose(self, request):
            goals.append([(each.output, each.sign) for each in request.goal.objectives])
            return request.rng.permutation(request.space.candidates(64, request.rng))

    wishes = {"maximize": "life", "minimize": ["mass", 2], "outputs": ["life", "mass", "cost"]}
    model = locum.adapt(
        lambda x: [x[0], x[0] ** 2, -x[0]], [(0, 1)], "pce", acquisition=Random(), budget=6, initial=5, **wishes
    )
    assert goals == [[("life", -1), ("mass", 1), ("cost", 1)]] and len(model.runs) == 6


def test_a_rule_that_returns_no_table_of_points_is_refused():
    class Faulty(AcquisitionRule):
        def propose(self, request):
            return [[np.nan]]

    with pytest.raises(locum.LocumError, match=r"Faulty\.propose must return"):
        locum.adapt(np.sum, [(0, 1)], "pce", acquisition=Faulty(), budget=6, initial=5)
