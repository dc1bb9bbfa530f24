"""A model on a UM-Bridge server as the simulator of `locum.adapt`."""

from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing, optional_module


class UMBridgeSimulator:
    """A function of one point, which it splits into the model's input vectors. The output vectors are joined.

    `name` picks among the server's models, and `config` goes with every call. It pickles, so that workers
    can call the server side by side.
    """

    def __init__(self, url: str, name: str | None = None, config: dict[str, Any] | None = None) -> None:
        umbridge = optional_module("umbridge", "A UM-Bridge simulator", "serve")
        url, self.config = url.rstrip("/"), dict(config or {})
        try:
            names = umbridge.supported_models(url)
        except (OSError, KeyError, TypeError, RuntimeWarning) as error:
            raise LocumError(f"No UM-Bridge server answers at {url}: {error}. Start it, or mend the URL.") from error
        if name is None and len(names) != 1:
            raise LocumError(f"The server at {url} has {len(names)} models. Name one of: {listing(names)}.")
        self.__name__ = names[0 if name is None else find_name(name, names, "model")]
        self._client = umbridge.HTTPModel(url, self.__name__)
        self.input_sizes = self._client.get_input_sizes(self.config)

    @property
    def identity(self) -> dict[str, Any]:
        """What decides the results, for a journal to compare on resuming. The URL may change freely."""
        return {"function": self.__name__, "config": self.config}

    def __call__(self, point: Any) -> list[float]:
        values = np.asarray(point, float).ravel()
        if len(values) != sum(self.input_sizes):
            raise LocumError(f"The model {self.__name__!r} takes {sum(self.input_sizes)} inputs, not {len(values)}.")
        vectors = [part.tolist() for part in np.split(values, np.cumsum(self.input_sizes)[:-1])]
        results = self._client(vectors, self.config)
        return [np.nan if value is None else value for vector in results for value in vector]
