"""Designs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import locum
from locum import LocumError, LocumWarning, design
from locum.designs import METHODS, induced_weights

MIXED = {"a": (2, 5), "b": stats.norm(1, 2), "metal": ["al", "ti", "steel"]}


def options(method):
    return {"degree": 3} if method == "induced" else {}


@pytest.mark.parametrize("method", METHODS)
def test_a_design_is_repeatable_and_extends_without_repeats(method):
    first = design(MIXED, 12, method, **options(method))
    pd.testing.assert_frame_equal(first, design(MIXED, 12, method, **options(method)))
    more = design(MIXED, 15, method, existing=first[["metal", "b", "a"]], **options(method))
    both = pd.concat([first, more])
    assert len(both.drop_duplicates()) == 27
    assert both.a.between(2, 5).all() and set(both.metal) == set(MIXED["metal"])


@pytest.mark.parametrize("method", ["random", "lhs", "sobol", "halton"])
def test_points_follow_their_distribution(method):
    x = design([stats.gamma(2), (0, 1)], 500, method)
    assert stats.kstest(x[:, 0], stats.gamma(2).cdf).pvalue > 1e-3


def test_a_hypercube_is_latin_spread_out_and_stays_so_when_doubled():
    box = [(0, 1)] * 4
    first = design(box, 30)
    both = np.vstack([first, design(box, 30, existing=first)])
    for x in (first, both):
        assert (np.arange(len(x)) == np.sort((x * len(x)).astype(int), axis=0).T).all()
        plain = [pdist(stats.qmc.LatinHypercube(4, rng=seed).random(len(x))).min() for seed in range(20)]
        assert pdist(x).min() > 1.3 * max(plain)


def test_categories_stay_balanced():
    first = design(MIXED, 10)
    assert set(pd.concat([first, design(MIXED, 20, existing=first)]).metal.value_counts()) == {10}


@pytest.mark.parametrize("method", ["random", "sobol", "halton"])
def test_a_sequence_resumes_after_rounding_and_fills_in_a_lost_run(method):
    box = [(0, 1)] * 3
    whole = design(box, 24, method)
    np.testing.assert_array_equal(design(box, 8, method, existing=whole[:16].round(2)), whole[16:])
    np.testing.assert_array_equal(design(box, 2, method, existing=whole[1:16]), whole[[0, 16]])


def test_factorial_levels():
    coarse = design([(0, 1), (0, 2)], method="factorial", levels=[2, 3])
    assert coarse.tolist() == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]
    finer = design([(0, 1), (0, 2)], method="factorial", levels=3, existing=coarse)
    assert finer.tolist() == [[0.5, 0], [0.5, 1], [0.5, 2]]
    thirds = design([(0, 1)], method="factorial", levels=4).round(3)
    assert design([(0, 1)], method="factorial", levels=7, existing=thirds).ravel() * 6 == pytest.approx([1, 3, 5])
    with pytest.warns(LocumWarning, match="3 × 3"):
        assert len(design([(0, 1)] * 2, 10, "factorial")) == 9


def test_induced_sampling_conditions_hermite_degree_10():
    inputs = [stats.norm()] * 2

    def condition(x, weights=None):
        model = locum.fit(x, x[:, 0], locum.PCE(degree=10), inputs=inputs, weights=weights, cv=None)
        return model.details["outputs"]["y"]["condition"]

    x = design(inputs, 300, "induced", degree=10)
    assert condition(x, induced_weights(inputs, x, 10)) < min(10, condition(design(inputs, 300, "random")) / 10)


def test_induced_weights_restore_the_distribution():
    inputs = [stats.lognorm(0.3), stats.poisson(2), (0, 1)]
    x = design(inputs, 4000, "induced", degree=3)
    weights = induced_weights(inputs, x, 3)
    assert weights.mean() == pytest.approx(1, rel=0.05)
    np.testing.assert_allclose(np.average(x, axis=0, weights=weights), [np.exp(0.045), 2, 0.5], rtol=0.04)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (({"speed": (5518, 5409)}, 5), {}, "'speed'"),
        (([], 5), {}, "inputs must be"),
        (((0, 1), 5), {}, r"\[\(0, 1\)\]"),
        ((MIXED, None, "factorial"), {"levels": {"a": 2}}, "input 'b'"),
        ((MIXED, 2.5), {}, "whole number"),
        ((MIXED, 5, "sobel"), {}, "Did you mean 'sobol'"),
        ((MIXED, 5, "induced"), {}, "degree"),
        ((MIXED, 5, "factorial"), {}, "at least 12"),
        ((MIXED, 5), {"degree": 3}, "induced"),
        ((MIXED, 5), {"existing": [[3, 0, "wood"]]}, "'wood'"),
        ((MIXED, 5), {"existing": [[3, 0]]}, "2 columns"),
        (([(0, 1)] * 40, None, "factorial"), {"levels": 5}, "GB"),
        (([stats.cauchy()], 5, "induced"), {"degree": 2}, "finite variance"),
    ],
)
def test_mistakes_are_explained(arguments, keywords, message):
    with pytest.raises(LocumError, match=message):
        design(*arguments, **keywords)


GRID = {"bolts": range(3, 6), "gauge": {"values": [0.8, 1.0, 1.2, 1.6]}, "finish": ["raw", "coated"]}


@pytest.mark.parametrize("method", [method for method in METHODS if method != "factorial"])
def test_discrete_inputs_repeat_no_run_while_another_is_left(method):
    first = design(GRID, 17, method, **options(method))
    rest = design(GRID, 7, method, existing=first, **options(method))
    assert len(pd.concat([first, rest]).drop_duplicates()) == 24


@pytest.mark.parametrize("n", range(4, 25))
def test_a_hypercube_of_discrete_inputs_is_distinct_and_balanced(n):
    x = design(GRID, n, seed=n)
    assert not x.duplicated().any()
    assert max(np.ptp(column.value_counts()) for _, column in x.items()) <= 1


def test_unavoidable_repeats_are_announced_and_balanced():
    with pytest.warns(LocumWarning, match="only 24 .* 12 of the 36 points repeat"):
        x = design(GRID, 36)
    assert len(x.drop_duplicates()) == 24
    assert [set(column.value_counts()) for _, column in x.items()] == [{12}, {9}, {18}]


def test_many_switches_give_distinct_runs():
    assert len(np.unique(design([range(2)] * 18, 2000, "random"), axis=0)) == 2000


def test_rare_combinations_come_before_repeats_but_far_tails_do_not():
    switch = {"values": [0, 1], "probabilities": [0.99, 0.01]}
    assert len(np.unique(design([switch] * 2, 4), axis=0)) == 4
    with pytest.warns(LocumWarning, match="repeat"):
        counts = design([stats.poisson(4)], 1000)
    assert (counts.mean(), counts.var()) == pytest.approx((4, 4), rel=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_each_category_gets_its_share_to_within_one_run(seed):
    shares = pd.Series({"wet": 0.15, "dry": 0.6, "icy": 0.25})
    x = design({"speed": (5, 30), "road": {"values": shares.index, "probabilities": shares}}, 14, seed=seed)
    assert (abs(x.road.value_counts() - 14 * shares) < 1).all()


@pytest.mark.parametrize("method", METHODS)
def test_counts_are_integers_and_floats_stay_floats(method):
    inputs = {"span": (1, 9), "teeth": range(20, 24), "flaws": stats.binom(2, 0.4), "E": {"values": [7e10, 2e11]}}
    x = design(inputs | {"g": 9.81}, 16, method, **options(method))
    assert [kind.kind for kind in x.dtypes] == list("fiiff") and set(x.g) == {9.81}


def test_runs_outside_the_inputs_do_not_stand_in_for_points_on_their_edge():
    inputs = {"span": (0, 10), "gauge": {"values": [1 / 3, 2 / 3]}}
    made = pd.DataFrame({"span": [12, 0, 0], "gauge": [0.333333, 0.5, 0.666667]})
    left = design(inputs, method="factorial", levels={"span": 2}, existing=made)
    assert left.to_numpy().tolist() == [[0, 1 / 3], [10, 1 / 3], [10, 2 / 3]]


def test_levels_in_a_series_are_matched_by_name():
    x = design({"a": (0, 1), "b": (0, 1)}, method="factorial", levels=pd.Series({"b": 4, "a": 2}))
    assert x.nunique().tolist() == [2, 4]


@pytest.mark.parametrize(
    "existing",
    [
        pd.DataFrame({"x1": [5.0], "y": [np.nan], "x0": [0.0]}),
        pd.DataFrame({"x1": [5.0], "x0": [0.0]}).to_dict("records"),
        np.array([(5.0, 0.0)], dtype=[("x1", float), ("x0", float)]),
        [0, 5],
    ],
)
def test_existing_points_are_matched_by_name_in_any_kind_of_table(existing):
    left = design([(0, 5), (0, 5)], method="factorial", levels=2, existing=existing)
    assert left.tolist() == [[0, 0], [5, 0], [5, 5]]
