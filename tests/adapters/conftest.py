import numpy as np
import pandas as pd
import pytest

import locum


@pytest.fixture(scope="session")
def table():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"a": random.random(40), "b": random.random(40), "kind": ["p", "q"] * 20})
    shift = 0.2 * (x.kind == "q")
    return x, pd.DataFrame({"bowl": (x.a - 0.3 - shift) ** 2 + (x.b - 0.6) ** 2, "sum": x.a + x.b})


@pytest.fixture(scope="session")
def bowl(table):
    return locum.fit(*table, locum.PCE(degree=2), cv=None)
