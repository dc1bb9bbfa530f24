"""No analysis claims to know the effect of something that the runs never tried."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import locum
from locum import PCE, LocumError, LocumWarning

pytestmark = pytest.mark.filterwarnings("ignore::locum.LocumWarning")

SPEED = np.linspace(0, 1, 24)
ANALYSES = [locum.moments, locum.sobol, locum.propagate]


def model_with(column, declared, y=SPEED, **options):
    x = pd.DataFrame({"speed": SPEED, "other": np.resize(column, 24)})
    return locum.fit(x, y, PCE(degree=1), inputs={"speed": (0, 1), "other": declared}, cv=3, **options)


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("keep_runs", [True, False])
@pytest.mark.parametrize(
    ("column", "declared", "words"),
    [
        ([20.0], stats.norm(20, 3), "'other' was 20 in every run"),
        ([0], {"values": [0, 1], "probabilities": [0.9999, 0.0001]}, "'other' was 0 in every run"),
        (["dry", "wet"], ["dry", "wet", "icy"], "'other' at icy"),
    ],
)
def test_values_that_the_model_knows_nothing_about_are_refused(analysis, keep_runs, column, declared, words, tmp_path):
    model_with(column, declared).save(tmp_path / "m.locum", runs=keep_runs)
    with pytest.raises(LocumError, match=f"{words}.*restrict"):
        analysis(locum.load(tmp_path / "m.locum"))


def test_a_constant_input_can_be_held_only_at_its_value():
    model = model_with([20.0, np.nextafter(20, 21)], None)
    assert locum.sobol(model).total == pytest.approx([1, 0])
    assert locum.sobol(model, {"other": 20}).total == pytest.approx([1, 0])
    with pytest.raises(LocumError, match="'other' was 20"):
        locum.moments(model, {"other": 25})


def test_runs_without_a_result_or_a_weight_have_tried_nothing():
    switch = np.arange(24) % 8 == 3
    y = pd.DataFrame({"drag": SPEED, "wear": np.where(switch, np.nan, SPEED)})
    for model in (model_with(1 * switch, range(2), y), model_with(1 * switch, range(2), weights=1.0 * ~switch)):
        with pytest.raises(LocumError, match="'other' was 0"):
            locum.sobol(model)


def test_restriction_describes_the_tried_values_and_gives_no_index_for_a_constant():
    with pytest.warns(LocumWarning, match="Only the values that were run"):
        indices = locum.sobol(model := model_with([0], range(2)), restrict=True, samples=2**12)
    assert indices.total[0] == pytest.approx(1, abs=0.02)
    assert np.isnan([indices.first[1], indices.total[1], indices.total_doubt[1][1]]).all()
    effect = locum.propagate(model, restrict=True, samples=256).effect("other")
    np.testing.assert_allclose(effect.mean, [0.5, np.nan], atol=0.01)


def test_an_untried_listed_value_leaves_its_probability_in_doubt():
    model = model_with([1, 2, 3], {"values": [1, 2, 3, 4], "probabilities": [0.3, 0.3, 0.3, 0.1]})
    with pytest.warns(LocumWarning, match="cannot tell .* 'other' at 4"):
        indices = locum.sobol(model)
    np.testing.assert_allclose(indices.total_doubt, [[0, 0], [1, 1]])
    assert locum.moments(model).surrogate_error == np.inf
    assert locum.propagate(model).probability_doubt(0.7) == pytest.approx((0.2, 0.4), abs=0.01)


def test_a_value_between_the_levels_of_a_continuous_input_is_interpolated():
    assert locum.moments(model_with([1, 2, 3], (1, 3)), {"other": 2.5}).surrogate_error < 1e-4


@pytest.mark.parametrize(
    ("column", "declared", "words"),
    [([5.0, 5.01, 5.02], (0, 10), "beyond the runs' range"), (2 * SPEED, (0, 2), "no run varied 'other' apart from")],
)
def test_an_input_that_barely_varied_or_never_alone_has_no_certain_index(column, declared, words):
    with pytest.warns(LocumWarning, match=words):
        assert locum.sobol(model_with(column, declared)).total_doubt[1][1] == 1


@pytest.mark.parametrize("technique", ["gp", PCE(degree=1)])
def test_runs_that_vary_one_input_at_a_time_give_no_interactions(technique):
    steps = np.linspace(-1, 1, 8)[:, None, None] * np.eye(3)
    x = pd.DataFrame(np.vstack([np.zeros(3), *steps]), columns=list("abc"))
    model = locum.fit(x, x.a + 2 * x.b + 9 * x.a * x.c, technique, effort=1, cv=3)
    with pytest.warns(LocumWarning, match="one input at a time"):
        indices = locum.sobol(model, samples=2**11)
    np.testing.assert_allclose(indices.first, [0.2, 0.8, 0], atol=0.02)
    np.testing.assert_array_equal(indices.second, np.where(np.eye(3), 0, np.nan))
    assert np.isnan(indices.total).all() and (indices.first_doubt[1] == 1).all()
    assert locum.propagate(model, samples=256).probability_doubt(5) == (0, 1)
    assert locum.sobol(model, {"b": 0, "c": 0}, samples=256).total == pytest.approx([1, 0, 0], abs=0.02)
