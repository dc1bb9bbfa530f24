"""Every technique's export agrees with the library to 1e-6 of each output's spread, in the real consumer."""

import consumers
import pytest
from consumers import Case
from samples import TECHNIQUES, fitted

each_technique = pytest.mark.parametrize("name", TECHNIQUES)
IN_SPREADSHEETS = [name for name in TECHNIQUES if name in ("gp", "network", "pce", "response_surface", "sparse_pce")]


def case(name, std=True):
    return Case.of(*fitted(name), *["std"] * std)


@pytest.fixture(scope="module")
def from_python(tmp_path_factory):
    return consumers.in_bare_python({name: case(name) for name in TECHNIQUES}, tmp_path_factory.mktemp("py"))


@pytest.fixture(scope="module")
def from_octave(tmp_path_factory):
    cases = {f"{name}_model": case(name) for name in TECHNIQUES}
    return consumers.in_octave(cases, tmp_path_factory.mktemp("m"))


@pytest.fixture(scope="module")
def from_libreoffice(tmp_path_factory):
    cases = {name: case(name, std=False) for name in IN_SPREADSHEETS}
    return consumers.in_libreoffice(cases, tmp_path_factory.mktemp("xlsx"))


@each_technique
def test_strict_c_agrees_and_keeps_to_its_memory(name, tmp_path):
    case(name).check(consumers.in_c({name: case(name)}, tmp_path, ["-fsanitize=address"])[name])


@each_technique
def test_onnxruntime_agrees(name, tmp_path):
    case(name).check(consumers.in_onnx({name: case(name)}, tmp_path)[name], gradients=False)


@each_technique
def test_the_fmu_is_valid_and_agrees(name, tmp_path):
    plain = case(name, std=False)
    plain.check(consumers.in_fmpy({name: plain}, tmp_path)[name])


@each_technique
def test_python_without_locum_agrees(name, from_python):
    case(name).check(from_python[name])


@each_technique
def test_octave_agrees(name, from_octave):
    case(name).check(from_octave[f"{name}_model"])


@pytest.mark.parametrize("name", IN_SPREADSHEETS)
def test_libreoffice_agrees(name, from_libreoffice):
    case(name, std=False).check(from_libreoffice[name], gradients=False)
