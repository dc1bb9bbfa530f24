"""How locum's loops are compiled, and an `exp` that the compiler can vectorise."""

import inspect
import multiprocessing
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import compiler, event
from numba.extending import is_jitted

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}


class _SeparateArrays(compiler.Compiler):
    """Promises LLVM that an array which a loop writes overlaps no other argument, as C's `restrict` does.

    Otherwise LLVM compiles a vector and a scalar version of the loop, and picks one at run time by comparing the
    arrays' addresses. The two sum in different orders, so results would depend on where memory was allocated.
    """

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, cached on disk, releasing the GIL. Indices are not checked, and an array that the
    function writes must not overlap another argument."""
    options = {"nogil": True, "fastmath": _REORDER, "error_model": "numpy", "pipeline_class": _SeparateArrays}
    # Numba's cache notices changes to the function's own file only, and names its entries by __qualname__.
    callees = filter(is_jitted, map(function.__globals__.get, function.__code__.co_names))
    sources = [_source(__name__), *(each.__qualname__ + _source(each.__module__) for each in cast(Any, callees))]
    function.__qualname__ += f"_{zlib.crc32(''.join(sources).encode()):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))


def _source(module: str) -> str:
    try:
        return inspect.getsource(sys.modules[module])
    except OSError, TypeError:  # defined in an interactive session
        return ""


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


class _CompilationNotice(event.Listener):
    """Explains the pause of the first compilation, once for an installation.

    Whichever process compiles first leaves a file in Numba's cache, so that workers and later commands stay silent.
    """

    def on_start(self, started: event.Event) -> None:
        if (started.data["dispatcher"].py_func.__module__ or "").startswith("locum."):
            _announce_compilation()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce_compilation() -> None:
    try:
        folder = numba.njit(cache=True)(exp.py_func).stats.cache_path  # type: ignore[attr-defined]
        Path(folder, f"announced-{sys.implementation.cache_tag}-numba-{numba.__version__}").touch(exist_ok=False)
        print("locum: compiling for this machine. Each part is compiled only once.", file=sys.stderr)
    except FileExistsError:
        pass
    except RuntimeError, OSError:
        if multiprocessing.parent_process() is None:
            print("locum: compiling. Set NUMBA_CACHE_DIR to a writable folder to do so only once.", file=sys.stderr)


event.register("numba:compile", _CompilationNotice())
