import importlib
import sys

import numpy as np

from locum.numerics.jit import compiled, exp


def total_and_copy(values, factors, copy):
    total = 0.0
    for i in range(values.shape[0]):
        total += values[i] * factors[i]
        copy[i] += values[i]
    return total


@compiled
def exponentials(t, result):
    for i in range(t.shape[0]):
        result[i] = exp(t[i])


def test_a_loop_has_one_version_whatever_the_addresses_of_its_arrays():
    loop = compiled(total_and_copy)
    loop(np.ones(9), np.ones(9), np.zeros(9))
    loop.recompile()  # code from the cache cannot be inspected
    code = loop.inspect_llvm(loop.signatures[0])
    assert "vector.body" in code and "memcheck" not in code  # LLVM's names for a vector loop and its guard


def test_the_cache_notices_a_change_to_a_function_in_another_file(tmp_path, monkeypatch):
    header = "from locum.numerics.jit import compiled\n"
    caller = "from callee import inner\n@compiled\ndef outer(x):\n    return inner(x)\n"
    (tmp_path / "caller.py").write_text(header + caller)
    monkeypatch.syspath_prepend(tmp_path)
    for factor in (2, 30):
        (tmp_path / "callee.py").write_text(f"{header}@compiled\ndef inner(x):\n    return {factor} * x\n")
        assert importlib.import_module("caller").outer(1.0) == factor
        del sys.modules["caller"], sys.modules["callee"]


def test_exp_equals_numpys_to_two_bits():
    t = np.linspace(-699, 699, 10_001)
    exponentials(t, result := np.empty(len(t)))
    np.testing.assert_allclose(result, np.exp(t), rtol=5e-16)
