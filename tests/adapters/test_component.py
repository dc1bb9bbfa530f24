"""The OpenMDAO component."""

import consumers
import numpy as np
import pytest
from awkward_model import mixed_model

from locum import adapters


@pytest.fixture
def problem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return consumers.module("openmdao.api").Problem(reports=False)


def test_openmdao_checks_the_partials(problem, bowl):
    component = adapters.Component(model=bowl, vec_size=3, units={"a": "m"})
    problem.model.add_subsystem("bowl", component, promotes=["*"])
    problem.setup()
    problem.set_val("a", [10, 50, 90], units="cm")
    problem.set_val("b", [0.6, 0.6, 0.7])
    problem.set_val("kind", "q")
    problem.run_model()
    np.testing.assert_allclose(problem["bowl"], [0.16, 0, 0.17], atol=1e-9)
    checked = problem.check_partials(out_stream=None, form="central")
    assert len(checked["bowl"]) == 4
    consumers.module("openmdao.utils.assert_utils").assert_check_partials(checked, atol=1e-7, rtol=1e-7)


def test_openmdao_takes_any_names_and_hears_where_runs_fail(problem):
    model, queries = mixed_model()
    problem.model.add_subsystem("mixed", adapters.Component(model=model), promotes=["*"])
    problem.setup()
    names = ["Debit_m3_s", "a_b_c", "1_1", "double", "a_b", "a_b_2", "line_break_x"]
    for name, value in zip(names, queries.iloc[0], strict=True):
        problem.set_val(name, value)
    problem.run_model()
    np.testing.assert_allclose([problem["y"][0], problem["int"][0]], model.predict(queries).iloc[0])
    problem.set_val("a_b_2", 0.97)
    with pytest.raises(consumers.module("openmdao.api").AnalysisError, match="no value of y, int"):
        problem.run_model()


def test_complex_step_through_the_component_gives_the_models_derivatives(problem, bowl):
    problem.model.add_subsystem("wing", adapters.Component(model=bowl), promotes=["*"])
    problem.model.approx_totals(method="cs")
    problem.setup(force_alloc_complex=True)
    for name, value in {"a": 0.9, "b": 0.1, "kind": "q"}.items():
        problem.set_val(name, value)
    problem.run_model()
    totals = problem.compute_totals(["bowl", "sum"], ["a", "b"], return_format="array")
    np.testing.assert_allclose(totals, [[0.8, -1], [1, 1]])
