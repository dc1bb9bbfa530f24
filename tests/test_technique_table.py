import runpy
from pathlib import Path

from samples import TECHNIQUES

DOCS = Path(__file__).parents[1] / "docs"


def test_the_manuals_table_of_techniques_is_current():
    page = (DOCS / "techniques.md").read_text("utf-8")
    assert runpy.run_path(DOCS / "technique_table.py")["current_page"]() == page, (
        "run docs/technique_table.py"
    )
    assert [name for name in TECHNIQUES if page.count(f"| `{name}` |") != 2] == []
