"""Designs, and the example problems."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import locum
from locum import LocumError, LocumWarning, design, problems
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
    np.testing.assert_array_equal(design(box, 8, method, existing=whole[:16].round(6)), whole[16:])
    np.testing.assert_array_equal(design(box, 2, method, existing=whole[1:16]), whole[[0, 16]])


def test_factorial_levels():
    coarse = design([(0, 1), (0, 2)], method="factorial", levels=[2, 3])
    assert coarse.tolist() == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]
    finer = design([(0, 1), (0, 2)], method="factorial", levels=3, existing=coarse)
    assert finer.tolist() == [[0.5, 0], [0.5, 1], [0.5, 2]]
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


def test_a_problem_takes_rows_a_point_or_keywords():
    problem, point = problems.ishigami, {"x3": 1.0, "x1": np.pi / 2, "x2": np.pi / 2}
    assert problem(**point) == problem([np.pi / 2, np.pi / 2, 1]) == pytest.approx(8.1)
    assert problem(pd.DataFrame([point], index=["run"]))["run"] == pytest.approx(8.1)


def test_the_borehole_at_its_centre():
    centre = [np.mean(marginal.support) for marginal in problems.borehole.inputs.values()]
    assert problems.borehole(centre) == pytest.approx(70.8729, abs=1e-3)


def test_the_beam_lies_a_little_beyond_coarser_quadrilateral_meshes():
    beam = pickle.loads(pickle.dumps(problems.cantilever_beam))
    nominal, stiffer = beam([[0, 0, 0], [1, 1, 1]])
    assert ((ratio := nominal / [-0.4423, 15_426]) > 1).all() and (ratio < 1.03).all()
    assert 0.7 < stiffer[0] / nominal[0] < 0.9
    assert len(problems.beam(terms=2).inputs) == 6
