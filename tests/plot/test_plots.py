"""The plots, by the data that they draw."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import locum
from locum import LocumError, plot

pytestmark = pytest.mark.filterwarnings("ignore::locum.LocumWarning")

BOX = {"a": (-1, 1), "b": (-1, 1), "c": (-1, 1)}


def truth(x):
    return x["a"] + 2 * x["b"] + 3 * x["a"] * x["c"]


def expansion(rows, seed=0, degree=range(1, 4), noise=0.0):
    x = locum.design(BOX, rows, seed=seed)
    y = truth(x) + noise * np.random.default_rng(seed).normal(size=rows)
    return locum.fit(x, y.rename("lift"), locum.PCE(degree=degree), inputs=BOX)


@pytest.fixture(scope="module")
def exact():
    return expansion(40)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_parity_shows_held_out_predictions_and_not_the_fit(ax):
    model = expansion(40, noise=0.3)
    assert plot.parity(model, ax=ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), np.hstack([model.runs.y, model.held_out]))


def test_residuals_of_a_test_set_against_an_input(exact, ax):
    x = locum.design(BOX, 9, seed=5)
    plot.residuals(exact, x, truth(x) - 1, against="B", ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.column_stack([x["b"], np.ones(9)]))


def test_sections_pass_through_the_nominal_point(exact):
    figure = Figure()
    assert plot.sections(exact, at={"c": 0.5}, limits={"a": (-3, 3)}, figure=figure) is figure
    a, lift = figure.axes[0].lines[0].get_data()
    assert (a[0], a[-1]) == (-3, 3)
    np.testing.assert_allclose(lift, 2.5 * a, atol=1e-9)


def test_sections_move_a_tied_input_along():
    x = locum.design({"a": (0, 1)}, 12).assign(twice=lambda x: 2 * x["a"])
    figure = plot.sections(locum.fit(x, x["a"] ** 2, "gp", cv=None, effort=1), figure=Figure())
    a, y = figure.axes[0].lines[0].get_data()
    assert len(figure.axes) == 1
    np.testing.assert_allclose(y, a**2, atol=1e-2)


def test_sobol_bars_have_the_closed_form_lengths(exact, ax):
    plot.sobol(exact, ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()][2] == "c"
    np.testing.assert_allclose([bar.get_width() for bar in ax.containers[0]], [0.5, 0.5, 3 / 8])


def test_the_density_has_the_outputs_variance(exact, ax):
    values, density = plot.distribution(exact, limit=0, ax=ax).lines[0].get_data()
    assert np.trapezoid(values**2 * density, values) == pytest.approx(8 / 3, rel=0.02)
    assert "P(above 0) = 0.5" in ax.get_legend().texts[-1].get_text()


def test_indices_colour_the_terms_that_are_there(exact, ax):
    dots = plot.indices(exact, inputs=["a", "c"], ax=ax).collections[0]
    assert dots.get_offsets()[dots.get_array() > 1e-6].tolist() == [[0, 0], [1, 0], [1, 1]]


def test_test_errors_by_degree_are_those_of_real_fits():
    x = locum.design(BOX, 50, seed=9)
    figure = plot.degrees([expansion(40, seed, noise=0.3) for seed in range(3)], x, truth(x), figure=Figure())
    errors = [expansion(40, seed, 3, noise=0.3).validate(x, truth(x)).rrms for seed in range(3)]
    assert figure.axes[0].lines[2].get_ydata()[2] == pytest.approx(np.median(errors))


def test_convergence_bands_span_the_repeats(ax):
    models = [expansion(rows, seed, 1) for rows in (10, 20) for seed in range(3)]
    plot.convergence({"_linear": models}, ax=ax)
    band, errors = ax.collections[0].get_paths()[0].vertices, [model.errors.rrms for model in models[3:]]
    assert set(band[band[:, 0] == 20, 1]) == {min(errors), max(errors)}
    assert ax.get_legend().texts[0].get_text() == "_linear"


def test_the_leaderboard_has_the_winner_on_top(ax):
    x = locum.design(BOX, 30)
    model = locum.fit(x, truth(x), locum.Auto(techniques=[locum.PCE(degree=1), "sparse_pce"]), cv=None)
    assert plot.leaderboard(model, ax=ax).get_yticklabels()[0].get_text() == "sparse_pce" and ax.yaxis_inverted()


def test_a_plot_that_does_not_apply_says_what_it_needs(exact, ax):
    with pytest.raises(LocumError, match="no leaderboard"):
        plot.leaderboard(exact, ax=ax)
    with pytest.raises(LocumError, match="chose its degree"):
        plot.degrees(expansion(20, degree=1), figure=Figure())
    with pytest.raises(LocumError, match="both x and y"):
        plot.parity(exact, [[0, 0, 0]], ax=ax)


def test_a_nominal_point_in_a_series_is_matched_by_name(exact):
    figure = plot.sections(exact, inputs="a", at=pd.Series({"c": 0.5, "b": 0.25}), figure=Figure())
    a, lift = figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(lift, 2.5 * a + 0.5, atol=1e-9)


def test_several_models_show_the_same_output_whatever_its_position(ax):
    x = locum.design(BOX, 30)
    y = pd.DataFrame({"plain": x.a, "twisted": truth(x)})
    models = [locum.fit(x[:n], y[:n].iloc[:, ::step], locum.PCE(degree=1)) for n, step in ((20, 1), (30, -1))]
    assert plot.convergence(models, ax=ax).lines[0].get_ydata().max() < 1e-9


@pytest.mark.parametrize("name", plot.__all__)
def test_what_is_no_model_is_refused(name):
    with pytest.raises(locum.LocumError, match="takes a model"):
        getattr(plot, name)(np.ones((3, 2)))
