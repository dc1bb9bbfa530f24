"""Runs exports in their real consumers.

Each runner takes {stem: Case} and a folder, and gives {stem: {function's name: its results}}. Points are
encoded: a category is its position.
"""

import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from locum.export import write
from locum.export.contents import Contents

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wvla"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


@dataclass(frozen=True)
class Case:
    """`expected` holds the library's results under the functions' names, and `scales` their units."""

    contents: Contents
    points: np.ndarray
    expected: dict
    scales: dict

    @staticmethod
    def of(model, queries, *wanted):
        contents, points = Contents.of(model, "model", wanted), model.encode(queries)
        ranges = np.array([(each.high - each.low) or 1.0 for each in model.inputs])
        spread = np.nanstd(model.runs.y, axis=0)
        expected, scales = {}, {}
        for quantity in contents.quantities:
            shape = len(points), len(quantity.labels)
            expected[quantity.name] = np.asarray(getattr(model, quantity.name)(queries)).reshape(shape)
            scales[quantity.name] = np.where(spread > 0, spread, 1.0) if quantity.name in ("predict", "std") else 1.0
            if quantity.differentiable and quantity.name != "failure_probability":
                slopes = getattr(model, quantity.gradient_name)(queries)
                expected[quantity.gradient_name] = np.asarray(slopes).reshape(*shape, -1)
                scales[quantity.gradient_name] = np.reshape(scales[quantity.name], (-1, 1)) / ranges
        return Case(contents, points, expected, scales)

    def written(self, path, **options):
        return write(replace(self.contents, stem=path.stem), path, **options)[0]

    def check(self, results, names=None, tolerance=1e-6, gradients=True):
        """Results may be of the first few points only."""
        for name in self.expected if names is None else names:
            if gradients or not name.endswith("gradient"):
                got, scale = results[name], self.scales[name]
                assert len(got) and got.shape[1:] == self.expected[name].shape[1:], name
                # An error bar near zero is the root of a difference, whose slope magnifies rounding.
                allowed = 1e-4 if name == "std_gradient" else tolerance
                wanted = self.expected[name][: len(got)]
                np.testing.assert_allclose(got / scale, wanted / scale, rtol=0, atol=allowed, err_msg=name)


def _missing(what):
    has_no_build = what == "onnxruntime" and sys.version_info >= (3, 15)
    if os.environ.get("LOCUM_REQUIRE_CONSUMERS") == "1" and not has_no_build:
        pytest.fail(f"{what} is not installed, and LOCUM_REQUIRE_CONSUMERS=1")
    pytest.skip(f"{what} is not installed")


def program(name):
    return shutil.which(name) or _missing(name)


def module(name):
    return import_module(name) if find_spec(name.partition(".")[0]) else _missing(name)


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=600, **options)
    assert done.returncode == 0, (done.stderr + done.stdout)[:4000].decode(errors="replace")
    return done.stdout


def functions(contents):
    """(name, quantity, the shape of a point's results) for each function of an export."""
    for quantity in contents.quantities:
        yield quantity.name, quantity, (len(quantity.labels),)
        if quantity.differentiable:
            yield quantity.gradient_name, quantity, (len(quantity.labels), len(contents.inputs))


_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include "%(stem)s.h"

/* Every array is allocated at its exact size, and `work` starts out as rubbish. */
#define CALL(m, t, call) { \\
    double *y = malloc(n * m * 8), *dy = malloc(n * m * t * 8 + !t); \\
    for (size_t k = 0; k < %(macro)s_WORK; k++) work[k] = 1e300; \\
    call; \\
    fwrite(t ? dy : y, 8, n * m * (t + !t), stdout); \\
    free(y); free(dy); }

