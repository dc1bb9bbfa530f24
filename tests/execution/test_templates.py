import numpy as np
import pytest

import locum
from locum.execution.templates import received, written

ECHO = "print('seen =', float(open('card').read()[8:16]))"


@pytest.mark.parametrize(
    ("spec", "value", "text"),
    [
        ("8.3f", 1.5, "   1.500"),
        ("8.3e", 2345.6, " 2.346e3"),
        ("8.3E", -2345.6, "-2.346E3"),
        ("8.6f", -0.1234567, "-.123457"),
        ("8.1f", 2.1e11, "2.100e11"),
        ("8", 1 / 3, ".3333333"),
        ("<8.4f", 12345.678, "12345.68"),
        ("1.4f", 12.5, "12.5000"),
    ],
)
def test_a_value_is_shortened_to_its_field(spec, value, text):
    assert float(written("x", value, spec)) == float(text) and len(written("x", value, spec)) == len(text)


@pytest.mark.parametrize(("spec", "value"), [("3d", 1000), ("4s", "steel"), ("3.1f", -150.0), ("4.2f", -1e20)])
def test_a_value_that_cannot_fit_is_refused(spec, value):
    with pytest.raises(locum.LocumError, match="has no room"):
        written("x", value, spec)


def test_every_format_writes_the_received_value_exactly_and_within_its_width():
    rng, specs = np.random.default_rng(0), ["8.3e", "8.5f", "9.4g"]
    for value in rng.standard_normal(300) * 10 ** rng.uniform(-3, 9, 300):
        rounded = received("x", specs, float(value))
        texts = [written("x", rounded, spec) for spec in specs]
        assert [float(text) for text in texts] == [rounded] * 3 and list(map(len, texts)) == [8, 8, 9]
        assert rounded == pytest.approx(value, rel=1e-2, abs=1e-5)


@pytest.mark.filterwarnings("ignore::locum.LocumWarning")
@pytest.mark.parametrize(
    ("field", "declared"),
    [
        ("{gap:8.2f}", (0.014, 0.086)),
        ("{gap:8.4e}", (-9e5, -1e3)),
        ("{gap:8.2f}", {"values": [1 / 3, 2 / 3, 4 / 3, 2.0]}),
    ],
)
def test_the_model_is_fitted_to_what_the_solver_read(python_command, tmp_path, field, declared):
    (tmp_path / "card.template").write_text(f"SHIM    {field}7.5\n")
    command = python_command(ECHO, outputs=["seen"], templates="card.template")
    runs = locum.adapt(command, {"gap": declared}, "pce", budget=5, initial=3, maximize="seen", cv=None).runs
    np.testing.assert_array_equal(runs.x, runs.y)
    assert len(np.unique(runs.x)) == len(runs) >= 4
    assert not isinstance(declared, tuple) or declared[0] <= runs.x.min() < runs.x.max() <= declared[1]


@pytest.mark.parametrize(
    ("argument", "declared", "message"),
    [
        ("{x:.2f}", (0.001, 0.012), "only 1 values"),
        ("{x:.2f}", (0.001, 0.002), "no value from 0.001 to 0.002"),
        ("{x:.3f}", {"distribution": "loguniform", "a": 1e-9, "b": 1}, "more digits"),
        ("{x:.1f}", {"values": [0.11, 0.12]}, "alike"),
        ("{x:.2s}", ["steel", "stone"], "alike"),
        ("{x:.1e}", {"values": [125, 250]}, "would round the whole numbers"),
        ("{x:2d}", {"values": [10, 100]}, "no room for '100'"),
    ],
)
def test_a_format_that_loses_an_input_is_refused_before_any_run(python_command, tmp_path, argument, declared, message):
    with pytest.raises(locum.LocumError, match=message):
        locum.adapt(python_command("print(1)", argument), {"x": declared})
    assert not (tmp_path / "runs").exists()
