"""The example problems."""

import pickle

import numpy as np
import pandas as pd
import pytest

from locum import LocumError, problems


def test_a_problem_takes_rows_a_point_or_keywords():
    problem, point = problems.ishigami, {"x3": 1.0, "x1": np.pi / 2, "x2": np.pi / 2}
    assert problem(**point) == problem([np.pi / 2, np.pi / 2, 1]) == pytest.approx(8.1)
    assert problem(pd.DataFrame([point], index=["run"]))["run"] == pytest.approx(8.1)


def test_a_problem_matches_names_in_any_order():
    point = {"x3": 1.0, "x1": np.pi / 2, "x2": 0.0}
    assert problems.ishigami(pd.Series(point)) == problems.ishigami(point) == pytest.approx(1.1)
    assert problems.ishigami([point] * 3) == pytest.approx([1.1] * 3)
    with pytest.raises(LocumError, match="no input 'x4'"):
        problems.ishigami(**point, x4=1)


def test_the_borehole_at_its_centre():
    centre = [np.mean(marginal.support) for marginal in problems.borehole.inputs.values()]
    assert problems.borehole(centre) == pytest.approx(70.8729, abs=1e-3)


def test_the_beam_lies_a_little_beyond_coarser_quadrilateral_meshes():
    beam = pickle.loads(pickle.dumps(problems.cantilever_beam))
    nominal, stiffer = beam([[0, 0, 0], [1, 1, 1]])
    assert ((ratio := nominal / [-0.4423, 15_426]) > 1).all() and (ratio < 1.03).all()
    assert 0.7 < stiffer[0] / nominal[0] < 0.9
    assert len(problems.beam(terms=2).inputs) == 6