int main(void)
{
    size_t d = %(macro)s_INPUTS, counts[] = {%(rows)d, 1};
    double *x = malloc(counts[0] * d * 8), *work = malloc(%(macro)s_WORK * 8);
    if (fread(x, 8, counts[0] * d, stdin) != counts[0] * d) exit(1);
    for (int pass = 0; pass < 2; pass++) {
        size_t n = counts[pass];
        %(calls)s
    }
    free(x); free(work);
    return 0;
}
"""


def in_c(cases, folder, flags=SANITIZERS):
    compiler, results = program("gcc"), {}
    for stem, case in cases.items():
        source, prefix = case.written(folder / f"{stem}.c"), replace(case.contents, stem=stem).prefix
        listed = list(functions(case.contents))
        calls = [
            f"CALL({shape[0]}, {shape[1]}, {prefix}_{name}(n, x, y, dy, work))"
            if shape[1:]
            else f"CALL({shape[0]}, 0, {prefix}_{name}(n, x, y, work))"
            for name, _, shape in listed
        ]
        blanks = {"stem": stem, "macro": prefix.upper(), "rows": len(case.points), "calls": "\n".join(calls)}
        (folder / "driver.c").write_text(_DRIVER % blanks)
        run(compiler, *STRICT, *flags, source, "driver.c", "-o", "driver", "-lm", cwd=folder)
        unleaking = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # the leak check needs ptrace
        output = run(folder / "driver", input=case.points.tobytes(), env=unleaking)
        sizes = [rows * np.prod(shape) for rows in (len(case.points), 1) for _, _, shape in listed]
        parts = np.split(np.frombuffer(output), np.cumsum(sizes)[:-1])
        results[stem] = {}
        for k, (name, _, shape) in enumerate(listed):
            together, alone = parts[k].reshape(-1, *shape), parts[len(listed) + k].reshape(shape)
            results[stem][name] = np.concatenate([alone[None], together[1:]])
    return results


def onnx_session(path, runtime="onnxruntime"):
    """The graph in ONNX Runtime, or with "reference" in the evaluator that comes with the onnx package."""
    module("onnx").checker.check_model(path, full_check=True)
    if runtime == "reference":
        return module("onnx.reference").ReferenceEvaluator(str(path))
    options = module("onnxruntime").SessionOptions()
    options.intra_op_num_threads = 1
    return module("onnxruntime").InferenceSession(path, options, providers=["CPUExecutionProvider"])


def onnx_inputs(path):
    return [port.name for port in module("onnx").load(path).graph.input]


def _by_quantity(contents, columns):
    parts = np.split(np.asarray(columns, float), contents.first_labels[1:], axis=1)
    return {quantity.name: part for quantity, part in zip(contents.quantities, parts, strict=True)}


def in_onnx(cases, folder, runtime="onnxruntime"):
    module("onnx")
    results = {}
    for stem, case in cases.items():
        path = case.written(folder / f"{stem}.onnx")
        feed = {name: column.copy() for name, column in zip(onnx_inputs(path), case.points.T, strict=True)}
        with np.errstate(all="ignore"):
            results[stem] = _by_quantity(case.contents, np.column_stack(onnx_session(path, runtime).run(None, feed)))
    return results


_WITHOUT_LOCUM = """
import pickle, runpy, sys
sys.path.append(sys.argv[1])
jobs = pickle.load(sys.stdin.buffer)
results = {}
for stem, (points, names) in jobs.items():
    module = runpy.run_path(stem + ".py")
    results[stem] = {name: module[name](points).reshape(len(points), *shape) for name, shape in names}
pickle.dump(results, sys.stdout.buffer)
"""


def in_bare_python(cases, folder):
    """In an interpreter that can import the standard library and NumPy, and nothing else."""
    (library := folder / "library").mkdir()
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (library / part.name).symlink_to(part)
    jobs = {}
    for stem, case in cases.items():
        case.written(folder / f"{stem}.py")
        jobs[stem] = case.points, [(name, shape) for name, _, shape in functions(case.contents)]
    command = sys.executable, "-I", "-S", "-W", "error", "-c", _WITHOUT_LOCUM, library
    return pickle.loads(run(*command, input=pickle.dumps(jobs), cwd=folder))


def octave(script, folder):
    (folder / "script.m").write_text(script, "utf-8")
    return run(program("octave-cli"), "--quiet", "--norc", "--no-history", "script.m", cwd=folder).decode()


def in_octave(cases, folder):
    """Each file is first parsed with Octave's own syntax as an error, so that what passes is MATLAB too."""
    program("octave-cli")
    lines = ["points = load('points.mat');"]
    for stem, case in cases.items():
        case.written(folder / f"{stem}.m")
        lines += ["warning('error', 'Octave:language-extension');", f"nargin('{stem}');"]
        lines += ["warning('off', 'Octave:language-extension');", "r = struct();"]
        for each in case.contents.quantities:
            taken = f"[r.{each.name}, r.{each.gradient_name}]" if each.differentiable else f"r.{each.name}"
            lines.append(f"{taken} = {stem}(points.{stem}, '{each.name}');")
        lines.append(f"save('-v6', '{stem}.mat', '-struct', 'r');")
    savemat(folder / "points.mat", {stem: case.points for stem, case in cases.items()})
    octave("\n".join(lines), folder)
    saved = {stem: loadmat(folder / f"{stem}.mat") for stem in cases}
    return {
        stem: {name: saved[stem][name].reshape(-1, *shape) for name, _, shape in functions(case.contents)}
        for stem, case in cases.items()
    }


