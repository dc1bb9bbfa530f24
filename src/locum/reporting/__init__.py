"""A report on a model, as one HTML file, for readers who did not make it."""

import os
import warnings
from pathlib import Path

import jinja2

from locum import __version__
from locum.errors import LocumError, LocumWarning
from locum.files import REPORT, replacing
from locum.model import Model, require_model
from locum.model.summary import INPUT_HEADINGS, OutputSummary, described, input_cells, summarise
from locum.reporting import verdict
from locum.reporting.advice import advice
from locum.reporting.figures import figures_of
from locum.reporting.statistics import Statistics

_MOST_OUTPUTS = 12  # that get their own words and plots. The table of errors has them all.


def report(model: Model, path: str | os.PathLike[str], *, title: str | None = None) -> None:
    """Write one HTML file that needs no network: a verdict in plain words, then each output's plots."""
    require_model(model, "report")
    require_html_name(path)
    with warnings.catch_warnings(action="ignore", category=LocumWarning):  # the page shows the notices
        page = _page(model, title or Path(path).stem)
    with replacing(path, REPORT) as stream:
        stream.write(page.encode(errors="replace"))


def require_html_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise LocumError(f"A report is an HTML file, so {path} is a misleading name. End it in .html.")


def _page(model: Model, title: str) -> str:
    statistics, outputs = Statistics.of(model), summarise(model)
    worst_first = sorted(range(len(outputs)), key=lambda o: -outputs[o].rrms)
    shown = sorted(worst_first[:_MOST_OUTPUTS])
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return pages.get_template("report.html").render(
        title=title,
        version=__version__,
        rows=model.run_count,
        file=model.details.get("table", {}).get("file"),
        error_headings=OutputSummary.HEADINGS,
        errors=[output.cells() for output in outputs],
        input_headings=INPUT_HEADINGS,
        inputs=input_cells(model),
        assumptions=statistics.notices,
        failures=verdict.failures(model),
        treatment=verdict.treatment(model),
        advice=advice(model, outputs),
        outputs=[
            {
                "name": described(model, model.outputs[o]),
                "accuracy": verdict.accuracy(outputs[o]),
                "influence": verdict.influence(model, outputs[o], statistics),
                "figures": figures_of(model, o, statistics),
                "formula": model.details["outputs"][model.outputs[o]].get("formula"),
                "omitted": model.details["outputs"][model.outputs[o]].get("omitted", {}),
            }
            for o in shown
        ],
    )
