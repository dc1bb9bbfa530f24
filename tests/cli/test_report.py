from pathlib import Path

from locum.errors import named_rows

FIT = ("fit", "runs.csv", "--technique", "pce", "-o", "m.locum")
DRAG = ("--outputs", "drag", "--inputs", "a,b")


def test_reports_and_exports(locum_command, runs):
    assert locum_command(*FIT, "--outputs", "drag", "--inputs", "a,b", "--report", "a.html").status == 0
    assert "Columns not used: run, alloy, lift (not asked for)" in Path("a.html").read_text("utf-8")
    assert locum_command("report", "m.locum", "b.html").status == 0
    assert Path("a.html").read_text("utf-8").split("</h1>")[1] == Path("b.html").read_text("utf-8").split("</h1>")[1]
    assert locum_command("export", "m.locum", "drag.c", "--std").out == "Wrote drag.c\nWrote drag.h\n"
    assert "no option packed" in locum_command("export", "m.locum", "drag.c", "--packed").err


def test_the_report_numbers_rows_as_the_file_does(locum_command, runs, monkeypatch):
    Path("runs.csv").write_text("A title\n\n" + runs.to_csv(index=False).replace("\n3,", "\n# a remark\n3,"))
    locum_command(*FIT, *DRAG)
    monkeypatch.setattr("locum.reporting.report", lambda *_: print(named_rows([0, 2, 23])))
    assert "lines 4, 7, 28" in locum_command("report", "m.locum", "m.html").out
