"""Mixtures of experts: finding regimes, dividing large samples, and blending."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from samples import quiet_fit, smooth

import locum
from locum.forms import Affine
from locum.forms.blend import Blend
from locum.techniques.response_surface import ResponseSurface
from locum.training import Job, Transform, train

QUERIES = np.random.default_rng(1).random((2000, 2))


def points(rows):
    return np.random.default_rng(0).random((rows, 2))


def beyond(x):
    return x[:, 1] - 0.3 - 0.5 * x[:, 0] ** 2


def jump(x):
    return np.where(beyond(x) > 0, 2 + np.cos(3 * x[:, 1]) * x[:, 0], smooth(x) - 1)


def fit(x, y, technique="mixture", **options):
    return quiet_fit(x, y, technique, **{"cv": None, "effort": 1, "transform": None} | options)


def sizes(model):
    return sorted(cluster["rows"] for cluster in model.details["outputs"]["y"]["clusters"])


@pytest.fixture(scope="module")
def two_regimes():
    return fit(points(120), jump(points(120)))


def test_every_run_joins_its_own_regime(two_regimes):
    assert sizes(two_regimes) == sorted(np.bincount(beyond(points(120)) > 0))


def test_it_halves_a_single_processes_median_error_at_a_jump(two_regimes):
    ours, single = (
        m.validate(QUERIES, jump(QUERIES)) for m in (two_regimes, fit(points(120), jump(points(120)), "gp"))
    )
    assert ours.median < 0.5 * single.median
    assert ours.rms < single.rms


def test_error_bars_cover_the_uncertain_boundary(two_regimes):
    std, near = two_regimes.std(QUERIES), abs(beyond(QUERIES)) < 0.02
    assert np.mean(abs(two_regimes.predict(QUERIES) - jump(QUERIES))[near] < 2 * std[near]) > 0.8
    assert np.median(std[near]) > 100 * np.median(std)


def test_held_out_predictions_include_the_gates_errors(two_regimes):
    runs = two_regimes.runs
    residuals = train(locum.Mixture(), runs, Job(effort=1, held_out=True, transform=Transform())).held_out - runs.y
    assert 0.4 < np.sqrt(np.mean(residuals**2)) / two_regimes.validate(QUERIES, jump(QUERIES)).rms < 2.5


def test_the_boundary_sharpens_with_rows_beyond_those_searched():
    x = points(5000)
    model = fit(x, jump(x), locum.Mixture(expert="pce"))
    assert np.mean(abs(model.predict(QUERIES) - jump(QUERIES)) > 0.5) < 0.005


def test_three_levels_are_three_clusters():
    x = np.linspace(0, 1, 60)
    assert sizes(fit(x, np.floor(2.999 * x) ** 2)) == [20, 20, 20]


@pytest.mark.parametrize("noise", [0, 0.3])
def test_one_regime_is_left_whole(noise):
    x = points(100)
    assert sizes(fit(x, smooth(x) + np.random.default_rng(2).normal(0, noise, 100))) == [100]


def test_a_category_can_be_the_gate():
    x = pd.DataFrame({"a": np.linspace(0, 1, 60), "kind": ["p", "q", "r"] * 20})
    y = np.where(x.kind == "q", np.sin(9 * x.a) + 3, x.a**2)
    np.testing.assert_allclose(fit(x, y, locum.Mixture(clusters=2)).predict(x), y, atol=0.02)


def test_large_clusters_are_halved_and_meet_smoothly():
    x = points(2000)
    model = fit(x, smooth(x), locum.Mixture(expert=ResponseSurface(), clusters=1, most_rows=300))
    assert len(sizes(model)) >= 8
    assert max(sizes(model)) <= 300
    whole = fit(x, smooth(x), ResponseSurface())
    assert model.validate(QUERIES, smooth(QUERIES)).rms < 0.3 * whole.validate(QUERIES, smooth(QUERIES)).rms
    line = np.linspace(0, 1, 5000)[:, None] * [1, 1]
    assert abs(np.diff(model.gradient(line), axis=0)).max() < 0.05


def test_clusters_too_small_for_an_expert_are_merged():
    x = np.vstack([points(12), [[40, 40]]])
    with pytest.warns(locum.LocumWarning, match="3 clusters were asked for, and the runs suffice for 2"):
        model = locum.fit(x, smooth(x), locum.Mixture(clusters=3), cv=None, effort=1, transform=None)
    assert min(sizes(model)) >= 5


def test_what_the_expert_cannot_honour_is_refused():
    with pytest.raises(locum.LocumError, match="cannot honour noise_variance"):
        fit(points(30), smooth(points(30)), locum.Mixture(expert="network"), noise_variance=0.1)


def test_an_expert_without_weight_is_not_evaluated():
    seen = []

    @dataclass(frozen=True, eq=False, repr=False)
    class Watched(Affine):
        def push(self, x, dx):
            seen.extend(x.ravel())
            return super().push(x, dx)

    blend = Blend(Affine([[1.0]], [0.0]), Affine([[0.0]], [5.0]), Watched([[0.0]], [7.0]))
    assert blend(np.array([[-3.0], [-1.0], [0.0], [1.0]])).ravel().tolist() == [5, 5, 6, 7]
    assert seen == [0, 1]


@dataclass(frozen=True, kw_only=True)
class DisbelievesItsExtremes(ResponseSurface):
    def fit(self, sample, job):
        return replace(super().fit(sample, job), outliers=(int(sample.y.argmin()), int(sample.y.argmax())))


def test_the_experts_outliers_are_given_as_rows_of_the_whole_sample():
    x = points(200)
    runs = quiet_fit(x, smooth(x), "response_surface", cv=None).runs
    fit = train(locum.Mixture(expert=DisbelievesItsExtremes(), clusters=2), runs, Job(effort=1, transform=Transform()))
    assert {runs.y.argmin(), runs.y.argmax()} < set(fit.outliers) and len(fit.outliers) <= 4
