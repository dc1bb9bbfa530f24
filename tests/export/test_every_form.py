"""Every form in every target. The examples are exported together, each as one quantity of a single model."""

import re
from functools import cache, partial

import consumers
import numpy as np
import pytest
from form_examples import EXAMPLES

from locum.export.contents import Contents, Quantity
from locum.export.program import Program
from locum.export.tangents import tangent
from locum.export.text import Tables
from locum.forms import chain
from locum.forms.elementwise import elementwise
from locum.forms.expression import OPERATIONS, apply, constant, evaluate, in_order, variable
from locum.inputs import Input

INPUTS = max(form.n_in for form in EXAMPLES.values())
NAMES = {name: "of_" + re.sub(r"\W", "_", name) for name in EXAMPLES}
HUGE = np.repeat([[1e300], [-1e300], [1e20]], INPUTS, axis=1)  # any value will do, but no crash
TARGETS = {
    "sanitized_c": consumers.in_c,
    "optimised_c": partial(consumers.in_c, flags=["-O2"]),
    "onnxruntime": consumers.in_onnx,
    "onnx_reference": partial(consumers.in_onnx, runtime="reference"),
    "python": consumers.in_bare_python,
    "octave": consumers.in_octave,
    "xlsx": consumers.in_libreoffice,
}


@cache
def examples():
    points = np.random.default_rng(1).uniform(-1, 1, (270, INPUTS))  # over one of C's blocks
    points[-3:] = [[np.nan], [np.inf], [-np.inf]]
    quantities, expected = [], {}
    for name, example in EXAMPLES.items():
        form = chain(elementwise(INPUTS, sources=range(example.n_in)), example)
        labels = tuple(f"{name} {o}" for o in range(form.n_out))
        quantities.append(Quantity(NAMES[name], "an example", form, labels, form.differentiable))
        results = form.jacobian(points[:-3]) if form.differentiable else [form(points[:-3])]
        for function, values in zip((NAMES[name], f"{NAMES[name]}_gradient"), results, strict=False):
            values = np.concatenate([values, np.full((3, *values.shape[1:]), np.nan)])
            expected[function] = values
        if form.differentiable:
            expected[f"{NAMES[name]}_gradient"][np.isnan(expected[NAMES[name]])] = np.nan
    inputs = tuple(Input(f"x{j}", -1, 1) for j in range(INPUTS))
    contents = Contents("examples", "test", inputs, tuple(quantities), (np.nan,) * quantities[0].form.n_out)
    scales = {name: 1 + np.abs(np.nan_to_num(values)).max() for name, values in expected.items()}
    return consumers.Case(contents, np.vstack([points, HUGE]), expected, scales)


@pytest.mark.parametrize("target", TARGETS)
def test_every_form_agrees(target, tmp_path):
    results = TARGETS[target]({"examples": examples()}, tmp_path)["examples"]
    results = {name: values[: -len(HUGE)] if len(values) > 1 else values for name, values in results.items()}
    examples().check(results, tolerance=1e-10, gradients=target not in ("onnxruntime", "onnx_reference", "xlsx"))


def test_the_c_of_every_form_is_also_cpp(tmp_path):
    source = examples().written(tmp_path / "examples.c")
    consumers.run(consumers.program("g++"), "-O2", "-Wall", "-Werror", "-pedantic", "-fsyntax-only", source)


def test_the_examples_use_every_operation():
    used = {node.op for form in EXAMPLES.values() for node in in_order([form.express(variable(form.n_in))])}
    assert used >= set(OPERATIONS)


def test_slopes_at_a_kink_that_cancels_are_exact():
    x = variable(1)
    softplus = apply("maximum", x, 0.0) + apply("log", apply("exp", apply("minimum", x, -x)) + 1.0)
    assert evaluate(tangent(softplus, x, constant(1.0)), np.zeros((1, 1))) == 0.5


def test_a_common_subexpression_is_written_once():
    x, tables = variable(3), Tables()
    once = Program.of([x], [EXAMPLES["gaussian"].express(x)], tables)
    count = len(tables.arrays)
    twice = Program.of([x], [EXAMPLES["gaussian"].express(x) for _ in range(2)], tables)
    assert twice.steps == once.steps
    assert len(tables.arrays) == count
