"""The HTML report."""

import base64
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import locum
from locum.errors import numbered_rows
from locum.model.summary import summarise
from locum.reporting.advice import advice

pytestmark = pytest.mark.filterwarnings("ignore::locum.LocumWarning")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def image_text(self):
        images = [base64.b64decode(link.partition(",")[2]) for link in self.links if link.startswith("data:")]
        return " ".join(text for svg in images for text in ElementTree.parse(io.BytesIO(svg)).getroot().itertext())


def page_of(model, folder):
    locum.report(model, folder / "model.html")
    return Page((folder / "model.html").read_text("utf-8"))


def test_the_report_leads_with_the_verdict_and_needs_no_network(tmp_path):
    box = dict.fromkeys("abc", (-1, 1))
    x = locum.design(box, 40)
    page = page_of(locum.fit(x, x.a + 2 * x.b + 3 * x.a * x.c, locum.PCE(degree=range(1, 4)), inputs=box), tmp_path)
    assert re.search("Very accurate.*a 50%.*c 3[78]%.*every run was used.*Nothing is needed", page.text, re.DOTALL)
    assert sum(link.startswith("data:") for link in page.links) == 7
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_users_text_stays_text(tmp_path):
    name, output = "<script>$a_$</script>\x1b", '"><iframe>$\\bad$ 升力'
    x = pd.DataFrame({name: np.linspace(0, 1, 12), "alloy": ["<i>", "$^$"] * 6})
    model = locum.fit(x, (x[name] + (x["alloy"] == "<i>")).rename(output), locum.PCE(degree=1))
    for page in (page_of(model, tmp_path), Page(model._repr_html_())):
        assert not page.tags & {"script", "iframe", "i"} and name in page.text and output in page.text
    assert output in Page((tmp_path / "model.html").read_text("utf-8")).image_text()


def test_the_report_is_frank_about_noise_and_constants_and_works_without_runs(tmp_path):
    x = np.linspace(0, 1, 30)
    y = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=30), "level": 0.1})
    locum.fit(x, y, locum.PCE(degree=2)).save(tmp_path / "m.locum", runs=False)
    text = page_of(locum.load(tmp_path / "m.locum"), tmp_path).text
    assert "Not usable: no better than the mean" in text and "too inaccurate to tell" in text
    assert "same value in every run" in text and "input that is missing" in text


def test_the_report_gives_the_rule_for_failed_runs(tmp_path):
    x = locum.design({"a": (0, 1)}, 40)
    model = locum.fit(x, x["a"].where(x["a"] < 0.7), locum.PCE(degree=1), failed="predict")
    assert "Where to expect a failure: a > 0.7" in page_of(model, tmp_path).text


def advice_on(model):
    return " ".join(advice(model, summarise(model)))


def test_only_real_noise_is_called_noise_whatever_the_units_of_a_logged_output():
    x = locum.design([(0, 1)] * 2, 60)
    drag = 1e-4 * (1 + x[:, 1] + 30 * np.maximum(x.sum(axis=1) - 1.3, 0))
    noisy = 1e4 * np.exp(x[:, 0] + 0.15 * np.random.default_rng(0).normal(size=60))
    exact, scattered = (advice_on(locum.fit(x, y, "gp", transform="log_outputs", effort=1)) for y in (drag, noisy))
    assert "More runs would improve y" in exact and "noise" not in exact
    assert "for noise" in scattered


def test_a_wrong_run_is_named_by_the_users_numbering_and_by_its_inputs():
    x = pd.DataFrame({"load": np.arange(40.0)})
    model = locum.fit(x, x.load + 9 * (x.load == 17), locum.PCE(degree=1))
    with numbered_rows(range(3, 43), "line"):
        assert "comes from line 20 (load = 17)" in advice_on(model)


def test_the_report_does_not_rank_an_input_that_never_varied(tmp_path):
    x = pd.DataFrame({"load": np.linspace(0, 1, 20), "heat": 20.0})
    model = locum.fit(x, 2 * x.load, locum.PCE(degree=1), inputs={"load": (0, 1), "heat": (0, 40)})
    text = page_of(model, tmp_path).text
    assert "cannot tell what heat would do" in text and "Below 1%" not in text


def test_the_report_claims_no_interactions_from_runs_that_vary_one_input_at_a_time(tmp_path):
    steps = np.linspace(-1, 1, 10)
    x = pd.DataFrame({"a": [*steps, *0 * steps], "b": [*0 * steps, *steps]})
    page = page_of(locum.fit(x, x.a + 2 * x.b, locum.PCE(degree=1)), tmp_path)
    assert re.search("simply add: b 80%, a 20%.*cannot tell how inputs act together", page.text)
    assert "has a part in" not in page.text and "with interactions" not in page.image_text()
