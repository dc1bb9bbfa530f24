import runpy
from pathlib import Path

import pytest
from samples import TECHNIQUES

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("script", ["technique_table.py", "api_reference.py"])
def test_the_page_is_current(script):
    generator = runpy.run_path(DOCS / script)
    assert generator["current_page"]() == generator["PAGE"].read_text("utf-8"), f"run docs/{script}"


def test_each_technique_is_both_recommended_and_tabulated():
    page = (DOCS / "techniques.md").read_text("utf-8")
    assert [name for name in TECHNIQUES if page.count(f"| `{name}` |") != 2] == []
