"""How true the default fit's claims are, on generated problems.

python benchmarks/trust.py [--first 1000] [--count 100] [--halving]

The constants of the expected error and of the extrapolation limit were chosen on other draws from these families.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from generated import problem
from timing import rrms

import locum

FLOOR = 1e-4  # errors below this count as equal


def measure(number, halving):
    case, wide = problem(number), problem(number, wider=0.2)
    model = locum.fit(case.x, case.y)
    errors, true = model.errors, rrms(model(case.x_test), case.y_test)
    low, high = model.interval(case.x_test)
    row = {
        "group": case.name.partition("-")[0],
        "expected": max(errors.expected, FLOOR) / max(true, FLOOR),
        "rrms": max(errors.rrms, FLOOR) / max(true, FLOOR),
        "in_range": errors.expected_low <= max(true, FLOOR) <= max(errors.expected_high, FLOOR),
        "cover": np.mean((low <= case.y_test) & (case.y_test <= high)),
        "overshoot": np.max(abs(model(wide.x_test) - wide.y_test)) / np.ptp(wide.y_test),
    }
    if halving and true > FLOOR and np.isfinite(errors.runs_to_halve) and row["group"] != "layout":
        more = problem(number, rows=len(case.y) + int(errors.runs_to_halve))
        row["halved"] = rrms(locum.fit(more.x, more.y, cv=None)(more.x_test), more.y_test) / true
    return row


def summary(rows):
    return pd.Series(
        {
            "problems": len(rows),
            "expected 0.5 to 3": rows.expected.between(0.5, 3).mean(),
            "rrms 0.5 to 3": rows.rrms.between(0.5, 3).mean(),
            "lowest expected": rows.expected.min(),
            "lowest rrms": rows.rrms.min(),
            "in range": rows.in_range.mean(),
            "cover p10": rows.cover.quantile(0.1),
            "worst miss in a wider box, in ranges": rows.overshoot.max(),
        }
        | ({f"halved p{q}": rows.halved.quantile(q / 100) for q in (25, 50, 75)} if "halved" in rows else {})
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--halving", action="store_true", help="also refit with the runs that should halve the error")
    options = parser.parse_args()
    warnings.simplefilter("ignore", locum.LocumWarning)
    table = pd.DataFrame([measure(k, options.halving) for k in range(options.first, options.first + options.count)])
    by_group = {name: summary(rows) for name, rows in table.groupby("group")} | {"all": summary(table)}
    print(pd.DataFrame(by_group).to_string(float_format="%.3g"))
