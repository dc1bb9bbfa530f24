"""Networks, and the Gaussian process on top of one."""

import numpy as np
import pytest
from samples import quiet_fit
from scipy.stats import qmc
from sklearn.neural_network import MLPRegressor

import locum
from locum.techniques.network.deep import DeepNet, gradients
from locum.techniques.network.shallow import Layer, ShallowNet, _Linearised
from locum.training import Job, Transform, train


def points(rows, inputs=3, seed=0):
    return qmc.LatinHypercube(inputs, seed=seed).random(rows)


def bent(x):
    return np.sin(3 * x[:, 0] * x[:, 1]) + np.sqrt(x[:, 2] + 0.3)


def fit(x, y, technique="network", **options):
    return quiet_fit(x, y, technique, **{"cv": None, "effort": 1, "transform": None} | options)


def error(model, function, inputs=3):
    return model.validate(points(1000, inputs, 9), function(points(1000, inputs, 9))).rrms


@pytest.mark.parametrize("layer", [Layer(3, 4, 2), Layer(3, 4, 0), Layer(3, 0, 2)])
def test_a_layers_jacobian_and_form_agree_with_its_values(layer):
    x, theta = points(20), np.random.default_rng(0).normal(size=layer.size)
    columns, jacobian = np.vstack([x.T, np.ones(20)]), np.empty((layer.size, 20))
    layer.fill_jacobian(theta, columns, layer.units(theta, columns), jacobian)
    moves = 1e-6 * np.eye(layer.size)
    steps = [ShallowNet(layer, theta + move)(x) - ShallowNet(layer, theta - move)(x) for move in moves]
    np.testing.assert_allclose(jacobian, np.array(steps) / 2e-6, atol=1e-7)
    np.testing.assert_allclose(ShallowNet(layer, theta).form()(x)[:, 0], ShallowNet(layer, theta)(x))


@pytest.mark.parametrize(("size", "rows"), [(6, 20), (20, 6)])
def test_the_damped_step_equals_a_dense_solve_from_either_side(size, rows):
    random = np.random.default_rng(0)
    jacobian, residuals = random.normal(size=(size, rows)), random.normal(size=rows)
    diagonal, centre = 0.1 + random.random(size), random.normal(size=size)
    system = _Linearised(jacobian)
    assert system.factorise(diagonal)
    inverse = np.linalg.inv(jacobian @ jacobian.T + np.diag(diagonal))
    expected = inverse @ (jacobian @ residuals + diagonal * centre)
    np.testing.assert_allclose(system.solve(residuals, centre), expected)
    np.testing.assert_allclose(system.determined(), np.diag(inverse @ jacobian @ jacobian.T))


def test_back_propagation_equals_differences_of_the_form():
    random, x = np.random.default_rng(0), points(15)
    matrices = tuple(random.normal(0, 0.5, shape) for shape in ((4, 6), (6, 5), (5, 1)))
    moves = [1e-6 * random.normal(size=matrix.shape) for matrix in matrices]
    y, weights = random.random((2, 15, 1))
    centre, spread = np.full(3, 0.5), np.full(3, 0.3)

    def loss(sign):
        net = DeepNet(tuple(m + sign * move for m, move in zip(matrices, moves, strict=True)), centre, spread)
        return np.sum(weights * (net.form()(x) - y) ** 2) / 2

    found = gradients(matrices, np.column_stack([(x - centre) / spread, np.ones(15)]), y, weights)
    change = sum(np.sum(gradient * move) for gradient, move in zip(found, moves, strict=True))
    assert change == pytest.approx((loss(1) - loss(-1)) / 2, rel=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [80, 1000])
def test_it_has_less_error_than_scikit_learns_network(rows):
    x, queries = points(rows), points(1000, seed=9)
    peer = MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=100, random_state=0).fit(4 * x - 2, bent(x))
    theirs = np.sqrt(np.mean((peer.predict(4 * queries - 2) - bent(queries)) ** 2)) / bent(queries).std()
    assert error(fit(x, bent(x), effort=2), bent) < 0.5 * theirs


def test_inputs_that_do_not_matter_are_switched_off():
    x = points(150, 10)
    slopes = abs(fit(x, bent(x) + np.random.default_rng(0).normal(0, 0.02, 150), effort=2).gradient(x))
    assert slopes[:, 3:].mean() < 0.02 * slopes[:, :3].mean()


@pytest.mark.parametrize("technique", [locum.Network(), locum.Network(layers=(8, 8)), locum.NetworkGP()])
def test_held_out_predictions_of_pure_noise_are_no_better_than_the_mean(technique):
    runs = fit(points(100), np.random.default_rng(1).normal(size=100), "gp").runs
    held_out = train(technique, runs, Job(effort=1, held_out=True, transform=Transform())).held_out
    assert np.sqrt(np.mean((held_out - runs.y) ** 2)) > 0.95 * runs.y.std()


@pytest.mark.parametrize("layers", [(8,), (15, 15)])
def test_an_update_resumes_the_saved_networks(layers, tmp_path):
    x = points(130)
    first = fit(x[:100], bent(x[:100]), locum.Network(layers=layers))
    first.save(tmp_path / "model.locum")
    second = locum.load(tmp_path / "model.locum").update(x[100:], bent(x[100:]))
    assert second.details["outputs"]["y"]["warm_start"]
    assert error(second, bent) < error(first, bent)


def test_std_grows_away_from_the_runs():
    x = points(80)
    model = fit(x, bent(x))
    assert np.median(model.std(x + 1)) > 5 * np.median(model.std(x))


def test_noise_is_told_from_the_models_own_error():
    x = points(300)
    model = fit(x, bent(x) + np.random.default_rng(0).normal(0, 0.1, 300))
    assert np.median(model.std(x, noise=True)) == pytest.approx(0.1, rel=0.25)
    assert np.median(model.std(x)) < 0.05


@pytest.mark.parametrize("technique", [locum.Network(layers=(8,)), locum.Network(layers=(8, 8)), "network_gp"])
def test_with_no_time_there_is_still_a_model(technique):
    assert error(fit(points(100), bent(points(100)), technique, time_limit=1e-9), bent) < 1.2


def test_four_runs_are_too_few():
    with pytest.raises(locum.LocumError, match="network needs 5 distinct runs"):
        fit(points(4), bent(points(4)))


@pytest.mark.parametrize(
    "options",
    [{"layers": ()}, {"layers": (8, 0)}, {"layers": "8"}, {"layers": (8, 8), "units": "gaussian"}, {"members": 1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(locum.LocumError, match=list(options)[-1]):
        locum.Network(**options)


def test_a_process_on_a_network_beats_a_stationary_one_at_a_sharp_front():
    def front(x):
        return np.sin(4 * x[:, 0]) * x[:, 1] + np.arctan(25 * (x[:, 0] - 0.6 * x[:, 1] - 0.2))

    x = points(100, 2)
    ours, stationary = (fit(x, front(x), each) for each in ("network_gp", locum.GP(kernel="matern52")))
    assert 1.5 * error(ours, front, 2) < error(stationary, front, 2)
