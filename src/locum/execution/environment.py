"""Environment variables: the thread limits that a solver should not inherit, and secrets that must not be kept."""

import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_DASKS_FIRST_VARIABLE = "MALLOC_TRIM_THRESHOLD_"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|LICEN[CS]E|AUTH", re.IGNORECASE)
_SHORTEST_SECRET = 4
_SHORTEST_SETTING = 6  # a shorter value, such as 100, also turns up in messages by chance

_lock = threading.Lock()
_callers = 0
_restore = ExitStack()


def limits_set_by_dask() -> list[str]:
    """The thread limits that Dask, and not the user, put into this process's environment.

    Dask's nanny sets each to 1 unless it has a value, in its own process and so in its workers. It sets another
    variable just before. The environment keeps its order, so the user's own limits come before that one.
    """
    names = list(os.environ)
    if "distributed" not in sys.modules or _DASKS_FIRST_VARIABLE not in names:
        return []
    added = names[names.index(_DASKS_FIRST_VARIABLE) :]
    return [name for name in _THREAD_LIMITS if name in added and os.environ.get(name) == "1"]


@contextmanager
def without_dask_limits() -> Iterator[None]:
    """Lift those limits, for the programs that this process starts and for its own BLAS and OpenMP.

    The settings belong to the whole process, so the last thread to leave the block puts them back.
    """
    global _callers
    with _lock:
        _callers += 1
        if limits := limits_set_by_dask():
            import loky
            from threadpoolctl import threadpool_limits

            _restore.callback(os.environ.update, {name: os.environ.pop(name) for name in limits})
            if not any(name in os.environ for name in _THREAD_LIMITS):
                _restore.enter_context(threadpool_limits(loky.cpu_count()))
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _restore.close()


def without_secrets(message: str, given: Mapping[str, str] | None = None) -> str:
    """The message with `$NAME` in place of the values of the `given` variables, and of all that are named like
    secrets. Solvers often print their environment when they fail, and journals and models are passed around."""
    given = given or {}
    hidden = {value: name for name, value in given.items() if len(value) >= _SHORTEST_SETTING}
    for name, value in [*os.environ.items(), *given.items()]:
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            hidden[value] = name
    for value in sorted(hidden, key=len, reverse=True):
        message = message.replace(value, f"${hidden[value]}")
    return message
