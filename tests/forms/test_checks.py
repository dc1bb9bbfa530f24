"""A damaged form is refused before compiled code can index with it."""

from dataclasses import replace

import numpy as np
import pytest
from form_examples import EXAMPLES

from locum import LocumError
from locum.forms.record import InvalidRecordError
from locum.forms.tensor_product import Axis


@pytest.mark.parametrize(
    ("name", "field", "damage"),
    [
        ("tensor_spline", "coefficients", lambda a: a[:, 1:]),
        ("tensor_spline", "axes", lambda a: a[1:]),
        ("running_max", "sizes", lambda a: -a),
        ("tension_curve", "nodes", lambda a: a[::-1]),
        ("tension_curve", "tensions", lambda a: a[1:]),
        ("tension_curve", "tensions", lambda a: a + 1e-9),
        ("simplices", "vertices", lambda a: a + 1),
        ("simplices", "vertices", lambda a: a * 0),
        ("simplices", "values", lambda a: a[1:]),
        ("simplices", "facets", lambda a: a[:, 1:]),
        ("simplices", "plane", lambda a: a[1:]),
        ("neighbours", "values", lambda a: a[1:]),
        ("neighbours", "radius", lambda a: np.nan),
        ("grid_posterior", "holes", lambda a: a + 10),
        ("grid_posterior", "levels", lambda a: a[::-1]),
    ],
)
def test_damage_is_refused(name, field, damage):
    with pytest.raises(InvalidRecordError, match="Invalid"):
        replace(EXAMPLES[name], **{field: damage(getattr(EXAMPLES[name], field))})


@pytest.mark.parametrize("knots", [[0, 1, 2], [0, 0, 2, 1, 3], [1] * 5, [0, 0, np.nan, 1, 1], range(8)])
def test_bad_knots_are_refused(knots):
    with pytest.raises(InvalidRecordError, match="Invalid Axis"):
        Axis(3, list(knots))


def test_a_malformed_form_is_a_bug_and_not_an_error_for_the_user_to_mend():
    with pytest.raises(InvalidRecordError) as caught:
        replace(EXAMPLES["affine"], offset=[0.0])
    assert not isinstance(caught.value, LocumError)
