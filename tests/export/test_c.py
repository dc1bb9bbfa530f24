"""The C target, through its own interface and under other compilers' rules."""

import ctypes
import re
import threading
from pathlib import Path

import consumers
import numpy as np
import pytest
from awkward_model import MATERIAL, NUMBER, case, mixed_model
from consumers import Case


def test_the_awkward_model_agrees_with_the_library(tmp_path):
    case().check(consumers.in_c({"mixed": case()}, tmp_path)["mixed"])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    source, header = case().written(folder / '2nd "wing"??-é.c'), folder / '2nd "wing"??-é.h'
    compiler = consumers.program("gcc")
    consumers.run(compiler, *consumers.STRICT, "-fsyntax-only", header)
    frames = "-Wframe-larger-than=2048"
    consumers.run(compiler, *consumers.STRICT, frames, "-shared", "-fPIC", source, "-o", folder / "a.so", "-lm")
    return ctypes.CDLL(str(folder / "a.so"))


def test_c_keeps_the_names_under_any_file_name(library):
    model = mixed_model()[0]
    names = (ctypes.c_char_p * len(model.inputs)).in_dll(library, "model_2nd_wing_e_input_names")
    assert [name.decode() for name in names] == model.input_names
    category = library.model_2nd_wing_e_category
    category.restype = ctypes.c_double
    assert [category(MATERIAL, label.encode()) for label in model.inputs[MATERIAL].categories] == [0, 1, 2, 3]
    assert np.isnan(category(NUMBER, b"=2+2"))


def test_c_runs_in_several_threads_at_once_and_refuses_half_a_category(library):
    x = np.tile(case().points[:2], (400, 1))
    x[-1, MATERIAL] = 0.5
    results = np.empty((4, len(x), 2))

    def predict(y):
        work = np.empty(library.model_2nd_wing_e_work_size())
        library.model_2nd_wing_e_predict(ctypes.c_size_t(len(x)), x.ctypes, y.ctypes, work.ctypes)

    threads = [threading.Thread(target=predict, args=[y]) for y in results]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    expected = np.tile(case().expected["predict"][:2], (400, 1))
    expected[-1] = np.nan
    np.testing.assert_allclose(results, [expected] * 4, rtol=1e-6)


def test_fast_math_does_not_turn_missing_values_into_numbers(stored, tmp_path):
    trees = Case.of(stored("boosted_trees"), np.array([[1.2, 1.5], [np.nan, 1.5], [1.2, np.inf]]))
    assert np.isnan(trees.expected["predict"][1:]).all()
    trees.check(consumers.in_c({"wing": trees}, tmp_path, ["-O2", "-ffast-math"])["wing"])


def test_msvc_sees_no_keyword_or_attribute_that_it_lacks(tmp_path):
    source = case().written(tmp_path / "wing.c")
    source.write_text(re.sub("#include <.*>", "", source.read_text("utf-8")), "utf-8")
    code = consumers.run(consumers.program("gcc"), "-E", "-undef", "-U__GNUC__", "-D_MSC_VER=1940", source).decode()
    words = set(re.findall(r"\w+", code))
    assert "wing_predict" in words and not words & {"restrict", "__attribute__", "_Pragma"}


def test_two_models_link_into_one_cpp_program(model, stored, tmp_path):
    model.export(tmp_path / "wing.c")
    stored("gp").export(tmp_path / "tail.c")
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "wing.h"
        #include "tail.h"
        double x[] = {1.25, 1.5}, y[2], work[WING_WORK + TAIL_WORK];
        int main() { wing_predict(1, x, y, work); tail_predict(1, x, y + 1, work); std::printf("%g %g", y[0], y[1]); }
    """)
    consumers.run(consumers.program("gcc"), "-c", "wing.c", cwd=tmp_path)
    consumers.run(consumers.program("g++"), "main.cpp", "wing.o", "tail.c", "-o", "main", cwd=tmp_path)
    np.testing.assert_allclose(np.array(consumers.run(tmp_path / "main").split(), float), np.sin(2.5) + 2.25, rtol=1e-2)


def first_block(language):
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")
    return re.search(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]


def test_the_manuals_program_prints_the_value_and_slope(tmp_path, monkeypatch):
    compiler, namespace = consumers.program("gcc"), {}
    monkeypatch.chdir(tmp_path)
    exec(first_block("python"), namespace)
    Path("main.c").write_text(first_block("c"))
    consumers.run(compiler, *consumers.STRICT, "main.c", "wing.c", "-o", "main", "-lm")
    printed = np.array(consumers.run("./main").split(), float)
    np.testing.assert_allclose(printed, [np.sin(1) + 0.4, 2 * np.cos(1)], atol=1e-3)
