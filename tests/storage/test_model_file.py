"""Saving and loading. No damage to a file may do worse than raise a `LocumError`."""

import copy
import errno
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from toy_techniques import Plane, slope, uniform

import locum
from locum.forms import all_forms

SAMPLES = sorted((Path(__file__).parent / "sample_forms").glob("*.locum"))
EVERYTHING = SAMPLES[0].with_name("everything.locum")
ROUNDS = int(os.environ.get("LOCUM_FUZZ_ROUNDS", "40"))  # for each sample file
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        manifest, data = json.loads(archive.read("model.json")), io.BytesIO(archive.read("arrays.bin"))
    arrays = []
    for entry in manifest["arrays"]:
        size = np.dtype(entry["dtype"]).itemsize * int(np.prod(entry["shape"]))
        arrays.append(np.frombuffer(data.read(size), entry["dtype"]).reshape(entry["shape"]).copy())
    return manifest, arrays


def packed(path, manifest, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(manifest))
        archive.writestr("arrays.bin", b"".join(array.tobytes() for array in arrays))
    return path


def fields_of(manifest, kind):
    return next(entry["fields"] for entry in manifest["objects"] if entry["kind"] == kind)


def test_every_form_has_a_sample_file():
    held = {type(form) for path in SAMPLES for form in locum.load(path).form.walk()}
    assert held >= set(all_forms()), "run tests/storage/sample_forms/make.py"


@each_sample
def test_a_sample_file_predicts_what_it_did_when_it_was_written(sample):
    model, stored = locum.load(sample), json.loads(sample.with_suffix(".json").read_text())
    x = model.decode(np.array(stored.pop("points")))
    for method, values in stored.items():
        np.testing.assert_allclose(getattr(model, method)(x), values, rtol=1e-5, atol=1e-8)


def test_saving_again_gives_the_same_bytes(tmp_path):
    locum.load(EVERYTHING).save(tmp_path / "a.locum")
    locum.load(tmp_path / "a.locum").save(tmp_path / "b.locum")
    assert (tmp_path / "a.locum").read_bytes() == (tmp_path / "b.locum").read_bytes()


def test_without_the_runs_no_training_output_is_in_the_file(tmp_path):
    x = uniform(30, 2)
    y = np.sin(9 * slope(x))
    with pytest.warns(locum.LocumWarning, match="scale is 0"):
        model = locum.fit(x, y, "response_surface", base=locum.fit(x, y, "pce"))
    for runs in (True, False):
        model.save(tmp_path / "m.locum", runs=runs)
        assert (y[3].tobytes() in (tmp_path / "m.locum").read_bytes()) == runs
        np.testing.assert_array_equal(locum.load(tmp_path / "m.locum").interval(x), model.interval(x))


def test_a_users_technique_is_saved_without_its_code(tmp_path):
    x = uniform(30, 2)
    locum.fit(x, slope(x), Plane()).save(tmp_path / "m.locum")
    model = locum.load(tmp_path / "m.locum")
    np.testing.assert_allclose(model.predict(x), slope(x))
    with pytest.raises(locum.LocumError, match=r"Call locum\.fit anew"):
        model.update(x, slope(x))


def test_a_cut_flipped_or_foreign_file_gets_one_clear_error(tmp_path):
    whole, path = EVERYTHING.read_bytes(), tmp_path / "m.locum"
    np.savez(other_zip := io.BytesIO(), a=[1])
    middle = len(whole) * 2 // 3
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    cuts = [whole[:size] for size in np.linspace(0, len(whole) - 1, 30, dtype=int)]
    for content in [*cuts, flipped, b"a,b\n1,2\n", pickle.dumps([1]), other_zip.getvalue()]:
        path.write_bytes(content)
        with pytest.raises(locum.LocumError, match=r"m\.locum is not a locum model file, or is damaged"):
            locum.load(path)
    for unreadable in (tmp_path / "absent.locum", tmp_path):
        with pytest.raises(locum.LocumError, match="Cannot read"):
            locum.load(unreadable)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(locum.LocumError, match=r"version 99.*Upgrade"):
        locum.load(packed(tmp_path / "m.locum", {"format": "locum model", "version": 99}, []))


def doubling(manifest, arrays):
    objects, below = manifest["objects"], fields_of(manifest, "Model")["form"]
    for _ in range(60):
        objects.append({"kind": "Stack", "fields": {"members": [below, below]}})
        below = {"object": len(objects) - 1}
    objects.append({"kind": "Model", "fields": fields_of(manifest, "Model") | {"form": below}})


