"""The ONNX target. What needs ONNX Runtime is skipped without it; the rest runs in the reference evaluator."""

import consumers
import numpy as np
import pytest
from awkward_model import case, mixed_model

import locum

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the reference evaluator's, on NaN
each_runtime = pytest.mark.parametrize("runtime", ["onnxruntime", "reference"])


@pytest.fixture(autouse=True)
def onnx():
    return consumers.module("onnx")


@each_runtime
def test_the_awkward_model_agrees_with_the_library(tmp_path, runtime):
    case().check(consumers.in_onnx({"mixed": case()}, tmp_path, runtime)["mixed"], gradients=False)


@each_runtime
def test_it_takes_names_or_one_matrix_and_any_number_of_rows(tmp_path, runtime):
    model, queries = mixed_model()
    model.export(tmp_path / "named.onnx", category_names=True)
    session = consumers.onnx_session(tmp_path / "named.onnx", runtime)
    names = consumers.onnx_inputs(tmp_path / "named.onnx")
    assert names[:6] == model.input_names[:6]
    feed = {name: column.to_numpy(copy=True) for name, (_, column) in zip(names, queries.items(), strict=True)}
    feed["=1+1"][1] = "tin"
    expected = model.predict(queries).to_numpy(copy=True)
    expected[1] = np.nan
    np.testing.assert_allclose(np.column_stack(session.run(list(model.outputs), feed)), expected, rtol=1e-6)
    model.export(tmp_path / "packed.onnx", packed=True, margin=True)
    session = consumers.onnx_session(tmp_path / "packed.onnx", runtime)
    for rows in (0, 1, 9):
        y, margin = session.run(["y", "margin"], {"x": case().points[:rows]})
        np.testing.assert_allclose(y, case().expected["predict"][:rows], rtol=1e-6)
        np.testing.assert_allclose(margin, case().expected["margin"][:rows], rtol=1e-6)


def test_the_graph_and_each_node_have_an_identifier_of_their_own(onnx, model, tmp_path):
    model.export(tmp_path / "left wing.onnx")
    graph = onnx.load(tmp_path / "left wing.onnx").graph
    names = [graph.name, *(node.name for node in graph.node)]
    assert all(name.isidentifier() for name in names) and len(set(names)) == len(names)


def test_onnxruntime_finds_no_factor_to_round_to_single_precision(onnx, stored, tmp_path):
    runtime = consumers.module("onnxruntime")
    stored("failed").export(tmp_path / "wing.onnx", std=True, margin=True)
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    runtime.InferenceSession(tmp_path / "wing.onnx", options, providers=["CPUExecutionProvider"])
    assert [node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node if node.domain] == []


def test_onnxruntime_keeps_an_offset_too_small_for_single_precision(tmp_path):
    x = np.linspace(0, 1, 8)
    model = locum.fit(x, 1e-47 * (3 + x), "response_surface", cv=None, transform=None)
    results = consumers.in_onnx({"wing": consumers.Case.of(model, x)}, tmp_path)["wing"]
    np.testing.assert_allclose(results["predict"][:, 0], 1e-47 * (3 + x), rtol=1e-6)
