"""The expected error is that of the final model against the noise-free truth."""

from pathlib import Path

import numpy as np
import pytest
from samples import grid, quiet_fit, smooth
from toy_techniques import Plane, slope, uniform

import locum
from locum.model.summary import summarise

FRESH = uniform(2000, 2, 1)


def waves(x):
    return np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1])


def noise(rows, size):
    return np.random.default_rng(3).normal(0, size, rows)


def test_noise_is_in_the_measured_error_but_not_in_the_expected_one():
    x = uniform(200, 2)
    model = locum.fit(x, smooth(x) + noise(200, 0.1), "gp", effort=1)
    errors, true = model.errors, model.validate(FRESH, smooth(FRESH)).rrms
    assert errors.expected_low < true < errors.expected_high < errors.rrms
    assert errors.noise == pytest.approx(0.1 / model.runs.y.std(), rel=0.15)
    assert errors.runs_to_halve == 600  # noise averages out as the root of the number of runs
    assert "Noise of about" in summarise(model)[0].outlook


def test_a_model_that_is_too_simple_expects_its_bias():
    model = locum.fit(x := uniform(100, 2), smooth(x), Plane())
    assert model.errors.expected == pytest.approx(model.validate(FRESH, smooth(FRESH)).rrms, rel=0.4)
    assert "More runs would hardly" in summarise(model)[0].outlook


@pytest.mark.parametrize("technique", ["gp", "piecewise_linear", locum.PCE(degree=4)])
def test_a_fit_to_pure_noise_is_no_better_than_the_mean(technique):
    model = locum.fit(uniform(40, 2), noise(40, 1.0), technique, effort=1)
    assert summarise(model)[0].verdict == "no better than the mean"


def test_on_a_grid_it_is_the_error_between_the_nodes_and_not_across_a_missing_level():
    x, ratios = grid(7, 6), []
    for response in (lambda x: 1 / (1 + 8 * ((x - 0.4) ** 2).sum(axis=1)), lambda x: np.tanh(6 * (x @ [1, -1])), waves):
        model = locum.fit(x, response(x), "gp")
        ratios.append(
            np.array([model.errors.expected, model.errors.rrms]) / model.validate(FRESH, response(FRESH)).rrms
        )
    expected, measured = np.median(ratios, axis=0)
    assert 0.5 < expected < 3 < measured


def test_a_wrong_cell_is_left_out_of_the_verdict():
    x = uniform(40, 2)
    y = 2 + smooth(x)
    y[5] *= 1000
    model = quiet_fit(x, y, effort=1)
    assert model.errors.expected < 0.01 and model.errors.rrms > 0.9
    assert "times better" in summarise(model)[0].verdict


def test_empty_corners_of_the_box_do_not_count():
    x = (box := uniform(90, 2))[box.sum(axis=1) < 1]
    model = locum.fit(x, waves(x), "gp", effort=1)
    assert model.errors.expected < 0.1 * model.validate(FRESH, waves(FRESH)).rrms


def test_each_output_has_its_own_and_a_constant_has_none():
    x = uniform(30, 2)
    errors = quiet_fit(x, {"plane": slope(x), "waves": waves(x), "fixed": np.ones(30)}, Plane()).errors
    assert errors["plane"].expected < 1e-5 and errors["waves"].expected > 0.5 and np.isnan(errors["fixed"].expected)


def test_a_test_set_and_a_model_of_format_1_give_their_rrms():
    errors = locum.fit(x := uniform(30, 2), smooth(x), Plane()).validate(FRESH, smooth(FRESH))
    stored = locum.load(Path(__file__).parents[1] / "storage" / "format_1" / "gp.locum").errors
    for each in (errors, stored):
        np.testing.assert_array_equal([each.expected, each.expected_high], [each.rrms] * 2)


def test_a_study_of_a_noisy_simulator_can_meet_a_tolerance_below_the_noise():
    random = np.random.default_rng(0)
    call = {"tolerance": 0.15, "budget": 200, "vectorized": True, "effort": 1}
    model = locum.adapt(lambda x: slope(x) + random.normal(0, 0.2, len(x)), [(0, 1)] * 2, "gp", **call)
    assert model.details["study"]["stopped"] == "tolerance"
    assert model.validate(FRESH, slope(FRESH)).rrms < 0.15 < model.errors.rrms
