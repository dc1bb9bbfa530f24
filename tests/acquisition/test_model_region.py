"""Where `suggest` puts points: counts, digits, mixtures and inputs of many decades."""

import numpy as np
import pandas as pd
import pytest

import locum

pytestmark = pytest.mark.filterwarnings("ignore::locum.LocumWarning")

SHARES = ["sand", "cement", "gravel", "water"]
OPTIMUM = {"minimize": True, "explore": False}


def quadratic_model(x, y, **options):
    return locum.fit(x, y, locum.PCE(degree=2), cv=None, transform=None, **options)


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"plies": rng.integers(3, 10, 24), "span": rng.uniform(100, 900, 24), "gap": rng.random(24) / 1e4})
    return quadratic_model(x, (x.plies - 6.3) ** 2 + (x.span / 400 - 1.23456789) ** 2 + (1e4 * x.gap - 1 / 3) ** 2)


def test_counts_stay_whole_unless_the_user_says_otherwise(panel):
    with pytest.warns(locum.LocumWarning, match="Kept 'plies' whole"):
        assert locum.suggest(panel, **OPTIMUM).plies.tolist() == [6]
    assert locum.suggest(panel, 4).plies.dtype.kind == "i"
    assert locum.suggest(panel, inputs={"plies": (6.5, None)}, **OPTIMUM).plies.tolist() == [7]
    between = {"plies": {"distribution": "uniform", "low": 3, "high": 9}}
    assert locum.suggest(panel, inputs=between, **OPTIMUM).plies[0] == pytest.approx(6.3, abs=0.01)


def test_values_have_the_digits_that_matter_and_stay_in_range(panel):
    best = locum.suggest(panel, **OPTIMUM)
    assert (best.span[0], best.gap[0]) == (493.8, 3.333e-05)
    edge = locum.suggest(panel, inputs={"span": (100, 1000 / 3)}, **OPTIMUM)
    assert edge.span[0] == 333.3 and edge.y[0] == panel.predict(edge)[0]


def test_the_optimum_of_a_full_grid_of_counts_is_the_run_itself():
    x = pd.DataFrame([(a, b) for a in range(1, 5) for b in range(2, 6)], columns=["ribs", "spars"])
    model = quadratic_model(x, (x.ribs - 2.2) ** 2 + (x.spars - 3.9) ** 2)
    with pytest.warns(locum.LocumWarning, match="run already, as row 6"):
        assert locum.suggest(model, **OPTIMUM).iloc[0, :2].tolist() == [2, 4]
    with pytest.raises(locum.LocumError, match="Kept 'ribs', 'spars' whole"):
        locum.suggest(model)


def test_small_values_of_a_wide_input_are_not_taken_for_repeats():
    choices = [10.0**power for power in range(-14, 1, 2)]
    model = locum.adapt(lambda x: np.log10(x[0]), [{"values": choices}], "lookup", budget=8, initial=8, cv=None)
    assert sorted(model.runs.x[:, 0]) == choices
    dose = np.append(0, np.geomspace(1e-9, 1, 10))
    points = locum.suggest(locum.fit(dose, np.log(dose + 1e-10), "piecewise_linear", cv=2), 6)
    assert (points.x0 < 1e-3).sum() >= 2 and not set(points.x0) & set(dose)


def mixture(shares):
    x = pd.DataFrame(shares, columns=SHARES)
    return locum.fit(x, x @ [4, 1, 2, 3], "gp", effort=1, cv=None, transform=None)


@pytest.fixture(scope="module")
def concrete():
    return mixture(100 * np.random.default_rng(3).dirichlet(np.ones(4), 24))


@pytest.mark.parametrize("wish", [{}, {"maximize": True}, OPTIMUM])
@pytest.mark.parametrize(
    "inputs",
    [{}, {"water": (10, 15)}, {"water": 12.5}, {"sand": 30, "water": 20}, dict.fromkeys(SHARES, (24, 26))],
    ids=str,
)
def test_any_share_can_be_limited_or_held_and_the_shares_add_up(concrete, inputs, wish):
    recipes = locum.suggest(concrete, 2, inputs=inputs, **wish)[SHARES]
    np.testing.assert_allclose(recipes.sum(axis=1), [100, 100], atol=1e-9)
    assert recipes.equals(recipes.round(4)) and recipes.min(axis=None) >= 0
    for name, allowed in inputs.items():
        assert recipes[name].between(np.min(allowed), np.max(allowed)).all()


def test_the_best_mixture_is_that_of_the_linear_programme(concrete):
    ranges = {"sand": (10, 40), "cement": (5, 50), "gravel": (10, 30), "water": (15, 25)}
    best = locum.suggest(concrete, inputs=ranges, **OPTIMUM).loc[0, SHARES]
    assert best.tolist() == pytest.approx([10, 50, 25, 15], abs=0.05)


@pytest.mark.parametrize(
    "inputs", [{"sand": 55, "water": 50}, {"sand": (50, 60), "cement": (51, 60)}, dict.fromkeys(SHARES, 20)], ids=str
)
def test_impossible_shares_are_refused_by_name(concrete, inputs):
    with pytest.raises(locum.LocumError, match=r"No point keeps that with sand.*cement.*gravel.*water"):
        locum.suggest(concrete, inputs=inputs)


def test_a_mixture_of_many_shares_still_has_points():
    x = np.random.default_rng(0).dirichlet(np.ones(16), 40)
    model = locum.fit(x, x @ np.arange(16), locum.PCE(degree=1), inputs=[(0, 1)] * 16, cv=None)
    points = locum.suggest(model, 5).to_numpy()[:, :16].astype(float)
    np.testing.assert_allclose(points.sum(axis=1), np.ones(5))
    assert points.min() >= 0
