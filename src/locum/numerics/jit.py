"""How locum's loops are compiled, and an `exp` that the compiler can vectorise."""

import sys
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, cached on disk, releasing the GIL. Indices are not checked."""
    options = {"nogil": True, "fastmath": _REORDER, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper of compiled loops, merged into each caller. Its arithmetic keeps the order written."""
    options = {"forceinline": True, "fastmath": {"contract"}, "error_model": "numpy"}
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function))


@inlined
def exp(t: float) -> float:
    """`math.exp` to the last bit or two, held constant beyond ±700. A call to libm would stay scalar."""
    t = -700.0 if t < -700.0 else t
    t = 700.0 if t > 700.0 else t
    shifted = t * 1.4426950408889634 + 6755399441055744.0  # adding 1.5 * 2**52 rounds to a whole number
    k = shifted - 6755399441055744.0
    r = t - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    r2 = r * r  # Taylor's series in Estrin's order, whose short chains keep the processor busy
    r4 = r2 * r2
    low = (0.5 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
    p = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    two_to_k = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return p * two_to_k


class _FirstCompilation(event.Listener):
    """Explains the pause of a first run on a new machine."""

    said = False

    def on_start(self, started: event.Event) -> None:
        ours = getattr(started.data["dispatcher"].py_func, "__module__", None) or ""
        if not self.said and ours.startswith("locum."):
            self.said = True
            print("locum: compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


first_compilation = _FirstCompilation()
event.register("numba:compile", first_compilation)
