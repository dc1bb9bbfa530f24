"""Every kernel in `KERNELS` against its formula. A new kernel needs a line in `FORMULAS`."""

import numpy as np
import pytest
from samples import quiet_fit, smooth
from sklearn.gaussian_process import kernels

import locum
from locum.forms import Kernel, KernelSum
from locum.forms.expression import evaluate, variable
from locum.forms.kernels import KERNELS

FORMULAS = {
    "squared_exponential": kernels.RBF(),
    **{f"matern{int(2 * nu)}2": kernels.Matern(nu=nu) for nu in (0.5, 1.5, 2.5, 3.5, 4.5)},
    "rational_quadratic": kernels.RationalQuadratic(alpha=1.0),
}
POINTS, CENTRES = np.random.default_rng(0).normal(size=(2, 11, 3))


def about_centres(profile, stretch=1.0):
    return KernelSum(Kernel.radial(3, profile.family, profile.shape), stretch * CENTRES.T)


@pytest.mark.parametrize("name", KERNELS)
def test_the_loop_and_the_expression_equal_the_formula(name):
    form, expected = about_centres(KERNELS[name]), FORMULAS[name](POINTS, CENTRES)
    values, slopes = form.jacobian(POINTS)
    differences = [(FORMULAS[name](POINTS + step, CENTRES) - expected) / 1e-7 for step in 1e-7 * np.eye(3)]
    np.testing.assert_allclose(values, expected, rtol=1e-12)
    np.testing.assert_allclose(slopes, np.stack(differences, axis=-1), atol=1e-6)
    np.testing.assert_allclose(evaluate(form.express(variable(3)), POINTS), expected, rtol=1e-12)


@pytest.mark.parametrize("name", [name for name, profile in KERNELS.items() if profile.derivative()])
def test_the_derivative_in_closed_form_is_the_loops(name):
    a, b, profile = KERNELS[name].derivative()
    expected = 2 * a * about_centres(profile, b)(b * POINTS)[:, :, None] * (POINTS[:, None] - CENTRES)
    np.testing.assert_allclose(about_centres(KERNELS[name]).jacobian(POINTS)[1], expected, atol=1e-13)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("technique", [locum.GP, locum.SparseGP, locum.TensorGP])
def test_every_gaussian_process_fits_with_it_and_reloads(name, technique, tmp_path):
    x = np.array([[a, b] for a in np.linspace(0, 1, 7) for b in np.linspace(0, 1, 6)])
    queries = np.random.default_rng(1).random((50, 2))
    model = quiet_fit(x, smooth(x), technique(kernel=name), cv=None, transform=None, effort=1)
    model.save(tmp_path / "model.locum")
    assert model.validate(queries, smooth(queries)).rrms < 0.1
    np.testing.assert_array_equal(locum.load(tmp_path / "model.locum").predict(queries), model.predict(queries))
