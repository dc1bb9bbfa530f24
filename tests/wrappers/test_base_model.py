"""A base model helps in the way that suits it, and never does harm."""

import numpy as np
import pytest
from samples import quiet_fit
from toy_techniques import uniform

import locum

MANY, FEW, FRESH = uniform(80, 2, 2), uniform(14, 2), uniform(300, 2, 1)


def coarse(x):
    return 2.5 + np.sin(7 * x[:, 0]) * np.cos(5 * x[:, 1])


BASE = locum.fit(MANY, coarse(MANY), "gp", effort=1, cv=None)


@pytest.mark.parametrize(
    ("use", "fine"),
    [("correction", lambda x: 2 * coarse(x) + 9 * x[:, 0]), ("ratio", lambda x: coarse(x) * (1 + 2 * x[:, 0]))],
)
def test_the_better_kind_of_correction_is_chosen(use, fine):
    model = locum.fit(FEW, fine(FEW), "gp", effort=1, base=BASE, cv=None)
    assert model.details["outputs"]["y"]["base_use"] == use
    assert model.validate(FRESH, fine(FRESH)).rrms < 0.02


def test_a_base_that_does_not_help_gets_a_scale_of_zero():
    y = (1 + FEW[:, 0]) ** 3 / (1 + FEW[:, 1])
    power_law = locum.ResponseSurface(terms="linear")
    with pytest.warns(locum.LocumWarning, match="scale is 0"):
        model = locum.fit(1 + FEW, y, power_law, transform="try", base=quiet_fit(1 + MANY, coarse(MANY) - 2.5, "pce"))
    np.testing.assert_allclose(model([[2.0, 1.0]]), [8], rtol=1e-3)
