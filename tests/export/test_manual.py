"""The manual's C program compiles against the manual's model, and prints its value and slope."""

import re
from pathlib import Path

import consumers
import numpy as np

PAGE = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]


def test_the_c_example_runs(tmp_path, monkeypatch):
    compiler, namespace = consumers.program("gcc"), {}
    monkeypatch.chdir(tmp_path)
    exec(first_block("python"), namespace)
    Path("main.c").write_text(first_block("c"))
    consumers.run(compiler, *consumers.STRICT, "main.c", "wing.c", "-o", "main", "-lm")
    printed = np.array(consumers.run("./main").split(), float)
    np.testing.assert_allclose(printed, [np.sin(1) + 0.4, 2 * np.cos(1)], atol=1e-3)
