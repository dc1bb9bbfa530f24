"""A model behind UM-Bridge's protocol, version 1.0.

The umbridge package's own server listens on every interface and has no setting for that, so this one is
built on the standard library's.
"""

import ipaddress
import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from locum.adapters.evaluation import jacobian
from locum.errors import LocumError, listing
from locum.model import Model
from locum.numerics.arrays import Vector

_MOST_BYTES = 2**24
_LINE_BYTES = 1024


class _ProtocolError(Exception):
    """An error reply. `kind` is the protocol's name for it, and `status` the HTTP status."""

    def __init__(self, message: str, kind: str = "InvalidInput", status: int = 400) -> None:
        super().__init__(message)
        self.kind, self.status = kind, status


class Server(ThreadingHTTPServer):
    """Serves a model to UM-Bridge clients. It listens once it is made, and answers during `serve_forever`.

    Port 0 takes any free port.

    The model has one input vector, with a category as its position, and one output vector. A request whose
    config holds `"std": true` gets the error bars as a second.
    Where the model has no value, the reply is the error InvalidOutput.
    """

    request_queue_size = 128

    def __init__(self, model: Model, name: str = "forward", host: str = "127.0.0.1", port: int = 4242) -> None:
        self.model, self.name = model, name
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        if not host:
            raise LocumError("The host is empty. Give 127.0.0.1 for this machine alone, or 0.0.0.0 for all.")
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise LocumError(f"Cannot listen on {host}, port {port}: {error}. Choose another.") from error
        self.private = _is_loopback(str(self.server_address[0]))
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"

    def answer(self, path: str, request: Any) -> dict[str, Any]:
        """The reply to a request about the model."""
        if not isinstance(request, dict) or not isinstance(config := request.get("config") or {}, dict):
            raise _ProtocolError("The request and its config must be JSON objects.")
        if request.get("name") != self.name:
            raise _ProtocolError(f"The only model here is {self.name!r}.", "ModelNotFound")
        if set(config) - {"std"}:
            raise _ProtocolError(f"The config may hold std, not {listing(set(config) - {'std'})}.")
        model, smooth = self.model, self.model.form.differentiable
        functions = [model.predict, model.std] if config.get("std") else [model.predict]
        match path:
            case "/InputSizes":
                return {"inputSizes": [len(model.inputs)]}
            case "/OutputSizes":
                return {"outputSizes": [len(model.outputs)] * len(functions)}
            case "/ModelInfo":
                support = {"Evaluate": True, "Gradient": smooth, "ApplyJacobian": smooth, "ApplyHessian": False}
                return {"support": support}
            case "/Evaluate":
                point = self._point(request)
                return {"output": [_output(function(point)) for function in functions]}
            case "/Gradient" if smooth:
                weights = _vector(request.get("sens"), len(model.outputs), "sens")
                return {"output": _output(_combined(weights, self._jacobian(request, len(functions))))}
            case "/ApplyJacobian" if smooth:
                move = _vector(request.get("vec"), len(model.inputs), "vec")
                return {"output": _output(self._jacobian(request, len(functions)) @ move)}
        raise _ProtocolError(f"This model does not offer {path}.", "UnsupportedFeature")

    def _point(self, request: dict[str, Any]) -> np.ndarray:
        given, inputs = request.get("input"), self.model.inputs
        point = _vector(given[0] if isinstance(given, list) and len(given) == 1 else None, len(inputs), "input[0]")
        for each, code in zip(inputs, point, strict=True):
            if each.categories and code not in range(len(each.categories)):
                raise _ProtocolError(f"{each.name!r} takes a position, from 0, among: {listing(each.categories)}.")
        if any(each.categories for each in inputs):
            return self.model.decode(point[None]).to_numpy(object)
        return point[None]

    def _jacobian(self, request: dict[str, Any], vectors: int) -> np.ndarray:
        if request.get("inWrt") != 0 or request.get("outWrt") not in range(vectors):
            raise _ProtocolError(f"inWrt must be 0, and outWrt below {vectors}.")
        return jacobian(self.model, self._point(request), of_std=request["outWrt"] == 1)[0]


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        try:
            self._check_host()
            body = self._body()
            if self.path == "/Info":
                status, reply = 200, {"protocolVersion": 1.0, "models": [self.server.name]}
            else:
                status, reply = 200, self.server.answer(self.path, json.loads(body, parse_int=float))
        except _ProtocolError as error:
            status, reply = error.status, {"error": {"type": error.kind, "message": str(error)}}
        except (ValueError, RecursionError) as error:  # not JSON, or a LocumError
            status, reply = 400, {"error": {"type": "InvalidInput", "message": str(error)}}
        content = json.dumps(reply, allow_nan=False).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if status != 200:
            self.send_header("Connection", "close")  # its body may be unread
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def _check_host(self) -> None:
        """Guard against DNS rebinding, by which a web page could reach the model through the user's browser."""
        host = urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname or ""
        if self.server.private and not (_is_loopback(host) or host == urlsplit(self.server.url).hostname):
            raise _ProtocolError("This server answers only to localhost. Start it with --host to change that.")

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)), 0)
        body = bytearray()  # HTTP/1.1 requires servers to take chunks, which http.server leaves to its users
        while size := int(self.rfile.readline(_LINE_BYTES).partition(b";")[0], 16):
            body += self._read(size, len(body))
            self.rfile.readline(_LINE_BYTES)
        self.rfile.readline(_LINE_BYTES)
        return bytes(body)

    def _read(self, size: int, so_far: int) -> bytes:
        if not 0 <= size <= _MOST_BYTES - so_far:
            raise _ProtocolError(f"A request may have {_MOST_BYTES >> 20} MB at most.")
        return self.rfile.read(size)

    def log_message(self, *_: Any) -> None:
        """Log nothing, since a sampler makes millions of calls."""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _vector(given: Any, size: int, what: str) -> Vector:
    numbers = isinstance(given, list) and all(isinstance(value, int | float | None) for value in given)
    if not numbers or len(given) != size:
        raise _ProtocolError(f"{what} must be a list of {size} numbers.")
    return np.array(given, float)


def _combined(weights: Vector, rows: np.ndarray) -> Vector:
    """`weights @ rows`, where an output of weight zero does not count even if it has no value."""
    return weights[weights != 0] @ rows[weights != 0]


def _output(values: np.ndarray) -> list[float]:
    """JSON has no NaN, and clients take only numbers."""
    if not np.isfinite(values).all():
        message = "The model has no value at this point: a run there is predicted to fail, or an input is not finite."
        raise _ProtocolError(message, "InvalidOutput", 500)
    return np.ravel(values).tolist()
