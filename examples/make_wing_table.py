"""Write `wing.csv`: 60 runs of a textbook model of a swept wing, standing in for a CFD study."""

from pathlib import Path

import numpy as np

import locum

INPUTS = {"mach": (0.5, 0.85), "alpha": (0.5, 6), "aspect_ratio": (6, 12), "sweep": (10, 35)}


def lift_and_drag(mach, alpha, aspect_ratio, sweep):
    """Lift from the Helmbold and Polhamus slope; friction, induced drag, and Lock's fourth-power wave drag."""
    cosine, beta_squared = np.cos(np.radians(sweep)), 1 - mach**2
    root = np.sqrt(4 + aspect_ratio**2 * (beta_squared + np.tan(np.radians(sweep)) ** 2))
    lift = 2 * np.pi * aspect_ratio / (2 + root) * np.radians(alpha + 1.5)
    critical = 0.95 / cosine - 0.12 / cosine**2 - lift / (10 * cosine**3) - 0.108
    return lift, 0.012 + lift**2 / (0.85 * np.pi * aspect_ratio) + 20 * np.maximum(mach - critical, 0) ** 4


if __name__ == "__main__":
    table = locum.design(INPUTS, 60).round(4)
    table["cl"], table["cd"] = lift_and_drag(**table)
    table.to_csv(Path(__file__).with_name("wing.csv"), index=False, float_format="%.8g")
