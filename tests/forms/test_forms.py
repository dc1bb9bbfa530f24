"""Each form's loop, faster routes and array expression, against each other and against differences."""

import numpy as np
import pytest
from form_examples import EXAMPLES

from locum.forms import Primitive, all_forms
from locum.forms.base import NO_TANGENTS
from locum.forms.expression import evaluate, variable

each_example = pytest.mark.parametrize("form", EXAMPLES.values(), ids=EXAMPLES)


def points(form, count=70):
    return np.random.default_rng(1).uniform(-1, 1, (count, form.n_in))


def test_every_form_has_an_example():
    assert {type(part) for form in EXAMPLES.values() for part in form.walk()} >= set(all_forms())


@each_example
def test_the_array_expression_equals_the_compiled_values(form):
    x = points(form)
    np.testing.assert_allclose(evaluate(form.express(variable(form.n_in)), x), form(x), rtol=1e-9, atol=1e-11)


@each_example
def test_rows_do_not_depend_on_their_neighbours(form):
    x = points(form, 300)
    alone = np.vstack([form(x[row : row + 1]) for row in range(0, len(x), 7)])
    np.testing.assert_allclose(form(x)[::7], alone, rtol=1e-10, atol=1e-12)


@each_example
def test_derivatives_equal_differences(form):
    if form.differentiable:
        x = points(form)
        values, slopes = form.jacobian(x)
        steps = [(form(x + move) - form(x - move)) / 2e-6 for move in 1e-6 * np.eye(form.n_in)]
        np.testing.assert_allclose(values, form(x), rtol=1e-12, atol=1e-13)
        np.testing.assert_allclose(slopes, np.stack(steps, -1), rtol=1e-5, atol=1e-6)


@each_example
def test_a_faster_route_equals_the_loop(form):
    if isinstance(form, Primitive):
        x = points(form)
        dx = np.random.default_rng(2).random((*x.shape, 2)) if form.differentiable else NO_TANGENTS
        for fast, plain in zip(form.push(x, dx), form.run_loop(x, dx), strict=True):
            np.testing.assert_allclose(fast, plain, rtol=1e-10, atol=1e-12)


@each_example
def test_nan_and_huge_points_stay_within_the_arrays(form):
    x = np.repeat([[np.nan], [np.inf], [-np.inf], [1e300], [-1e300]], form.n_in, axis=1)
    with np.errstate(all="ignore"):
        assert form(x).shape == evaluate(form.express(variable(form.n_in)), x).shape == (5, form.n_out)
