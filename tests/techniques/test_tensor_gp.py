"""TensorGP against dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from samples import grid, quiet_fit, smooth
from sklearn.gaussian_process.kernels import RBF, Matern

import locum
from locum.numerics.grids import find_grid
from locum.techniques.tensor_gp.search import likelihood_of

RANDOM = np.random.default_rng


def pairs_by_levels(holes=0):
    x = np.array([[a, t, b] for a, b in RANDOM(0).random((9, 2)) for t in np.linspace(0, 1, 7) ** 1.3])
    return RANDOM(1).permutation(x)[holes:]


def covariance(details, a, b):
    """From nothing but what `details` reports."""
    total = details["signal_std"] ** 2
    for factor in details["factors"]:
        columns, lengths = ([int(name[1:]) for name in factor["inputs"]], list(factor["length_scales"].values()))
        kernel = RBF(lengths) if factor["kernel"] == "squared_exponential" else Matern(lengths, nu=2.5)
        total = total * (1 - factor["share"] + factor["share"] * kernel(a[:, columns], b[:, columns]))
    return total


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern52"])
@pytest.mark.parametrize("holes", [0, 6])
def test_mean_and_variance_equal_dense_kriging(kernel, holes):
    x, queries = pairs_by_levels(holes), RANDOM(2).uniform(-0.2, 1.2, (50, 3))
    y = np.sin(x @ [2, 3, 1]) + RANDOM(3).normal(0, 0.05, len(x))
    model = locum.fit(x, y, locum.TensorGP(kernel=kernel, warp=False), cv=None, transform=None)
    details = model.details["outputs"]["y"]
    matrix = covariance(details, x, x) + details["noise_std"] ** 2 * np.eye(len(x))
    bordered = np.block([[matrix, np.ones((len(x), 1))], [np.ones((1, len(x))), np.zeros((1, 1))]])
    sides = np.vstack([covariance(details, x, queries), np.ones(len(queries))])
    weights = np.linalg.solve(bordered, sides)
    np.testing.assert_allclose(model(queries), y @ weights[:-1], atol=1e-9)
    variance = details["signal_std"] ** 2 - (weights * sides).sum(axis=0)
    np.testing.assert_allclose(model.std(queries) ** 2, variance, rtol=1e-6)


@pytest.mark.parametrize(("holes", "outputs"), [(0, 1), (5, 2)])
def test_the_likelihood_is_the_dense_one_and_its_gradient_equals_differences(holes, outputs):
    x = pairs_by_levels(holes)
    y = RANDOM(0).normal(size=(len(x), outputs))
    likelihood = likelihood_of(find_grid(x), x, y, [True] * 3, warp=True)
    likelihood = replace(likelihood, profiles=("matern32", "squared_exponential"))
    values = {name: RANDOM(b.size).uniform(-1, 1, b.size) for name, b in likelihood.blocks.items()}
    solved = likelihood.solve(values)
    matrix = np.ones((len(x), len(x)))
    for kernel, factor in zip(likelihood.kernels(values), likelihood.grid.factors, strict=True):
        matrix *= kernel(kernel.centres.T)[np.ix_(factor.levels, factor.levels)]
    inverse = np.linalg.inv(matrix + likelihood.nugget(values) * np.eye(len(x)))
    projected = inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
    np.testing.assert_allclose(solved.squares, np.diag(y.T @ projected @ y))
    expected = (np.log(inverse.sum()) - np.linalg.slogdet(inverse)[1]) / 2
    np.testing.assert_allclose(solved.system.half_log_determinant, expected)
    differences = [
        likelihood.solve(values | {name: value + step}).value - likelihood.solve(values | {name: value - step}).value
        for name, value in values.items()
        for step in 1e-5 * np.eye(len(value))
    ]
    np.testing.assert_allclose(likelihood.derivatives(values, solved).gradient, np.divide(differences, 2e-5), atol=1e-6)


@pytest.mark.parametrize("noise", [0.0, 0.02])
def test_a_large_grid_gives_a_small_accurate_model(noise, tmp_path):
    x, queries = grid(30, 30, 30), RANDOM(0).random((2000, 3))
    y = np.sin(x @ [3, 2, 1]) + RANDOM(1).normal(0, noise, len(x))
    model = locum.fit(x, y, "tensor_gp", cv=None, effort=1)
    residuals = model(queries) - np.sin(queries @ [3, 2, 1])
    assert residuals.std() < max(noise / 8, 1e-6)
    model.save(tmp_path / "model.locum", runs=False)
    assert (tmp_path / "model.locum").stat().st_size < 100_000
    if noise:
        assert model.details["outputs"]["y"]["noise_std"] == pytest.approx(noise, rel=0.03)
        assert np.mean(abs(residuals) < 1.96 * model.std(queries)) > 0.85


def test_a_failed_run_is_a_hole_with_a_wider_error_bar():
    x = grid(7, 6)
    y = np.sin(9 * x[:, 0] * x[:, 1])
    y[20] = np.nan
    model = quiet_fit(x, y, "tensor_gp")
    assert model.details["outputs"]["y"]["missing_nodes"] == 1
    assert model.std(x).argmax() == 20


def test_too_many_holes_are_refused():
    x = RANDOM(0).permutation(grid(20, 20, 20))[:6000]
    with pytest.raises(locum.LocumError, match=r"2000 have no run.*'tensor'"):
        locum.fit(x, smooth(x), "tensor_gp", cv=None, transform=None)
