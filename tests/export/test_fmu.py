"""The FMU target, in FMPy and against FMI 2.0's headers."""

import ctypes
import re
import shlex
import struct
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import consumers
import numpy as np
import pytest
from awkward_model import MATERIAL, NUMBER, case, mixed_model

from locum import LocumError


def test_the_awkward_model_agrees_with_the_library(tmp_path):
    case().check(consumers.in_fmpy({"mixed": case()}, tmp_path)["mixed"])


@pytest.fixture(scope="module")
def fmu(tmp_path_factory):
    consumers.program("gcc")
    path = tmp_path_factory.mktemp("fmu") / "wing <1>.fmu"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", "-O0")
        mixed_model()[0].export(path)
    return path


@pytest.mark.parametrize("kind", ["CoSimulation", "ModelExchange"])
def test_fmpy_simulates_a_moving_input(fmu, kind):
    fmpy, (model, queries) = consumers.module("fmpy"), mixed_model()
    names = [each.name for each in fmpy.read_model_description(fmu).modelVariables]
    codes = [int(v) if j in (MATERIAL, NUMBER) else v for j, v in enumerate(case().points[0])]
    start = {name: value for name, value in zip(names, codes, strict=False) if name != "a-b"}
    ramp = np.array([(0.0, 0.0), (1.0, 1.0)], [("time", float), ("a-b", float)])
    result = fmpy.simulate_fmu(
        str(fmu),
        fmi_type=kind,
        solver="Euler",
        start_values=start,
        input=ramp,
        output=["a-b", names[-1]],
        output_interval=0.25,
    )
    expected = model.predict(queries.iloc[[0] * len(result)].assign(**{"a-b": result["a-b"]})).iloc[:, 1]
    assert np.ptp(result["a-b"]) >= 0.75
    np.testing.assert_allclose(result[names[-1]], expected, rtol=1e-6)


def test_an_fmu_restores_its_state_and_refuses_to_set_an_output(fmu):
    _, instance = consumers.fmu_instance(fmu)
    before, state = instance.getReal([7, 8]), instance.getFMUstate()
    saved = instance.serializeFMUstate(state)
    instance.freeFMUstate(state)
    instance.setReal([4], [0.1])
    assert instance.getReal([7, 8]) != before
    instance.setFMUstate(state := instance.deSerializeFMUstate(saved))
    assert instance.getReal([7, 8]) == before
    with pytest.raises(consumers.module("fmpy.fmi1").FMICallException):
        instance.setReal([7], [1.0])
    instance.freeFMUstate(state)
    instance.freeInstance()


