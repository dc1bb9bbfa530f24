"""Which networks to try on a sample. A plan is an architecture with its training. The constants are empirical."""

import numpy as np

from locum.techniques.network.deep import DeepNet, DeepPlan
from locum.techniques.network.shallow import Layer, ShallowNet, ShallowPlan

type Plan = ShallowPlan | DeepPlan
type Net = ShallowNet | DeepNet

_GAUSSIAN_SHARES = {"sigmoid": 0.0, "mixed": 0.25, "gaussian": 1.0}

# By effort.
_SHALLOW_STEPS = (30, 40, 80, 160, 320)
_DEEP_WORK = (0.15, 0.4, 1.0, 2.5, 6.0)

_FEW_ROWS, _MANY_ROWS = 800, 4000  # deep networks lead from the first on, and are alone from the second
_MOST_STEP_WORK = 3e8  # multiplications


def plans_for(rows: int, inputs: int, effort: int, layers: tuple[int, ...] | None, units: str) -> list[Plan]:
    """The plans to try, the likeliest first."""
    kinds = ("mixed", "sigmoid") if units == "auto" else (units,)
    steps = _SHALLOW_STEPS[effort - 1]
    if layers and len(layers) > 1:
        return [_deep(rows, effort, layers)]
    if layers:
        return list(dict.fromkeys(ShallowPlan(_layer(inputs, layers[0], kind), steps) for kind in kinds))
    sizes = [(kinds[0], 1), (kinds[-1], 1.3), (kinds[-1], 2), (kinds[0], 2.5), (kinds[-1], 0.5)]
    usual = np.clip(np.clip(0.8 * rows, 40, 110) / (inputs + 2), 4, 24)
    tried = [_layer(inputs, round(usual * size), kind) for kind, size in sizes[:effort]]
    shallow: list[Plan] = [ShallowPlan(layer, steps) for layer in tried if _affordable(layer, rows)]
    if units != "auto":
        return shallow or [ShallowPlan(tried[0], steps)]
    deep = _deep(rows, effort, None)
    if rows < _FEW_ROWS and shallow:
        return [*shallow, deep] if effort > 2 and rows >= 30 else shallow
    return [deep, *shallow[: max(effort - 2, 0) * (rows < _MANY_ROWS)]]


def _layer(inputs: int, units: int, kind: str) -> Layer:
    gaussians = round(units * _GAUSSIAN_SHARES[kind])
    return Layer(inputs, units - gaussians, gaussians)


def _affordable(layer: Layer, rows: int) -> bool:
    return layer.size * rows * min(layer.size, rows) < _MOST_STEP_WORK


def _deep(rows: int, effort: int, widths: tuple[int, ...] | None) -> DeepPlan:
    # With its constant unit, a layer is then a multiple of 16 wide, which BLAS likes.
    size = int(np.searchsorted([200, 4000, 20_000], rows, "right"))
    usual, batch = ((15,) * 3, (31,) * 4, (47,) * 4, (63,) * 4)[size], (128, 128, 256, 512)[size]
    steps = np.interp(np.log(rows), np.log([200, 1000, 8000, 40_000, 1e6]), [400, 700, 900, 2400, 8000])
    return DeepPlan(widths or usual, max(int(steps * _DEEP_WORK[effort - 1]), 150), batch)
