"""Test functions from the literature on uncertainty quantification."""

import numpy as np

from locum.inputs import Marginal, as_marginal
from locum.numerics.arrays import Matrix, Vector
from locum.problems.problem import Problem


def _ranges(**ranges: tuple[float, float]) -> dict[str, Marginal]:
    return {name: Marginal.uniform(*ends) for name, ends in ranges.items()}


def _by_moments(family: str, mean: float, std: float) -> Marginal:
    return as_marginal({"distribution": family, "mean": mean, "std": std}, family)


def _ishigami(x: Matrix) -> Vector:
    """Ishigami and Homma (1990), with a = 7 and b = 0.1."""
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def _borehole(x: Matrix) -> Vector:
    """The flow of water through a borehole, in m³ a year (Morris, Mitchell and Ylvisaker 1993)."""
    rw, r, tu, hu, tl, hl, length, kw = x.T
    spread = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (spread * (1 + 2 * length * tu / (spread * rw**2 * kw) + tu / tl))


def _wing_weight(x: Matrix) -> Vector:
    """A light aircraft's wing, in pounds (Forrester, Sóbester and Keane 2008). The sweep is in degrees."""
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x.T
    cosine = np.cos(np.radians(sweep))
    planform = area**0.758 * (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * planform * fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49 + area * paint


def _truss(x: Matrix) -> Vector:
    """The mid-span deflection of a 23-bar truss, in metres, by virtual work (Blatman and Sudret 2011)."""
    (e1, e2, a1, a2), loads = x[:, :4].T, x[:, 4:]
    chords = loads @ [36, 100, 140, 140, 100, 36] / (e1 * a1)
    return chords + 2 * np.sqrt(2) * (loads @ [1, 3, 5, 5, 3, 1]) / (e2 * a2)


ishigami = Problem("ishigami", _ranges(**dict.fromkeys(("x1", "x2", "x3"), (-np.pi, np.pi))), ("y",), _ishigami)

borehole = Problem(
    "borehole",
    _ranges(
        rw=(0.05, 0.15),
        r=(100, 50_000),
        Tu=(63_070, 115_600),
        Hu=(990, 1110),
        Tl=(63.1, 116),
        Hl=(700, 820),
        L=(1120, 1680),
        Kw=(9855, 12_045),
    ),
    ("flow",),
    _borehole,
)

wing_weight = Problem(
    "wing_weight",
    _ranges(
        Sw=(150, 200),
        Wfw=(220, 300),
        A=(6, 10),
        sweep=(-10, 10),
        q=(16, 45),
        taper=(0.5, 1),
        tc=(0.08, 0.18),
        Nz=(2.5, 6),
        Wdg=(1700, 2500),
        Wp=(0.025, 0.08),
    ),
    ("weight",),
    _wing_weight,
)

truss = Problem(
    "truss",
    {
        **{name: _by_moments("lognorm", 2.1e11, 2.1e10) for name in ("E1", "E2")},
        "A1": _by_moments("lognorm", 2e-3, 2e-4),
        "A2": _by_moments("lognorm", 1e-3, 1e-4),
        **{f"P{k}": _by_moments("gumbel_r", 5e4, 7.5e3) for k in range(1, 7)},
    },
    ("w",),
    _truss,
)
