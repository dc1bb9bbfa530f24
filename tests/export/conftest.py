from pathlib import Path

import pytest

import locum

STORED = Path(__file__).parents[1] / "storage" / "format_1"


@pytest.fixture
def stored():
    """Loads a small model by its name, which is quicker than fitting one."""
    return lambda name: locum.load(STORED / f"{name}.locum")


@pytest.fixture
def model(stored):
    """A polynomial `u` of the inputs `a` and `b`."""
    return stored("pce")