def fmu_instance(path, kind="CoSimulation"):
    fmpy = module("fmpy")
    folder = fmpy.extract(path, path.with_suffix(f".{kind}"))
    description = fmpy.read_model_description(path)
    return description, fmpy.instantiate_fmu(folder, description, kind)


def in_fmpy(cases, folder, flags="-O0"):
    program("gcc")
    results = {}
    for stem, case in cases.items():
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CFLAGS", " ".join([*STRICT, flags]))
            path = case.written(folder / f"{stem}.fmu")
        assert module("fmpy.validation").validate_fmu(str(path)) == []
        results[stem] = _stepped(case, fmu_instance(path)[1])
    return results


def _stepped(case, fmu):
    contents, d = case.contents, len(case.contents.inputs)
    reals = [j for j in range(d) if j not in contents.categorical]
    unknowns = list(range(d, d + len(contents.labels)))
    values, slopes = [], np.full((len(case.points), len(unknowns), d), np.nan)
    fmu.setupExperiment()
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    for row, point in enumerate(case.points):
        fmu.setReal(reals, point[reals])
        fmu.setInteger(contents.categorical, np.nan_to_num(point[contents.categorical], nan=-1).astype(int))
        fmu.doStep(row, 1.0)
        values.append(fmu.getReal(unknowns))
        for j in reals if contents.quantities[0].differentiable else []:
            slopes[row, :, j] = fmu.getDirectionalDerivative(unknowns, [j], [1.0])
    fmu.terminate()
    fmu.freeInstance()
    gradients = zip(contents.quantities, _by_quantity(contents, slopes).values(), strict=True)
    return _by_quantity(contents, values) | {quantity.gradient_name: part for quantity, part in gradients}


def recalculated(paths, folder):
    """The sheet Model of each workbook, after LibreOffice has computed it."""
    import openpyxl

    profile = f"-env:UserInstallation={(folder.parent / 'libreoffice').as_uri()}"
    run(program("soffice"), profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "computed", *paths)
    sheets = []
    for path in paths:
        book = openpyxl.load_workbook(folder / "computed" / path.name, read_only=True, data_only=True)
        sheets.append(list(book["Model"].values))
        book.close()
    return sheets


def in_libreoffice(cases, folder):
    """The first point of each case, typed into its workbook."""
    import openpyxl

    program("soffice")
    paths = [case.written(folder / f"{stem}.xlsx") for stem, case in cases.items()]
    for path, case in zip(paths, cases.values(), strict=True):
        book = openpyxl.load_workbook(path)
        for row, (each, value) in enumerate(zip(case.contents.inputs, case.points[0], strict=True), 5):
            cell = book["Model"].cell(row, 2)
            cell.value = value if np.isfinite(value) else None
            if each.categories and np.isfinite(value):
                cell.value, cell.data_type = dict(enumerate(each.categories)).get(value, "unheard of"), "s"
        book.save(path)
    results = {}
    for (stem, case), rows in zip(cases.items(), recalculated(paths, folder), strict=True):
        cells = [row[1] for row in rows[-len(case.contents.labels) :]]
        results[stem] = _by_quantity(case.contents, [[np.nan if cell == "#N/A" else cell for cell in cells]])
    return results
