"""Small inputs on which surrogate tools are known to fail, for every technique that each can touch.

Those particular to polynomial chaos, Sobol indices, grids, hulls, kernels and exports are tested with them.
"""

import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from samples import TECHNIQUES, fitted, grid, ground, honouring, quiet_fit, smooth

import locum
from locum.training import Request

each_technique = pytest.mark.parametrize("name", TECHNIQUES)
SCATTERED = [name for name in TECHNIQUES if name not in ("lookup", "tension_spline", "tensor", "tensor_gp")]


def quick(x, y, name, **options):
    return quiet_fit(x, y, name, **{"cv": None, "effort": 1} | options)


@cache
def plain(name):
    """A technique's points, query points, and its model of `smooth` with nothing amiss."""
    x = ground(name).x
    return x, ground(name).queries, quick(x, smooth(x), name)


def assert_same(model, other, queries, atol=1e-9):
    np.testing.assert_allclose(model.predict(queries), other.predict(queries), rtol=0, atol=atol)


@each_technique
def test_a_row_repeated_exactly_or_nearly_changes_nothing(name):
    x, queries, model = plain(name)
    more = np.vstack([x, x[3], x[8] + 1e-12])
    assert_same(quick(more, smooth(more), name), model, queries)


@each_technique
def test_a_row_repeated_with_other_outputs_is_noise(name):
    x, _, _ = plain(name)
    more, y = np.vstack([x, x[3]]), np.append(smooth(x), 1.1 * smooth(x)[3])
    y[3] *= 0.9
    model = quick(more, y, name)
    assert model.predict(x[3:4]) == pytest.approx(smooth(x)[3], rel=0.1, abs=0.05)
    assert sum(f"rows 3, {len(x)}" in notice for notice in model.details["notices"]) == 1
    if name in honouring(Request.EXACT):
        with pytest.raises(locum.LocumError, match=f"rows 3, {len(x)}"):
            quick(more, y, name, exact=True)


@each_technique
def test_each_output_is_as_if_alone_beside_constant_huge_and_failed_ones(name):
    x, queries, alone = plain(name)
    y = np.column_stack([np.full(len(x), 0.1), smooth(x), 1e6 * x[:, 0] ** 2])
    y[[4, 11], 2] = np.nan
    model = quick(x, y, name)
    assert (model.predict(queries)[:, 0] == 0.1).all()
    assert np.isnan(model.validate(x, y).r2[0])
    np.testing.assert_array_equal(model.predict(queries)[:, 1], alone.predict(queries))
    assert [entry["distinct_rows"] for entry in model.details["outputs"].values()] == [len(x), len(x), len(x) - 2]
    assert any("'y2'" in notice and "4, 11" in notice for notice in model.details["notices"])


@each_technique
def test_a_fixed_input_is_set_aside_and_leaving_its_value_is_outside(name):
    x, queries, alone = plain(name)
    model = quick(np.insert(x, 0, 0.1, axis=1), smooth(x), name)
    moved = np.insert(queries, 0, 0.9, axis=1)
    np.testing.assert_allclose(model.predict(moved), alone.predict(queries), rtol=0, atol=1e-9)
    assert not model.inside(moved).any()
    assert model.inside(np.insert(queries, 0, 0.1, axis=1)).all()


@each_technique
def test_inputs_shifted_by_a_timestamp_give_the_same_model(name):
    x, queries = (np.round(points * 420) for points in plain(name)[:2])  # whole, so that the shift is exact
    near, far = (quick(x + shift, smooth(x / 420), name, transform=None) for shift in (0, 1.7e9))
    np.testing.assert_allclose(far.predict(queries + 1.7e9), near.predict(queries), atol=1e-6)
    np.testing.assert_allclose(far.std(queries + 1.7e9), near.std(queries), rtol=1e-3, atol=1e-6)
    if near.form.differentiable:
        np.testing.assert_allclose(far.gradient(queries + 1.7e9), near.gradient(queries), atol=1e-6)


