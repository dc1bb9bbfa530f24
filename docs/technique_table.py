"""Write the table of what each technique supports into techniques.md: `python docs/technique_table.py`."""

import re
from pathlib import Path

from locum.techniques import all_techniques
from locum.training import Request, Technique

PAGE = Path(__file__).with_name("techniques.md")
TABLE = re.compile(r"^\| Technique \| Fewest runs.*?\n(?!\|)", re.DOTALL | re.MULTILINE)
HEADINGS = {
    Request.WEIGHTS: "`weights`",
    Request.NOISE_VARIANCE: "`noise_variance`",
    Request.GRADIENTS: "`gradients`",
    Request.EXACT: "`exact`",
    Request.MONOTONE: "`monotone`",
    Request.GAPS: "Missing inputs",
    Request.JOINT: "Outputs in one fit",
}


def fewest_runs(technique: Technique) -> str:
    one, two = technique.least_rows(1), technique.least_rows(2)
    step = two - one
    return f"{step if step > 1 else ''}d + {one - step}" if step else str(one)


def row(name: str, technique: Technique) -> list[str]:
    marks = [*map(technique.can, Request), technique.tries_transforms]
    return [f"`{name}`", fewest_runs(technique), *("yes" if mark else "" for mark in marks)]


def current_page() -> str:
    headings = ["Technique", "Fewest runs", *(HEADINGS[request] for request in Request), "Tries logs"]
    rows = [row(name, kind()) for name, kind in sorted(all_techniques().items())]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, ["---"] * len(headings), *rows])
    page, found = TABLE.subn(lambda _: table, PAGE.read_text("utf-8"))
    if found != 1:
        raise SystemExit(f"{PAGE} needs one table that starts with '| Technique | Fewest runs'.")
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
