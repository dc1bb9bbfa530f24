import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import locum

EXAMPLE = Path(__file__).parents[2] / "examples" / "beam"
INPUTS = '[inputs]\n"span, m" = [1, 2]\nflap = ["0", "10"]\n'


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_the_beam_example_runs_from_another_folder_and_resumes(locum_command):
    pytest.importorskip("skfem")
    shutil.copytree(EXAMPLE, "beam", ignore=shutil.ignore_patterns("study.jsonl*", "study-runs*"))
    words = ["run", "beam/study.toml", "--budget", "4", "--workers", "2", "--table", "runs.csv"]
    first, second = locum_command(*words), locum_command(*words)
    assert first.status == 0 and "the budget of 4 runs is spent" in first.out and "4 of 4 runs" in first.err
    assert second.out == first.out and len(list(Path("beam/study-runs").glob("run-*"))) == 4
    runs, beam = pd.read_csv("runs.csv"), locum.problems.beam(size=5)
    np.testing.assert_allclose(runs[list(beam.outputs)], beam(runs), rtol=1e-9)
    assert locum.load("beam/study.locum").outputs == beam.outputs
    assert locum_command("run", "beam/study.toml", "--stop").out == "Stopped 0 run(s).\n"


def test_design_fit_and_suggest_by_hand(locum_command):
    Path("study.toml").write_text(INPUTS)
    runs = table(locum_command("design", "study.toml", "-n", "12"))
    runs.assign(lift=runs["span, m"] + runs.flap, drag=runs["span, m"] ** 2).to_csv("runs.csv", index=False)
    more = table(locum_command("design", "study.toml", "-n", "12", "--existing", "runs.csv"))
    assert sorted((24 * (pd.concat([runs, more])["span, m"] - 1)).astype(int)) == list(range(24))
    fit = ["fit", "runs.csv", "--outputs", "lift,drag", "--text", "flap", "--technique", "gp", "--effort", "1"]
    assert locum_command(*fit, "--cv", "2").status == 0
    best = ["suggest", "runs.locum", "--maximize", "lift", "--no-explore"]
    for limit in ("drag<=2.25", "2.25 >= DRAG", "1<drag<225e-2"):
        point = table(locum_command(*best, "--limit", limit)).iloc[0]
        assert (point["span, m"], point.flap) == pytest.approx((1.5, 10), abs=0.01)
    point = table(locum_command(*best, "--input", "flap=0", "--input", "span, m<=1.4")).iloc[0]
    assert (point["span, m"], point.flap) == pytest.approx((1.4, 0))
    assert locum_command("suggest", "runs.locum", "-n", "2", "-o", "next.csv").status == 0
    later = table(locum_command("suggest", "runs.locum", "-n", "2", "--pending", "next.csv"))
    assert not set(later["span, m"]) & set(pd.read_csv("next.csv")["span, m"])
    for limit, message in (("drag<=0,5", "is no limit"), ("drag<=0", "no point meets drag <= 0")):
        refused = locum_command(*best, "--limit", limit)
        assert refused.status == 2 and message in refused.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget = 3", "needs a table [inputs]"),
        (INPUTS, "needs a table [command]"),
        ("budgt = 3\n" + INPUTS, "Did you mean 'budget'"),
        (INPUTS + "[command]\ntime_out = 3", "Did you mean 'timeout'"),
        ('journal = "study.locum"\n' + INPUTS, "would overwrite"),
        (
            f"budget = 2\n{INPUTS}[command]\narguments = ['{sys.executable}', '-IS', '-c', "
            "'import sys; sys.exit(\"no licence\")', '{span, m}', '{flap}']",
            "no licence",
        ),
    ],
)
def test_a_mistake_in_a_study_is_one_message(locum_command, text, message):
    Path("study.toml").write_text(text)
    outcome = locum_command("run", "study.toml")
    assert outcome.status == 2 and message in outcome.err and not outcome.out


def test_suggestions_are_short_and_never_replace_the_runs(locum_command):
    x = locum.design({"ribs": range(2, 8), "wall": (1, 3)}, 18)
    runs = x.assign(mass=1e7 + (x.ribs - 4.4) ** 2 + (x.wall - 2 / 3 - 1) ** 2)
    runs.to_csv("runs.csv", index=False)
    locum.fit(x, runs.mass, locum.PCE(degree=2), transform=None).save("m.locum")
    best = ["suggest", "m.locum", "--minimize", "mass", "--no-explore"]
    assert locum_command(*best).out.splitlines()[1].startswith("4,1.6667,10000000.16,")
    assert table(locum_command(*best, "--input", "ribs=2", "--input", "ribs=6")).ribs[0] == 6
    for words in (["-o", "runs.csv"], ["--maximize", "mass"], ["--input", "ribs=2", "--input", "ribs<5"]):
        assert locum_command(*best, *words).status == 2
    assert len(pd.read_csv("runs.csv")) == 18


def test_a_changed_study_goes_on_as_its_refusal_says(locum_command):
    command = f"[command]\narguments = ['{sys.executable}', '-IS', '-c', 'print({{x}})']\nenvironment.SEAT = "
    for seat, flags, status in ((1, [], 0), (2, [], 2), (2, ["--harmless", "SEAT"], 0), (2, [], 0)):
        Path("study.toml").write_text(f"budget = 3\ntechnique = 'pce'\n[inputs]\nx = [0, 1]\n{command}{seat}")
        outcome = locum_command("run", "study.toml", *flags)
        assert outcome.status == status and ('--harmless "SEAT"' in outcome.err) == bool(status)
