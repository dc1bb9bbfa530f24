"""`locum serve` against the official client, and a served model as a simulator. All on loopback."""

import http.client
import json
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import consumers
import numpy as np
import pytest
from awkward_model import mixed_model
from samples import fitted

import locum
from locum.adapters import Server, UMBridgeSimulator

STORED = Path(__file__).parents[1] / "storage" / "format_1"


@contextmanager
def serving(model):
    with Server(model, port=0) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture
def umbridge(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return consumers.module("umbridge")


@pytest.fixture(scope="module")
def server():
    with serving(mixed_model()[0]) as running:
        yield running


def post(server, path, body, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
    connection.request("POST", path, body if isinstance(body, str) else json.dumps(body), headers)
    with connection.getresponse() as response:
        reply = response.status, json.load(response)
    connection.close()
    return reply


def test_the_official_client_gets_values_error_bars_and_derivatives(umbridge, server):
    model, queries = mixed_model()
    client, point = umbridge.HTTPModel(server.url, "forward"), [model.encode(queries)[0].tolist()]
    jacobian = np.nan_to_num(model.gradient(queries).to_numpy()[0].reshape(2, -1))  # zero by a category
    assert (client.get_input_sizes(), client.get_output_sizes({"std": True})) == ([7], [2, 2])
    np.testing.assert_allclose(client(point), model.predict(queries)[:1])
    np.testing.assert_allclose(client(point, {"std": True})[1], model.std(queries[:1]).iloc[0], rtol=1e-12)
    np.testing.assert_allclose(client.gradient(0, 0, point, [2, -1]), [2, -1] @ jacobian)
    np.testing.assert_allclose(client.apply_jacobian(0, 0, point, [0, 0, 0, 0, 3, 0, 0]), 3 * jacobian[:, 4])


@pytest.mark.parametrize("path", ["/Evaluate", "/Gradient", "/ApplyJacobian"])
def test_where_runs_fail_the_reply_is_an_error(server, path):
    model, queries = mixed_model()
    derivative = {"inWrt": 0, "outWrt": 0, "sens": [1, 1], "vec": [1] * 7}
    status, reply = post(server, path, {"name": "forward", "input": [model.encode(queries)[2].tolist()]} | derivative)
    assert (status, reply["error"]["type"]) == (500, "InvalidOutput")


def test_requests_may_come_in_chunks_on_one_connection(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
    for _ in range(2):
        connection.request("POST", "/InputSizes", iter([b'{"name": ', b'"forward"}']))
        with connection.getresponse() as response:
            assert json.load(response) == {"inputSizes": [7]}
    connection.close()


def test_a_model_of_steps_offers_no_derivatives(umbridge):
    with serving(locum.load(STORED / "boosted_trees.locum")) as server:
        assert not umbridge.HTTPModel(server.url, "forward").supports_gradient()
        assert post(server, "/Gradient", {"name": "forward"})[1]["error"]["type"] == "UnsupportedFeature"


@pytest.mark.parametrize(
    ("path", "body", "kind"),
    [
        ("/Evaluate", "{not json", "InvalidInput"),
        ("/Evaluate", [1], "InvalidInput"),
        ("/Evaluate", {"name": "other"}, "ModelNotFound"),
        ("/Evaluate", {"name": "forward", "input": [[1, 2]]}, "InvalidInput"),
        ("/Evaluate", {"name": "forward", "input": [["1"] * 7]}, "InvalidInput"),
        ("/Evaluate", {"name": "forward", "input": [[0.5] * 7]}, "InvalidInput"),
        ("/Evaluate", {"name": "forward", "input": [[0] * 7], "config": {"level": 1}}, "InvalidInput"),
        ("/Gradient", {"name": "forward", "input": [[0] * 7], "sens": [1, 1], "inWrt": 0, "outWrt": 1}, "InvalidInput"),
        ("/ApplyHessian", {"name": "forward"}, "UnsupportedFeature"),
    ],
)
def test_a_bad_request_gets_the_protocols_error(server, path, body, kind):
    status, reply = post(server, path, body)
    assert (status, reply["error"]["type"]) == (400, kind)


def test_by_default_it_is_for_this_machine_alone(server):
    assert server.server_address[0] == "127.0.0.1"
    assert post(server, "/InputSizes", {"name": "forward"}, Host="localhost:1")[0] == 200
    assert post(server, "/InputSizes", {"name": "forward"}, Host="elsewhere.invalid")[0] == 400


def test_a_port_in_use_is_named(server):
    with pytest.raises(locum.LocumError, match=f"port {server.server_port}"):
        Server(server.model, port=server.server_port)


def test_the_command_serves_until_interrupted(umbridge, tmp_path):
    model, queries = fitted("pce")
    model.save(tmp_path / "model.locum")
    command = [sys.executable, "-m", "locum", "serve", tmp_path / "model.locum", "--port", "0", "--name", "wing"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            np.testing.assert_allclose(umbridge.HTTPModel(url, "wing")([queries[0].tolist()]), model(queries[:1]))
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_adapt_runs_a_served_model(umbridge):
    x = np.random.default_rng(0).random((20, 2))
    with serving(locum.fit(x, x[:, 0] ** 2 - x[:, 1], locum.PCE(degree=2), cv=None)) as server:
        simulator = pickle.loads(pickle.dumps(UMBridgeSimulator(server.url)))
        model = locum.adapt(simulator, [(0, 1), (0, 1)], "pce", tolerance=1e-3, budget=30)
        with pytest.raises(locum.LocumError, match="takes 2 inputs, not 3"):
            simulator([1, 2, 3])
        with pytest.raises(locum.LocumError, match="no model 'wing'"):
            UMBridgeSimulator(server.url, "wing")
    np.testing.assert_allclose(np.ravel(model.predict([[0.5, 0.1]])), 0.15)


def test_a_point_is_cut_into_the_models_vectors(umbridge):
    def reversing(path, request):
        output = [*request.get("input", [])[::-1], [request.get("config", {}).get("level")]]
        return {"inputSizes": [1, 2], "support": {"Evaluate": True}, "output": output}

    with serving(None) as server:
        server.answer = reversing
        assert UMBridgeSimulator(server.url, config={"level": 7})([1, 2, 3]) == [2, 3, 1, 7]