def layouts(x):
    frozen = x.copy()
    frozen.flags.writeable = False
    return [frozen, x.astype(np.float32), x.astype(np.int32), np.repeat(x, 2, axis=0)[::2], np.asfortranarray(x)]


@each_technique
def test_the_arrays_layout_does_not_matter_and_the_caller_keeps_them(name):
    x = np.round(plain(name)[0] * 420)
    y = smooth(x / 420)
    given_x, given_y = np.asfortranarray(x, np.float32), np.repeat(y, 2)[::2]
    model, other = quick(x.copy(), y, name), quick(given_x, given_y, name)
    assert (given_x == x).all() and (given_y == y).all()
    given_x[:], given_y[:] = 0, 0
    for points in layouts(x):
        np.testing.assert_array_equal(other.predict(points), model.predict(x))
        np.testing.assert_array_equal(other.std(points), model.std(x))
        np.testing.assert_array_equal(points, x)


def test_zeroing_the_table_after_the_fit_changes_nothing():
    x, queries, _ = plain("pce")
    for given in [*layouts(np.round(x * 420))[1:], np.round(x * 420)]:
        model = quick(given, smooth(x), "pce")
        given[:] = 0
        np.testing.assert_array_equal(model.runs.x, np.round(x * 420))
        assert model.inside(queries * 420).all()


def results(model, x):
    parts = [model.predict(x), model.std(x), *model.interval(x)]
    return np.column_stack([*parts, model.gradient(x)] if model.form.differentiable else parts)


@each_technique
def test_a_query_row_does_not_depend_on_its_neighbours(name):
    _, queries, model = plain(name)
    together = results(model, queries)
    crowd = np.vstack([queries, queries, queries[:1] + 1e9, queries[:1] * np.nan, queries[:1] * np.inf])
    beside, apart = results(model, crowd), np.vstack([results(model, row[None]) for row in queries])
    assert np.isfinite(together).all() and np.isnan(beside[-2:]).all()
    for other in (beside[: len(queries)], apart):
        np.testing.assert_allclose(other, together, rtol=1e-6, atol=1e-6)


def test_a_range_given_backwards_names_its_input():
    x = 5409 + 100 * plain("pce")[0]
    with pytest.raises(locum.LocumError, match="'span'"):
        locum.fit(x, x[:, 0], inputs={"chord": (5409, 5518), "span": (5518, 5409)})


@each_technique
def test_workers_do_not_change_a_model_nor_a_held_out_output_its_folds_prediction(name):
    x = plain(name)[0]
    y = np.exp(smooth(x))  # positive, so that the choice of logs is at stake
    model = quick(x, y, name, cv=2)
    row = np.flatnonzero(np.isfinite(model.held_out[:, 0]) | (name == "lookup"))[0]
    with ThreadPoolExecutor(2) as executor:
        changed = quick(x, np.where(np.arange(len(x)) == row, -50, y), name, cv=2, executor=executor)
    np.testing.assert_array_equal(changed.held_out[row], model.held_out[row])
    assert not np.allclose(changed.predict(x), model.predict(x))


@pytest.mark.parametrize("name", [name for name in TECHNIQUES if name not in ("lookup", "tension_spline")])
def test_the_error_falls_as_a_grid_is_refined(name):
    queries = np.random.default_rng(0).random((500, 2))
    grids = (grid(side, side) for side in (4, 8, 16))
    errors = [quick(x, smooth(x), name).validate(queries, smooth(queries)).rrms for x in grids]
    assert errors[0] < 0.8
    assert all(finer < max(coarser, 1e-3) for coarser, finer in pairwise(errors))


@pytest.mark.parametrize("name", [name for name in SCATTERED if name != "piecewise_linear"])
def test_thirty_inputs_do_not_collapse_to_the_mean(name):
    x, queries = np.random.default_rng(0).random((2, 300, 30))
    y, true = (((points - 0.3) ** 2).sum(axis=1) for points in (x, queries))
    assert quick(x, y, name).validate(queries, true).rrms < 0.9


