import os
import subprocess
import sys
from pathlib import Path

import pytest

import locum

FIT = ("fit", "runs.csv", "--technique", "pce", "-o", "m.locum")


def test_names_may_hold_commas_markup_and_terminal_codes(locum_command, runs):
    names = {"a": "[red]a\x1b[2J", "drag": "Drag (N, output)"}
    runs[["a", "b", "drag"]].rename(columns=names).to_csv("runs.csv", index=False)
    out = locum_command(*FIT, "--outputs", "Drag (N, output)").out
    assert "[red]a\\x1b[2J" in out and "Drag (N, output)" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv --outputs y", "Cannot read absent.csv"),
        ("fit runs.csv", "--outputs. runs.csv has: run, a, b"),
        ("fit runs.csv --outputs lfit", "Did you mean 'lift'"),
        ("fit runs.csv --outputs alloy", "line 2, column 'alloy': 'steel' is not a number"),
        ("fit runs.csv --outputs lift --inputs a,lift", "both an input and an output"),
        ("fit runs.csv --outputs lift --technique gpp", "Did you mean 'gp'"),
        ("fit runs.csv --outputs lift -o runs.csv", "would overwrite runs.csv"),
        ("fit runs.csv --outputs lift -o other.csv", "named like a table"),
        ("fit runs.csv --outputs lift -o x --report ./x", "would overwrite x"),
        ("fit runs.csv --outputs lift -o absent/m.locum", "no folder absent"),
        ("fit runs.csv --outputs lift --config runs.csv", "not valid TOML"),
        ("fit runs.csv --outputs lift --config typo.toml", "Did you mean 'effort'"),
        ("fit runs.csv --outputs lift --effort high", "Invalid value"),
        ("fit runs.csv --outputs lift --seed 1 --seed 2", "--seed is given 2 times"),
        ("fit runs.csv --outputs lift -o a.locum --output b.locum", "--output or -o is given 2 times"),
        ("fit runs.csv --outputs lift --runs --no-runs", "--runs or --no-runs is given 2 times"),
        ("fit runs.csv --outputs z*", "No column matches 'z*'"),
        ("fit runs.csv --outputs lift -o notes", "not a locum model"),
        ("fit runs.csv --outputs lift -o x --report notes.html", "not a report"),
        ("fit runs.csv --outputs lift --failed-value crashed", "--missing"),
        ("predict m.locum runs.csv --noise", "--std or --interval"),
        ("predict m.locum runs.csv -o notes", "not a table of predictions"),
        ("predict runs.csv m.locum", "not a locum model"),
        ("predict m.locum new.csv", "'brass'"),
        ("predict m.locum runs.csv -o m.locum", "would overwrite m.locum"),
        ("predict m.locum runs.csv --interval 95", "between 0 and 1"),
        ("validate m.locum new.csv", "no column 'lift'"),
        ("export m.locum m.locum", "its suffix picks the target"),
    ],
)
def test_a_mistake_is_one_message_and_harms_no_file(locum_command, runs, words, message):
    locum.fit(runs[["a", "alloy"]], runs["lift"], "response_surface", cv=None).save("m.locum")
    Path("new.csv").write_text("a,alloy\n0.5,brass\n")
    Path("typo.toml").write_text("efort = 2")
    for name in ("notes", "notes.html"):
        Path(name).write_text("What I found.\nAnd why, in short.\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = locum_command(*words.split())
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "locum", "fit", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "--outputs" in outcome.stdout and "typer" in imported and not imported & {"numpy", "pandas", "rich"}


def test_compilation_is_announced_once_however_many_processes_compile(tmp_path):
    script = "from locum.numerics.jit import exp; import numba; numba.njit(lambda: exp({}))()"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    commands = [[sys.executable, "-c", script.format(value)] for value in ("1.0", "2")]
    printed = [subprocess.run(each, env=environment, capture_output=True, text=True, check=True) for each in commands]
    assert [each.stderr.count("compiling") for each in printed] == [1, 0]
