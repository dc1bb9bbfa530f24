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

from locum.errors import LocumError, listing
from locum.model import Model
from locum.numerics.arrays import Vector

_MOST_BYTES = 2**24


class _Refusal(Exception):
    """An error of the protocol: its type, and a message."""


class Server(ThreadingHTTPServer):
    """Listens from the moment that it is made, and answers during `serve_forever`. Port 0 takes a free one.

    The model has one input vector, with a category as its position, and one output vector. A request whose
    config holds `"std": true` gets the error bars as a second. NaN is sent as null.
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
        if not isinstance(request, dict) or not isinstance(config := request.get("config") or {}, dict):
            raise _Refusal("InvalidInput", "The request and its config must be JSON objects.")
        if request.get("name") != self.name:
            raise _Refusal("ModelNotFound", f"The only model here is {self.name!r}.")
        if set(config) - {"std"}:
            raise _Refusal("InvalidInput", f"The config may hold std, not {listing(set(config) - {'std'})}.")
        model, smooth = self.model, self.model.form.differentiable
        values = [model.predict, model.std][: 1 + bool(config.get("std"))]
        match path:
            case "/InputSizes":
                return {"inputSizes": [len(model.inputs)]}
            case "/OutputSizes":
                return {"outputSizes": [len(model.outputs)] * len(values)}
            case "/ModelInfo":
                return {
                    "support": {"Evaluate": True, "Gradient": smooth, "ApplyJacobian": smooth, "ApplyHessian": False}
                }
            case "/Evaluate":
                point = self._point(request)
                return {"output": [_listed(function(point)) for function in values]}
            case "/Gradient" if smooth:
                weights = _vector(request.get("sens"), len(model.outputs), "sens")
                return {"output": _listed(_combined(weights, self._jacobian(request, len(values))))}
            case "/ApplyJacobian" if smooth:
                move = _vector(request.get("vec"), len(model.inputs), "vec")
                return {"output": _listed(_combined(move, self._jacobian(request, len(values)).T))}
        raise _Refusal("UnsupportedFeature", f"This model does not offer {path}.")

    def _point(self, request: dict[str, Any]) -> np.ndarray:
        given, inputs = request.get("input"), self.model.inputs
        point = _vector(given[0] if isinstance(given, list) and len(given) == 1 else None, len(inputs), "input[0]")
        for each, code in zip(inputs, point, strict=True):
            if each.categories and code not in range(len(each.categories)):
                raise _Refusal(
                    "InvalidInput", f"{each.name!r} takes a position, from 0, among: {listing(each.categories)}."
                )
        if not any(each.categories for each in inputs):
            return point[None]
        return np.array(
            [[e.categories[int(v)] if e.categories else v for e, v in zip(inputs, point, strict=True)]], object
        )

    def _jacobian(self, request: dict[str, Any], vectors: int) -> np.ndarray:
        if request.get("inWrt") != 0 or request.get("outWrt") not in range(vectors):
            raise _Refusal("InvalidInput", f"inWrt must be 0, and outWrt below {vectors}.")
        gradient = self.model.std_gradient if request["outWrt"] else self.model.gradient
        return np.reshape(gradient(self._point(request)), (len(self.model.outputs), -1))


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        try:
            self._check_host()
            if self.path == "/Info":
                self._body()
                status, reply = 200, {"protocolVersion": 1.0, "models": [self.server.name]}
            else:
                status, reply = 200, self.server.answer(self.path, json.loads(self._body(), parse_int=float))
        except _Refusal as refusal:
            status, reply = 400, {"error": dict(zip(("type", "message"), refusal.args, strict=True))}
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
        """A web page could point its own name at loopback, and read the model through the browser."""
        host = urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname or ""
        if self.server.private and not (_is_loopback(host) or host == urlsplit(self.server.url).hostname):
            raise _Refusal(
                "InvalidInput", "This server answers only to localhost. Start it with --host to change that."
            )

    def _body(self) -> bytes:
        size = int(self.headers.get("Content-Length", 0))
        if not 0 <= size <= _MOST_BYTES:
            raise _Refusal("InvalidInput", f"A request may have {_MOST_BYTES >> 20} MB at most.")
        return self.rfile.read(size)

    def log_message(self, *_: Any) -> None:
        """A sampler makes millions of calls."""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _vector(given: Any, size: int, what: str) -> Vector:
    numbers = isinstance(given, list) and all(isinstance(value, int | float | None) for value in given)
    if not numbers or len(given) != size:
        raise _Refusal("InvalidInput", f"{what} must be a list of {size} numbers.")
    return np.array(given, float)


def _combined(weights: Vector, rows: np.ndarray) -> Vector:
    """`weights @ rows`, where a row of weight zero does not count even if it is a category's NaN."""
    return weights[weights != 0] @ rows[weights != 0]


def _listed(values: np.ndarray) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.ravel().tolist()]
