"""What holds for every target: refusals, which files may be replaced, and full disks."""

import errno
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import consumers
import numpy as np
import pandas as pd
import pytest
from awkward_model import mixed_model

import locum
from locum import LocumError
from locum.export import TARGETS

each_target = pytest.mark.parametrize("suffix", TARGETS)


def export(model, path):
    model.export(path, **({"binary": False} if path.suffix == ".fmu" else {}))


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_model_has_points_with_and_without_a_value():
    failed = np.isnan(mixed_model()[0].predict(mixed_model()[1])).all(axis=1)
    assert list(failed[:3]) == [False, False, True]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("wing.f90", {}, r"Use \.c, \.fmu"),
        ("wing.c", {"packed": True}, "no option packed. It takes std, margin"),
        ("wing.c", {"failure_probability": True}, "failed='predict'"),
        ("my-wing.m", {}, "as in model_my_wing.m"),
        ("absent/wing.c", {}, "Cannot write"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(model, tmp_path, name, options, message):
    with pytest.raises(LocumError, match=message):
        model.export(tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


@each_target
def test_an_earlier_export_is_replaced(model, tmp_path, suffix):
    with zipfile.ZipFile(Path(__file__).with_name("exported_by_0.1.0.zip")) as archive:
        archive.extractall(tmp_path)
    earlier = (path := tmp_path / f"wing{suffix}").read_bytes()
    for _ in range(2):
        export(model, path)
    assert path.read_bytes() != earlier


def write_users_own(path):
    if path.suffix == ".xlsx":
        pd.DataFrame({"a": [1.0], "u": [2.0]}).to_excel(path, sheet_name="Model")
    elif path.suffix == ".fmu":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("modelDescription.xml", '<fmiModelDescription generationTool="Another tool"/>')
    else:
        path.write_text("/* My own, to replace the one that says: Written by locum 0.1.0 */")


@pytest.mark.parametrize("suffix", [*TARGETS, ".h"])
@pytest.mark.parametrize("write", [write_users_own, lambda path: path.write_text("a,u\n1,2\n")], ids=["own", "csv"])
def test_a_users_file_is_kept(model, tmp_path, suffix, write):
    write(tmp_path / f"wing{suffix}")
    before = contents_of(tmp_path)
    with pytest.raises(LocumError, match=rf"wing\{suffix} would overwrite a file that is not an earlier export"):
        export(model, tmp_path / f"wing{suffix.replace('.h', '.c')}")
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("failing", [0, 1])
def test_source_and_header_appear_together_or_not_at_all(model, tmp_path, monkeypatch, failing):
    synced = []

    def fsync(descriptor):
        synced.append(os.fstat(descriptor).st_ino)
        if list(dict.fromkeys(synced)).index(synced[-1]) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(LocumError, match="No space left"):
        model.export(tmp_path / "wing.c")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_is_one_message_for_every_target(model, tmp_path):
    script = """
import locum, locum.export, resource, sys
model = locum.load("model.locum")
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
for suffix in sys.argv[1:]:
    try:
        model.export("wing" + suffix)
    except locum.LocumError as error:
        print(error)
"""
    consumers.program("gcc")
    model.save(tmp_path / "model.locum")
    source = {"PYTHONPATH": str(Path(locum.__file__).parents[1])}
    command = [sys.executable, "-B", "-c", script, *TARGETS]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | source, capture_output=True, text=True)
    assert run.stdout.splitlines() == [f"Cannot write wing{suffix}: {os.strerror(errno.EFBIG)}." for suffix in TARGETS]
    assert (run.stderr, list(contents_of(tmp_path))) == ("", ["model.locum"])
