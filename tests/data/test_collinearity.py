import numpy as np
import pytest

from locum.data.collinearity import find_collinear_inputs
from locum.inputs import Input


def equations(x):
    names = list("abcdefgh"[: x.shape[1]])
    return [each.equation(names) for each in find_collinear_inputs([Input(name, 0, 1) for name in names], x)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("decimals", [0, 1, 2, 12])
def test_rounded_shares_add_up_to_the_whole(decimals, seed):
    shares = 100 * np.random.default_rng(seed).dirichlet(np.ones(4), 24)
    assert equations(shares.round(decimals)) == ["d = -a - b - c + 100"]


def test_a_column_in_another_unit_is_found_at_three_digits():
    inches = np.random.default_rng(0).uniform(1, 9, 30)
    assert len(equations(np.array([[float(f"{value:.3g}") for value in (each, 25.4 * each)] for each in inches]))) == 1


def test_an_exact_relation_keeps_its_digits():
    steps = np.arange(1.0, 31)
    assert equations(np.column_stack([steps, 2.04 * steps])) == ["b = 2.04·a"]


@pytest.mark.parametrize("rows", [6, 12, 40])
def test_independent_rounded_columns_are_free(rows):
    random = np.random.default_rng(rows)
    assert not any(equations(random.integers(10, 50, (rows, 4)) * 1.0) for _ in range(200))
