"""What every technique must do. A technique joins by being a module of `locum.techniques`."""

import dataclasses
import pickle

import numpy as np
import pytest
from samples import TECHNIQUES, fitted, ground, honouring, quiet_fit, smooth

import locum
from locum.forms.expression import evaluate, variable
from locum.techniques import technique_class
from locum.training import Request

each_technique = pytest.mark.parametrize("name", TECHNIQUES)


def plane(x):
    return 1 + 2 * x[:, 0] - x[:, -1] / 2


def cubic(x):
    return x[:, 0] ** 3 - 2 * x[:, 0] * x[:, -1] + 0.3


# A function that the technique can represent, and the RRMS allowed. A plane serves the rest.
OWN_CLASS = {
    "pce": (cubic, 1e-10),
    "sparse_pce": (cubic, 1e-10),
    "function_train": (cubic, 1e-6),
    "response_surface": (lambda x: x[:, 0] * x[:, -1] - x[:, 0] ** 2, 1e-10),
    "gp": (smooth, 1e-3),
    "auto": (cubic, 1e-8),
    "boosted_trees": (lambda x: 1.0 * (x[:, 0] > 0.5), 0.35),
}


def differences(function, x):
    steps = 1e-4 * np.ptp(x, axis=0)
    moves = np.diag(steps)
    return np.stack([(function(x + move) - function(x - move)) / (2 * move.sum()) for move in moves], -1)


@each_technique
def test_it_is_a_frozen_keyword_only_dataclass_under_its_public_name(name):
    kind = technique_class(name)
    assert getattr(locum, kind.__name__) is kind
    assert all(field.kw_only for field in dataclasses.fields(kind))
    with pytest.raises(dataclasses.FrozenInstanceError):
        kind().anything = 1


@each_technique
def test_it_recovers_a_function_of_its_own_class(name):
    function, allowed = OWN_CLASS.get(name, (plane, 1e-2))
    x, queries = ground(name).x, ground(name).queries
    model = quiet_fit(x, function(x), name, cv=None)
    assert model.validate(queries, function(queries)).rrms < allowed


@each_technique
def test_units_do_not_matter(name):
    x, queries = ground(name).x, ground(name).queries
    units = np.array([2e6, 1e-7])[: x.shape[1]]
    plain = quiet_fit(x, smooth(x), name, cv=None, effort=1)
    scaled = quiet_fit(x * units, smooth(x) * 1e-12, name, cv=None, effort=1)
    np.testing.assert_allclose(scaled.predict(queries * units) * 1e12, plain.predict(queries), atol=1e-4)
    np.testing.assert_allclose(scaled.std(queries * units) * 1e12, plain.std(queries), rtol=0.05, atol=1e-4)
    if plain.form.differentiable:
        np.testing.assert_allclose(scaled.gradient(queries * units) * units * 1e12, plain.gradient(queries), atol=1e-2)


@each_technique
def test_the_seed_decides(name):
    x, queries = ground(name).x, ground(name).queries
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (quiet_fit(x, smooth(x), name, cv=None, effort=1, seed=3) for _ in range(2))
    np.testing.assert_array_equal(first.predict(queries), second.predict(queries))
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@each_technique
def test_gradients_equal_differences_or_are_refused(name):
    model, queries = fitted(name)
    if not model.form.differentiable:
        with pytest.raises(locum.LocumError, match="no gradient"):
            model.gradient(queries)
        return
    scale = np.ptp(queries, axis=0) / model.runs.y.std(axis=0)[:, None]
    for exact, function in ((model.gradient, model.predict), (model.std_gradient, model.std)):
        np.testing.assert_allclose(exact(queries) * scale, differences(function, queries) * scale, atol=2e-3)


@each_technique
def test_intervals_hold_the_prediction_and_widen_with_their_level(name):
    model, queries = fitted(name)
    (low, high), (lower, higher) = model.interval(queries, 0.8), model.interval(queries, 0.99, noise=True)
    predicted = model.predict(queries)
    assert np.isfinite([lower, higher]).all()
    assert ((lower <= low) & (low <= predicted) & (predicted <= high) & (high <= higher)).all()
    assert (model.std(queries, noise=True) >= model.std(queries)).all()


@each_technique
def test_reloading_is_exact(name, tmp_path):
    model, queries = fitted(name)
    model.save(tmp_path / "model.locum")
    for copy in (locum.load(tmp_path / "model.locum"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(queries), model.predict(queries))
        np.testing.assert_array_equal(copy.interval(queries), model.interval(queries))
        np.testing.assert_array_equal(copy.errors.rrms, model.errors.rrms)
        assert copy.recipe.technique() == model.recipe.technique()


@each_technique
def test_the_array_expression_agrees(name):
    model, queries = fitted(name)
    spread = model.runs.y.std(axis=0)
    for form in (model.form, model.error_bars.std_form(noise=True)):
        expressed = evaluate(form.express(variable(form.n_in)), queries)
        np.testing.assert_allclose(expressed / spread, form(queries) / spread, atol=1e-6)


def asking(request, x, y):
    gap = x.copy()
    gap[0, 0] = np.nan
    return {
        Request.WEIGHTS: {"x": x, "weights": np.arange(1, len(x) + 1)},
        Request.NOISE_VARIANCE: {"x": x, "noise_variance": 0.01},
        Request.GRADIENTS: {"x": x, "gradients": differences(smooth, x)},
        Request.EXACT: {"x": x, "exact": True},
        Request.GAPS: {"x": gap},
    }.get(request)


@each_technique
def test_what_it_cannot_honour_is_refused_with_those_that_can(name):
    x = ground(name).x
    for request in Request:
        if name not in honouring(request) and (arguments := asking(request, x, smooth(x))):
            with pytest.raises(locum.LocumError, match="|".join(honouring(request))):
                quiet_fit(y=smooth(x), technique=name, **arguments)


@pytest.mark.parametrize("name", honouring(Request.EXACT))
def test_exact_fit_passes_through_noisy_runs(name):
    x = ground(name).x
    y = smooth(x) + np.random.default_rng(0).normal(0, 0.05, len(x))
    model = quiet_fit(x, y, name, exact=True, cv=None, effort=1)
    np.testing.assert_allclose(model.predict(x), y, rtol=0, atol=1e-8 * y.std())


@pytest.mark.parametrize(
    ("name", "option"),
    [(name, "weights") for name in honouring(Request.WEIGHTS)]
    + [(name, "noise_variance") for name in honouring(Request.NOISE_VARIANCE)],
)
def test_runs_marked_as_doubtful_mislead_less(name, option):
    x = ground(name).x
    doubtful = np.arange(len(x)) % 3 == 0
    y = smooth(x) + doubtful * np.random.default_rng(0).normal(0, 1, len(x))
    marks = np.where(doubtful, 1e-4, 1.0) if option == "weights" else np.where(doubtful, 1.0, 1e-4)
    blind, told = (quiet_fit(x, y, name, cv=None, effort=1, **more) for more in ({}, {option: marks}))
    assert told.validate(x, smooth(x)).rrms < 0.8 * blind.validate(x, smooth(x)).rrms


@pytest.mark.parametrize("name", honouring(Request.GRADIENTS))
def test_gradients_as_data_are_used(name):
    x, queries = ground(name).x[:8], ground(name).queries
    blind, told = (quiet_fit(x, smooth(x), name, cv=None, gradients=g) for g in (None, differences(smooth, x)))
    assert told.validate(queries, smooth(queries)).rrms < 0.7 * blind.validate(queries, smooth(queries)).rrms