TAMPERINGS = {
    "an index past its table": lambda m, a: a[fields_of(m, "Elementwise")["sources"]["array"]].fill(99),
    "a negative index": lambda m, a: a[fields_of(m, "Elementwise")["sources"]["array"]].fill(-1),
    "a shape past the data": lambda m, a: m["arrays"][-1].update(shape=[10**12]),
    "an array of objects": lambda m, a: m["arrays"][0].update(dtype="|O"),
    "an unknown kind": lambda m, a: m["objects"][0].update(kind="print"),
    "a cycle": lambda m, a: fields_of(m, "Model").update(form={"object": len(m["objects"]) - 1}),
    "forms that double sixty times": doubling,
    "outputs without forms": lambda m, a: fields_of(m, "Model").update(outputs=["a", "b", "c"]),
    "no details": lambda m, a: fields_of(m, "Model").update(details={"dict": []}),
    "a base that is no model": lambda m, a: fields_of(m, "Recipe").update(base=3),
    "a collinear input that does not exist": lambda m, a: fields_of(m, "Tie").update(input=77),
}


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_a_tampered_file_is_refused(tamper, tmp_path):
    manifest, arrays = unpacked(EVERYTHING)
    tamper(manifest, arrays)
    with pytest.raises(locum.LocumError, match="damaged"):
        locum.load(packed(tmp_path / "m.locum", manifest, arrays))


ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 10**6, 2**62, 10**30, 0.5, "", "x", [], {"float": "nan"}, {"tuple": []}]
ODD_ENTRIES = {"f": [np.nan, np.inf, -np.inf, 0, -1, 1e300, 1e-320], "i": [-1, 0, 1, 2, 3, 50, 2**62, -(2**63)]}


def mutate(manifest, arrays, random):
    """One change to a field, an array's entry or an array's shape, in a file that is otherwise intact."""

    def any_of(items):
        return items[random.integers(len(items))]

    k, way = random.integers(len(arrays)), random.integers(6)
    fields = any_of(manifest["objects"])["fields"]
    if way == 0:
        fields[any_of(list(fields))] = any_of(ODD_VALUES)
    elif way == 1:
        other = any_of([{"array": int(k)}, {"object": int(random.integers(len(manifest["objects"])))}])
        fields[any_of(list(fields))] = other
    elif way == 2 and arrays[k].ndim:
        arrays[k] = any_of([arrays[k][1:], arrays[k][..., :0], arrays[k].T, np.concatenate([arrays[k]] * 2)])
        manifest["arrays"][k]["shape"] = arrays[k].shape
    elif arrays[k].size:
        where = random.integers(arrays[k].size) if way < 5 else slice(None)
        arrays[k].flat[where] = any_of(ODD_ENTRIES.get(arrays[k].dtype.kind, [0, 1]))


@each_sample
def test_whatever_loads_after_random_damage_can_be_used(sample, tmp_path):
    intact, x, outcomes = unpacked(sample), locum.load(sample).runs.x, set()
    for seed in range(ROUNDS):
        manifest, arrays = copy.deepcopy(intact)
        mutate(manifest, arrays, np.random.default_rng([seed, *sample.stem.encode()]))
        try:
            model = locum.load(packed(tmp_path / f"{seed % 2}.locum", manifest, arrays))
        except locum.LocumError:
            outcomes.add("refused")
            continue
        outcomes.add("loaded")
        points = model.decode(x) if sample == EVERYTHING and model.inputs[-1].categories else x
        for method in (model.predict, model.std, model.gradient, model.interval, model.margin):
            with suppress(locum.LocumError):
                method(points)
        assert repr(model) and model._repr_html_()
    assert outcomes == {"refused", "loaded"}


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "m.locum").write_bytes(earlier := SAMPLES[0].read_bytes())
    model = locum.load(EVERYTHING)
    for owner, name in ((os, "fsync"), (zipfile.ZipFile, "writestr")):
        monkeypatch.setattr(owner, name, full)
        with pytest.raises(locum.LocumError, match=r"Cannot write.*No space"):
            model.save(path)
        assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, earlier)]


def test_a_kill_during_save_leaves_the_earlier_file_whole(tmp_path):
    (path := tmp_path / "m.locum").write_bytes(earlier := SAMPLES[0].read_bytes())
    script = "import locum, os, sys; os.fsync = lambda _: os._exit(9); locum.load(sys.argv[1]).save(sys.argv[2])"
    assert subprocess.run([sys.executable, "-c", script, EVERYTHING, path]).returncode == 9
    assert path.read_bytes() == earlier
