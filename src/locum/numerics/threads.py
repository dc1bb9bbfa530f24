"""This machine's cores, shared between locum's own threads and BLAS's."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from locum.errors import LocumError

_THREADED_BLAS_ROWS = 2500

_lock = threading.Lock()
_holders = 0
_limit: Any = None
_busy = threading.local()


@cache
def _machine_cores() -> int:
    import loky

    return int(loky.cpu_count())  # heeds affinity and a container's quota


def cores() -> int:
    """The cores this thread may use: `LOCUM_WORKERS` or all, but only one inside work that already runs in parallel."""
    if getattr(_busy, "depth", 0):
        return 1
    setting = os.environ.get("LOCUM_WORKERS")
    if not setting:
        return _machine_cores()
    if not setting.isdecimal() or int(setting) < 1:
        raise LocumError(f"LOCUM_WORKERS is {setting!r}. Set it to a whole number from 1 up, or unset it.")
    return int(setting)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread. The setting is the process's, so the last holder to leave restores it."""
    global _holders, _limit
    with _lock:
        if not _holders:
            _limit = _blas().limit(limits=1)
            _release_control()
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders = max(_holders - 1, 0)
            if not _holders:
                _limit.restore_original_limits()
                _release_control()


def blas_for(rows: int) -> AbstractContextManager[None]:
    """Keep BLAS to one thread, unless a problem of this many rows is large enough to need them all.

    BLAS's threads change the order of sums, so results would depend on the number of cores. On small matrices they
    also gain little, since NumPy and SciPy each bring a BLAS, and the idle threads of one spin against the other's.
    """
    return serial_blas() if rows <= _THREADED_BLAS_ROWS or cores() == 1 else nullcontext()


def _release_control() -> None:
    """threadpoolctl ignores all threads but the one that last set a limit, until that one leaves a `with`."""
    with _blas().limit():
        pass


@contextmanager
def one_core() -> Iterator[None]:
    """Mark this thread as one of several that share the machine: it starts no threads of its own."""
    _busy.depth = getattr(_busy, "depth", 0) + 1
    try:
        with serial_blas():
            yield
    finally:
        _busy.depth -= 1


def in_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, on all cores. It pays where `work` releases the GIL."""
    count = min(cores(), len(items))
    if count < 2:
        return [work(item) for item in items]

    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    queue = deque(enumerate(items))

    def work_through() -> None:
        try:
            with one_core():
                while turn := _next_turn(queue):
                    results[turn[0]] = work(turn[1])
        except BaseException as failure:  # noqa: BLE001  (raised again in the caller's thread)
            queue.clear()
            failures.append(failure)

    # This thread works too, which saves a millisecond; and none stays behind for a fork to lose.
    others = [threading.Thread(target=work_through) for _ in range(count - 1)]
    with serial_blas():
        for thread in others:
            thread.start()
        work_through()
        for thread in others:
            thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def _next_turn[Item](queue: deque[tuple[int, Item]]) -> tuple[int, Item] | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


def _forget_other_threads() -> None:
    global _lock, _holders
    _lock, _holders = threading.Lock(), 0


if os.name == "posix":
    os.register_at_fork(after_in_child=_forget_other_threads)
