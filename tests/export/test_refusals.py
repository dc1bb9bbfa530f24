"""What cannot be exported is refused by name, and leaves the folder as it was."""

import math
import os
import zipfile

import numpy as np
import pytest
from samples import fitted

from locum import LocumError
from locum.export import xlsx
from locum.export.c_loops import translated
from locum.export.names import distinct
from locum.numerics.arrays import Matrix, Vector


@pytest.fixture
def model():
    return fitted("pce")[0]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("wing.f90", {}, r"Use \.c, \.fmu"),
        ("wing.c", {"packed": True}, "no option packed. It takes std, margin"),
        ("wing.c", {"failure_probability": True}, "failed='predict'"),
        ("my-wing.m", {}, "as in model_my_wing.m"),
        ("size.m", {}, "would hide"),
        ("end.m", {}, "would hide"),
        ("absent/wing.c", {}, "Cannot write"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(model, tmp_path, name, options, message):
    with pytest.raises(LocumError, match=message):
        model.export(tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("stem", ["model", "predict", "surrogate", "f", "wing"])
def test_ordinary_names_serve_for_matlab(model, tmp_path, stem):
    model.export(tmp_path / f"{stem}.m")
    assert f"= {stem}(x, quantity)" in (tmp_path / f"{stem}.m").read_text("utf-8")


def test_a_model_too_big_for_a_spreadsheet(model, tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "_MOST_CELLS", 50)
    with pytest.raises(LocumError, match=r"spreadsheet cannot hold this pce model.*Leave out std"):
        model.export(tmp_path / "wing.xlsx", std=True)
    assert list(tmp_path.iterdir()) == []


def test_a_header_replaces_an_earlier_exports_but_not_the_users_own(model, tmp_path):
    for std in (False, True):
        model.export(tmp_path / "wing.c", std=std)
    assert "wing_std(" in (tmp_path / "wing.h").read_text("utf-8")
    (tmp_path / "own.h").write_text("int mine;")
    with pytest.raises(LocumError, match=r"own\.h, which locum did not write"):
        model.export(tmp_path / "own.c")
    assert (tmp_path / "own.h").read_text() == "int mine;"
    assert not (tmp_path / "own.c").exists()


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


def test_an_fmu_without_a_compiler_is_of_sources_on_request(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    with pytest.raises(LocumError, match="binary=False"):
        model.export(tmp_path / "wing.fmu")
    assert list(tmp_path.iterdir()) == []
    model.export(tmp_path / "wing.fmu", binary=False)
    with zipfile.ZipFile(tmp_path / "wing.fmu") as archive:
        assert archive.namelist() == ["modelDescription.xml", "sources/wing.c"]


def test_numbered_names_do_not_collide_with_real_ones():
    assert distinct(["a", "a", "a_2", "a"]) == ["a", "a_3", "a_2", "a_4"]


def slices(y: Matrix) -> None:
    y[0, :] = 0.0


def skips_an_axis(y: Matrix) -> None:
    y[0][0] = 0.0


def counts_from_the_end(y: Vector) -> None:
    y[-1] = 0.0


def allocates(y: Vector) -> None:
    y[0] = np.zeros(3)[0]


def changes_type(y: Vector) -> None:
    total = 0
    total += y[0]


def reads_a_spent_counter(y: Vector) -> None:
    for i in range(3):
        y[i] = 0.0
    y[i] = 1.0


def unpacks(y: Vector) -> None:
    y[0], y[1] = y[1], y[0]


def gives_log_a_base(y: Vector) -> None:
    y[0] = math.log(y[0], 2.0)


def lacks_an_annotation(y) -> None:
    y[0] = 0.0


@pytest.mark.parametrize(
    "loop",
    [
        slices,
        skips_an_axis,
        counts_from_the_end,
        allocates,
        changes_type,
        reads_a_spent_counter,
        unpacks,
        gives_log_a_base,
        lacks_an_annotation,
    ],
)
def test_a_loop_outside_the_subset_is_refused_with_its_line(loop):
    with pytest.raises(LocumError, match=rf"{loop.__name__} cannot be written as C: .* \(line \d+"):
        translated(loop, {})