@pytest.mark.parametrize("name", SCATTERED)
def test_pure_noise_is_not_reported_as_signal(name):
    random = np.random.default_rng(0)
    x = random.random((40, 3 if name == "piecewise_linear" else 10))
    assert quick(x, random.normal(size=40), name, cv=3).errors.rrms > 0.85


def test_a_far_outlier_and_too_few_rows_do_not_stop_a_fit():
    x, queries, _ = plain("gp")
    far = np.vstack([x, [50, 50]])
    model = quick(far, np.append(smooth(x), 0.0), locum.Mixture(clusters=3))
    assert model.validate(queries, smooth(queries)).rrms < 0.2
    with pytest.raises(locum.LocumError, match=r"network needs \d+ distinct runs"):
        quick(x[:4], smooth(x[:4]), "network")
    model = quick(x[:4], smooth(x[:4]), locum.Auto(techniques=["network", "gp"]), effort=3)
    assert "network needs" in json.dumps(model.details, default=str)


def test_every_technique_reloads_to_the_same_bits_in_a_new_process(tmp_path):
    for name in TECHNIQUES:
        model, queries = fitted(name)
        model.save(tmp_path / f"{name}.locum")
        np.save(tmp_path / f"{name}.npy", queries)
    script = (
        "import locum, numpy as np, sys\n"
        "for name in sys.argv[1:]:\n"
        "    model, x = locum.load(name + '.locum'), np.load(name + '.npy')\n"
        "    np.save(name, [model.predict(x), model.std(x)])"
    )
    subprocess.run([sys.executable, "-c", script, *TECHNIQUES], cwd=tmp_path, check=True)
    for name in TECHNIQUES:
        model, queries = fitted(name)
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), [model(queries), model.std(queries)], name)


@pytest.mark.parametrize("name", ["gp", "sparse_gp", "sparse_pce", "piecewise_linear"])
def test_three_thousand_rows_make_a_small_file_and_many_queries_take_little_memory(name, tmp_path):
    x, queries = np.random.default_rng(0).random((3000, 2)), np.random.default_rng(1).random((50_000, 2))
    model = quick(x, smooth(x), name, transform=None)
    model.save(tmp_path / "m.locum")
    assert (tmp_path / "m.locum").stat().st_size < 600_000
    model.predict(queries[:100])
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a table of queries by runs would take 1.2 GB


@pytest.mark.parametrize("name", ["pce", "gp", "auto"])
@pytest.mark.parametrize("rare", [{"alloy": "gold"}, {"flap": 1.0}])
def test_a_value_that_one_run_alone_has_spoils_nothing(name, rare):
    x = pd.DataFrame(np.random.default_rng(1).random((240, 2)), columns=["a", "b"])
    x = x.assign(alloy=["al", "ti", "fe"] * 80, flap=0.0)
    y = (np.sin(3 * x["a"]) + x["b"] ** 2 + (x["alloy"] == "ti")).to_numpy()
    usual = quiet_fit(x[:40], y[:40], name, cv=None, effort=1).validate(x[40:], y[40:]).rrms
    x.loc[0, list(rare)] = list(rare.values())
    model = quiet_fit(x[:40], y[:40], name, cv=None, effort=1)
    assert model.validate(x[40:], y[40:]).rrms < 3 * usual


def test_the_log_of_an_input_is_not_taken_for_that_of_an_output_of_its_name():
    x = pd.DataFrame({"load": np.geomspace(1, 100, 20)})
    y = np.log(x["load"]) - 2 + np.resize([0.3, -0.3], 20)
    model = quiet_fit(x, y, locum.PCE(degree=1), transform="log_inputs")
    low, high = model.interval(x)
    np.testing.assert_allclose((low + high) / 2, model(x), atol=1e-9)
