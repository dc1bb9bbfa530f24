"""What the automatic search costs: beside one default kriging fit of SMT's, and on one core against two."""

import os
import warnings

from accuracy import scaled, smt_kriging
from cases import simulator_cases
from timing import seconds, show

import locum

warnings.simplefilter("ignore")


def total(cases, **options):
    return sum(seconds(lambda case=case: locum.fit(case.x, case.y, **options), repeats=1) for case in cases)


if __name__ == "__main__":
    cases = [case for case in simulator_cases() if 4 <= case.x.shape[1] <= 10][::3]
    total(cases[:3])  # loads the compiled loops and starts the worker
    peer = sum(seconds(lambda case=case: scaled(smt_kriging, case), repeats=1) for case in cases)
    search, validated = total(cases, cv=None), total(cases)
    show(f"auto, cv=None, {len(cases)} cases", search, "SMT", peer)
    show("auto, validated", validated, "SMT", peer, f"{validated / search:.1f} times cv=None")
    show("auto, validated, effort=1", total(cases, effort=1), "effort=3", validated)
    os.environ["LOCUM_WORKERS"] = "1"
    show("auto, validated, all cores", validated, "one core", total(cases))
