"""Files of format 1 open whole. `format_1/make.py` shows how each was made."""

import json
from pathlib import Path

import numpy as np
import pytest

import locum
from locum.storage import migrations
from locum.storage.entries import Entry
from locum.techniques import technique_class

FOLDER = Path(__file__).parent / "format_1"
NAMES = sorted(path.stem for path in FOLDER.glob("*.locum"))
ROUNDING = 1e-6  # outputs are near 1, but a kernel sum adds large terms that cancel, in an order that varies

pytestmark = pytest.mark.filterwarnings("ignore::locum.LocumWarning")


def opened(name):
    """The model, query points, and the answers that it gave there when it was saved."""
    model, answers = locum.load(FOLDER / f"{name}.locum"), json.loads((FOLDER / f"{name}.json").read_text())
    return model, model.decode(np.array(answers.pop("points"))), answers


@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_it_did_also_once_saved_in_the_current_format(name, tmp_path):
    first, x, answers = opened(name)
    first.save(tmp_path / "again.locum")
    for model in (first, locum.load(tmp_path / "again.locum")):
        np.testing.assert_allclose(model.predict(x), answers["predict"], atol=ROUNDING)
        for method in ("std", "interval", "margin"):
            np.testing.assert_allclose(getattr(model, method)(x), answers[method], rtol=1e-5, atol=1e-6)
        assert (np.asarray(model.errors.rrms).tolist() if model.errors else None) == answers["rrms"]
        assert model.outputs[0] in model._repr_html_()
        assert isinstance(model.recipe.technique(), technique_class(model.recipe.method.name))


# One for each kind of state that a refit starts from, and each option that a refit must keep.
REFITTED = "auto_of_chosen base bounds failed gp mixture network outputs_linear smoothed study tensor_gp"


@pytest.mark.parametrize("name", REFITTED.split())
def test_it_can_be_updated(name):
    model, x, answers = opened(name)
    new = model.decode(model.runs.x[:2]).assign(b=1.37)
    if name == "tensor_gp":  # a whole new level of the grid
        new = model.decode(model.runs.x).query("b == 1").assign(b=1.37)
    updated = model.update(new, model.predict(new))
    assert len(updated.runs) == len(model.runs) + len(new)
    assert np.nanmedian(np.abs(updated.predict(x) - np.array(answers["predict"]))) < 0.2 * np.nanstd(model.runs.y)


def test_an_update_keeps_the_groups():
    model, x, _ = opened("groups")
    groups = model.update(x[:2], model.predict(x[:2]), cv=["q", "new"]).runs.groups
    assert groups[-2] == groups[1] and len(set(groups)) == 4


def test_it_can_be_smoothed():
    model, x, _ = opened("gp_with_options")
    slopes = [np.ptp(each.gradient(x.to_numpy()), axis=0).max() for each in (model, model.smooth(1.0))]
    assert slopes[1] < 0.5 * slopes[0]


@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_exported(name, tmp_path):
    model, x, answers = opened(name)
    model.export(tmp_path / "exported.py")
    exec((tmp_path / "exported.py").read_text(), module := {})
    np.testing.assert_allclose(
        np.ravel(module["predict"](model.encode(x))), np.ravel(answers["predict"]), atol=ROUNDING
    )


@pytest.mark.parametrize("name", ["auto", "study"])
def test_it_can_be_reported_on(name, tmp_path):
    locum.report(opened(name)[0], tmp_path / "report.html")
    assert "RRMS" in (tmp_path / "report.html").read_text("utf-8")


def test_a_step_changes_each_entry_of_its_kind_once():
    shared, other = Entry("leaf", {"old": 1, "unused": 2}), Entry("other", {"old": 3})
    root = Entry("Model", {"first": shared, "rest": {"key": (shared, other)}})
    migrations.rename_field("leaf", "old", "new")(root)
    migrations.add_field("leaf", "added", None)(root)
    migrations.remove_field("leaf", "unused")(root)
    assert (shared.fields, other.fields) == ({"new": 1, "added": None}, {"old": 3})
