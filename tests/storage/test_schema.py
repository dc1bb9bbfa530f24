"""The stored names: that classes keep to the schema, and that users' own forms are stored beside locum's."""

import subprocess
import sys
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pytest

import locum
from locum import forms
from locum.forms.registry import CLASSES, is_custom
from locum.storage.schema import SCHEMA

SAMPLE = Path(__file__).parent / "format_1" / "unnamed.locum"
POINTS = np.array([[1.2, 1.7], [1.9, 1.1]])


def test_the_classes_have_the_fields_in_the_schema():
    locum.load(SAMPLE)
    defined = {name: {each.name for each in fields(kind)} for name, kind in CLASSES.items() if not is_custom(name)}
    assert defined == SCHEMA, "change storage/schema.py, and add a step to storage/migrations.py"


def test_loading_alone_registers_every_class():
    script = (
        "import locum, sys; locum.load(sys.argv[1]); "
        "assert set(locum.forms.registry.CLASSES) == set(locum.storage.schema.SCHEMA)"
    )
    assert subprocess.run([sys.executable, "-c", script, SAMPLE]).returncode == 0


def scaling_form():
    """A user's form that has the class name of one of locum's."""

    @dataclass(frozen=True, eq=False, repr=False)
    class Chain(forms.Derived):
        inner: forms.Form
        factor: float

        n_in, n_out = 2, 1

        def lower(self):
            return forms.chain(self.inner, forms.Affine([[self.factor]], [0.0]))

    return Chain


@pytest.fixture
def saved(tmp_path):
    """A model file with a user's form that triples the sample's predictions."""
    model = locum.load(SAMPLE)
    kind = forms.register("acme.scaled")(scaling_form())
    replace(model, form=kind(model.form, 3)).save(tmp_path / "m.locum")
    yield tmp_path / "m.locum"
    CLASSES.pop("acme.scaled", None)


def test_a_users_form_is_saved_and_loaded_whatever_its_class_is_called(saved):
    np.testing.assert_allclose(locum.load(saved).predict(POINTS), 3 * locum.load(SAMPLE).predict(POINTS))


def test_a_renamed_class_opens_the_earlier_file(saved):
    @forms.register("acme.scaled")
    class Tripled(scaling_form()):
        pass

    assert type(locum.load(saved).form) is Tripled


def test_a_form_that_is_not_defined_is_named(saved):
    del CLASSES["acme.scaled"]
    with pytest.raises(locum.LocumError, match=r"holds a 'acme\.scaled'.*Import the module"):
        locum.load(saved)


def test_a_form_whose_fields_changed_is_named(saved):
    forms.register("acme.scaled")(type("Other", (forms.Affine,), {"__module__": __name__}))
    with pytest.raises(locum.LocumError, match="has the fields factor, inner, but the class Other has matrix"):
        locum.load(saved)


def test_an_unregistered_form_is_refused_with_the_remedy(tmp_path):
    model = locum.load(SAMPLE)
    with pytest.raises(locum.LocumError, match=r"cannot hold a Chain.*register"):
        replace(model, form=scaling_form()(model.form, 3)).save(tmp_path / "m.locum")


def test_a_user_cannot_take_one_of_locums_names():
    with pytest.raises(locum.LocumError, match=r"such as 'acme\.chain'"):
        forms.register("chain")(scaling_form())
    assert CLASSES["chain"] is forms.Chain
