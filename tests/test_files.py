"""Results replace only files of their own kind."""

from pathlib import Path

import pytest

import locum
from locum import LocumError, files

MODEL = Path(__file__).parent / "storage" / "format_1" / "pce.locum"
CONTENTS = {
    "nothing": (b"", {files.MODEL, files.REPORT, files.TABLE}),
    "a model": (MODEL.read_bytes(), {files.MODEL}),
    "a table": (b'a,"b,c"\r\n1,2\r\n3,\r\n', {files.TABLE}),
    "one column": (b"a\n1.5\n", {files.TABLE}),
    "a header alone": (b"a,b\n", {files.TABLE}),
    "a script": (b"import sys\nprint(sys.argv)\n", set()),
    "a solver's deck": (b"*NODE, NSET=all\n1, 0.0, 0.0\n", set()),
    "a journal": (b'{"journal": 1, "seed": 0}\n{"run": 1, "x": [2]}\n', set()),
    "a page": (b"<!DOCTYPE html>\n<p>My notes</p>", set()),
    "another zip": (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml\xff", set()),
}


@pytest.mark.parametrize("kind", [files.MODEL, files.REPORT, files.TABLE], ids=["model", "report", "table"])
@pytest.mark.parametrize(("content", "replacers"), CONTENTS.values(), ids=CONTENTS)
def test_a_file_is_replaced_only_by_its_own_kind(tmp_path, kind, content, replacers):
    (path := tmp_path / "file").write_bytes(content)
    if kind in replacers:
        files.write_together({path: b"new"}, kind)
    else:
        with pytest.raises(LocumError, match=f"not {kind.description}"):
            files.write_together({path: b"new"}, kind)
    assert path.read_bytes() == (b"new" if kind in replacers else content)


def test_a_model_and_its_report_replace_themselves_but_not_each_other(tmp_path):
    model = locum.load(MODEL)
    for _ in range(2):
        model.save(tmp_path / "model")
        locum.report(model, tmp_path / "report")
    with pytest.raises(LocumError, match="not a locum model"):
        model.save(tmp_path / "report")
    with pytest.raises(LocumError, match="not a report"):
        locum.report(model, tmp_path / "model")


def test_a_link_is_judged_and_written_by_what_it_points_to(tmp_path):
    (runs := tmp_path / "runs.csv").write_text("a,b\n1,2\n")
    (link := tmp_path / "wing.locum").symlink_to(runs)
    with pytest.raises(LocumError, match="would overwrite"):
        files.check_writable(link, files.MODEL)
    files.write_together({link: b"c,d\n"}, files.TABLE)
    assert link.is_symlink() and runs.read_text() == "c,d\n"


@pytest.mark.parametrize(("name", "message"), [(".", "it is a folder"), ("absent/m.locum", "there is no folder")])
def test_a_path_that_cannot_be_written_is_refused_up_front(tmp_path, name, message):
    with pytest.raises(LocumError, match=message):
        files.check_writable(tmp_path / name, files.MODEL)
