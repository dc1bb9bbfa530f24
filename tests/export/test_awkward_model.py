"""One model with categories, logs, failed runs and hostile names, through each target's own interface."""

import ctypes
import runpy
import threading
from dataclasses import replace
from functools import cache

import consumers
import numpy as np
import openpyxl
import pandas as pd
import pytest
from consumers import Case, mixed_model

EXTRAS = {"std": True, "margin": True, "failure_probability": True}
MATERIAL, NUMBER = 2, 3  # the categorical inputs


@cache
def case():
    """After the real queries come points without a value."""
    model, queries = mixed_model()
    plain = Case.of(model, queries, *EXTRAS)
    faults = [(0, np.nan), (4, np.inf), (MATERIAL, 4), (MATERIAL, -1), (MATERIAL, np.nan)]
    bad = np.repeat(plain.points[:1], len(faults), axis=0)
    for row, (j, value) in enumerate(faults):
        bad[row, j] = value
    expected = {
        name: np.concatenate([values, np.full((len(bad), *values.shape[1:]), np.nan)])
        for name, values in plain.expected.items()
    }
    return replace(plain, points=np.vstack([plain.points, bad]), expected=expected)


def by_value(case):
    """Scripts take a category that is a number as that number."""
    points = case.points.copy()
    points[:, NUMBER] = np.array([1, 2, 4])[points[:, NUMBER].astype(int)]
    return replace(case, points=points)


def only(row, quantities):
    """One point, and the first few quantities."""
    kept = case().contents.quantities[:quantities]
    expected = {each.name: case().expected[each.name][[row]] for each in kept}
    return Case(replace(case().contents, quantities=kept), case().points[[row]], expected, case().scales)


def test_the_model_has_points_with_and_without_a_value():
    failed = np.isnan(mixed_model()[0].predict(mixed_model()[1])).all(axis=1)
    assert list(failed[:3]) == [False, False, True]


@pytest.mark.parametrize(
    ("consumer", "given", "gradients"),
    [
        (consumers.in_c, case, True),
        (consumers.in_fmpy, case, True),
        (consumers.in_onnxruntime, case, False),
        (consumers.in_bare_python, lambda: by_value(case()), True),
        (consumers.in_octave, lambda: by_value(case()), True),
    ],
    ids=["c", "fmu", "onnx", "py", "m"],
)
def test_it_agrees_with_the_library(consumer, given, gradients, tmp_path):
    case().check(consumer({"mixed": given()}, tmp_path)["mixed"], gradients=gradients)


def test_the_spreadsheet_agrees_and_its_names_stay_text(tmp_path):
    model = mixed_model()[0]
    rows = [*np.unique(case().points[:24, MATERIAL], return_index=True)[1], 2, -5, -3]
    cases = {f"row{row}": only(row, 1 if row else None) for row in rows}
    for stem, results in consumers.in_libreoffice(cases, tmp_path).items():
        cases[stem].check(results, gradients=False)
    model.export(tmp_path / "=1+1.xlsx")
    book = openpyxl.load_workbook(tmp_path / "=1+1.xlsx")
    texts = [*book["Model"]["A"], *(cell for row in book["Categories"] for cell in row)]
    assert {cell.data_type for cell in texts if cell.value} == {"s"}
    assert {"=1+1", "=2+2", "Débit (m³/s)"} <= {cell.value for cell in texts}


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


def test_python_takes_what_predict_takes(tmp_path):
    model, queries = mixed_model()
    model.export(tmp_path / "mixed.py")
    module = runpy.run_path(tmp_path / "mixed.py")
    predict, expected = module["predict"], model.predict(queries).to_numpy()
    assert (module["INPUTS"], module["OUTPUTS"]) == (model.input_names, list(model.outputs))
    for points in (
        queries.iloc[:, ::-1],
        queries.to_dict("list"),
        queries.to_numpy().tolist(),
        queries.astype({"double": int}),
    ):
        np.testing.assert_allclose(predict(points), expected, rtol=1e-6)
    for point in (queries.iloc[0], queries.iloc[0].to_dict(), queries.iloc[0].tolist()):
        np.testing.assert_allclose(predict(point), expected[:1], rtol=1e-6)
    assert predict(queries[:0]).shape == (0, 2)
    assert np.isnan(predict(queries.assign(double=pd.Series(["8", None] * 12)))).all()
    with pytest.raises(ValueError, match="no column 'a-b'"):
        predict(queries.rename(columns={"a-b": "other"}))


def test_matlab_takes_names_in_a_cell_array(tmp_path):
    model, queries = mixed_model()
    model.export(tmp_path / "mixed.m")
    point = case().points[0]
    cells = [repr(value) for value in point.tolist()]
    cells[MATERIAL], cells[NUMBER] = (f"about.categories{{{j + 1}}}{{{int(point[j]) + 1}}}" for j in (MATERIAL, NUMBER))
    script = f"""about = mixed(); x = {{{", ".join(cells)}}};
        printf('%.17g ', mixed(x)); x{{3}} = 'tin'; printf('%g ', mixed(x));
        printf('|%s', about.inputs{{:}});"""
    numbers, *names = consumers.octave(script, tmp_path).split("|")
    np.testing.assert_allclose(np.array(numbers.split(), float), [*model.predict(queries).iloc[0], np.nan, np.nan])
    assert names == model.input_names


def test_onnx_takes_names_or_one_matrix_and_any_number_of_rows(tmp_path):
    consumers.module("onnx")
    model, queries = mixed_model()
    model.export(tmp_path / "named.onnx", category_names=True)
    session = consumers.onnx_session(tmp_path / "named.onnx")
    names = [port.name for port in session.get_inputs()]
    assert names[:6] == model.input_names[:6]
    assert [port.name for port in session.get_outputs()] == list(model.outputs)
    feed = {name: column.to_numpy(copy=True) for name, (_, column) in zip(names, queries.items(), strict=True)}
    feed["=1+1"][1] = "tin"
    expected = model.predict(queries).to_numpy(copy=True)
    expected[1] = np.nan
    np.testing.assert_allclose(np.column_stack(session.run(None, feed)), expected, rtol=1e-6)
    model.export(tmp_path / "packed.onnx", packed=True, margin=True)
    session = consumers.onnx_session(tmp_path / "packed.onnx")
    for rows in (0, 1, 9):
        y, margin = session.run(["y", "margin"], {"x": case().points[:rows]})
        np.testing.assert_allclose(y, case().expected["predict"][:rows], rtol=1e-6)
        np.testing.assert_allclose(margin, case().expected["margin"][:rows], rtol=1e-6)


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