def test_an_fmu_without_a_compiler_is_of_sources_on_request(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    with pytest.raises(LocumError, match="binary=False"):
        model.export(tmp_path / "wing.fmu")
    assert list(tmp_path.iterdir()) == []
    model.export(tmp_path / "wing.fmu", binary=False)
    with zipfile.ZipFile(tmp_path / "wing.fmu") as archive:
        assert archive.namelist() == ["modelDescription.xml", "sources/wing.c"]


def test_the_importer_is_warned_where_the_model_has_no_value(fmu):
    _, instance = consumers.fmu_instance(fmu)
    reference, value = (ctypes.c_uint * 1)(7), (ctypes.c_double * 1)()
    statuses = []
    for failing_input in (0.1, 0.97):
        instance.setReal([5], [failing_input])
        statuses.append(instance.fmi2GetReal(instance.component, reference, 1, value))
    instance.freeInstance()
    assert statuses == [0, 1] and np.isnan(value[0])


def test_names_are_ones_that_a_modelica_importer_can_use(model, tmp_path):
    labels = ("steel", "in", "cast iron", "-5", "it's", "é", "e")
    inputs = replace(model.inputs[0], name="time"), replace(model.inputs[1], name="wall type", categories=labels)
    replace(model, inputs=inputs, runs=None, held_out=None).export(tmp_path / "wing.fmu", binary=False)
    description = consumers.module("fmpy").read_model_description(tmp_path / "wing.fmu")
    assert [each.name for each in description.modelVariables] == ["time_2", "wall type", "u"]
    (kind,) = description.typeDefinitions
    assert kind.name.isidentifier()
    assert [item.name for item in kind.items] == ["steel", "'in'", "'cast iron'", "'-5'", "it_s", "e_2", "e"]
    assert tuple(item.description for item in kind.items) == labels


@pytest.mark.parametrize(
    ("compiler", "flags", "name"),
    [
        ("gcc", ["-Iheaders"], "wing_fmi2DoStep"),
        ("g++", ["-Iheaders"], "wing_fmi2DoStep"),
        ("gcc", ["-Iheaders", "-DFMI2_FUNCTION_PREFIX=other_"], "other_fmi2DoStep"),
        ("gcc", ["-Iheaders", "-DFMI2_OVERRIDE_FUNCTION_PREFIX"], "fmi2DoStep"),
        ("gcc", [], "fmi2DoStep"),
    ],
)
def test_the_source_names_its_functions_as_the_importer_expects(model, tmp_path, compiler, flags, name):
    (tmp_path / "headers").mkdir()
    prefixing = """
        #ifdef FMI2_FUNCTION_PREFIX
        #define PASTE(a, b) a##b
        #define EXPAND(a, b) PASTE(a, b)
        #define fmi2FullName(name) EXPAND(FMI2_FUNCTION_PREFIX, name)
        #else
        \\g<0>
        #endif"""  # the standard's own rule, which FMPy's copy of the headers leaves out
    for header in (Path(consumers.module("fmpy").__file__).parent / "c-code").glob("fmi2*.h"):
        text = re.sub(r"#define fmi2FullName\(name\) name", prefixing, header.read_text("utf-8"))
        (tmp_path / "headers" / header.name).write_text(text, "utf-8")
    model.export(tmp_path / "wing.fmu", binary=False)
    with zipfile.ZipFile(tmp_path / "wing.fmu") as archive:
        source = archive.extract("sources/wing.c", tmp_path)
    building = ["-Wall", "-Werror", "-shared", "-fPIC", source, "-o", "wing.so", "-lm"]
    consumers.run(consumers.program(compiler), *flags, *building, cwd=tmp_path)
    assert ctypes.CDLL(tmp_path / "wing.so")[name](None, ctypes.c_double(0), ctypes.c_double(1), 1) == 0


def elf_header(machine):
    return b"\x7fELF".ljust(18, b"\0") + struct.pack("<H", machine)


def pe_header(machine):
    return b"MZ".ljust(60, b"\0") + struct.pack("<I4sH", 64, b"PE", machine)


@pytest.mark.parametrize(
    ("library", "member"),
    [
        (pe_header(0x8664), "binaries/win64/wing.dll"),
        (pe_header(0x14C), "binaries/win32/wing.dll"),
        (elf_header(3), "binaries/linux32/wing.so"),
        (b"\xcf\xfa\xed\xfe", "binaries/darwin64/wing.dylib"),
        (elf_header(243), None),  # RISC-V
    ],
    ids=["win64", "win32", "linux32", "macos", "other"],
)
def test_a_cross_compilers_library_goes_under_its_own_platform(model, tmp_path, monkeypatch, library, member):
    script = f"import pathlib, sys; pathlib.Path(sys.argv[sys.argv.index('-o') + 1]).write_bytes({library!r})"
    monkeypatch.setenv("CC", shlex.join([sys.executable, "-c", script]))
    if member is None:
        with pytest.raises(LocumError, match="another platform"):
            model.export(tmp_path / "wing.fmu")
    else:
        model.export(tmp_path / "wing.fmu")
        with zipfile.ZipFile(tmp_path / "wing.fmu") as archive:
            assert archive.read(member) == library
