"""Running independent tasks: on the user's executor, or on this machine's cores."""

import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, as_completed, wait
from contextlib import contextmanager
from typing import Any

from locum.errors import LocumError
from locum.numerics.threads import cores, one_core

_GRACE = 0.3  # seconds of work before a first worker process is worth starting
_IDLE = 300  # seconds after which an unused worker leaves

_interrupted_at = 0.0
_pools: dict[tuple[int, int], tuple[Any, list[Future[None]]]] = {}
_pools_lock = threading.Lock()


def run_tasks[Result](
    tasks: Sequence[Callable[[], Result]], executor: Any = None, on_done: Callable[[], None] = lambda: None
) -> list[Result]:
    """Each task's result, in order. A task must pickle, and its result must not depend on where it ran.

    One of several tasks has one core, so that tasks inside it run in turn. A lone task keeps them all.
    """
    results: dict[int, Result] = {}

    def finish(index: int, result: Result) -> None:
        results[index] = result
        on_done()

    if len(tasks) == 1:
        finish(0, tasks[0]())
    elif executor is not None:
        _on_executor(tasks, as_executor(executor), finish)
    else:
        _on_this_machine(tasks, finish)
    return [results[index] for index in range(len(tasks))]


def as_executor(executor: Any) -> Any:
    """A `concurrent.futures` view of an executor or a Dask client."""
    if (dask := sys.modules.get("distributed")) and isinstance(executor, dask.Client):
        return executor.get_executor(pure=False)
    if not callable(getattr(executor, "submit", None)):
        raise LocumError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}.")
    return executor


def capacity(executor: Any) -> int:
    """How many tasks the executor takes at once, as things stand."""
    if (dask := sys.modules.get("distributed")) and isinstance(executor, dask.Client):
        return max(sum(executor.nthreads().values()), 1)
    return int(getattr(executor, "_max_workers", None) or cores())  # the standard pools have no public count


def interrupted_since(moment: float) -> bool:
    return _interrupted_at > moment


@contextmanager
def keeping_best_on_interrupt() -> Iterator[None]:
    """Make a first Ctrl-C end the searches of running fits, which keep their best. A second one aborts."""
    earlier = signal.getsignal(signal.SIGINT)

    def first(*_: object) -> None:
        _note_interrupt()
        signal.signal(signal.SIGINT, earlier)

    signal.signal(signal.SIGINT, first)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _note_interrupt(*_: object) -> None:
    global _interrupted_at
    _interrupted_at = time.time()


def _alone[Result](task: Callable[[], Result]) -> Result:
    with one_core():
        return task()


def _on_executor(tasks: Sequence[Callable[[], Any]], executor: Any, finish: Callable[[int, Any], None]) -> None:
    futures = {executor.submit(_alone, task): index for index, task in enumerate(tasks)}
    try:
        for future in as_completed(futures):
            finish(futures[future], future.result())
    finally:
        for future in futures:
            future.cancel()


def _on_this_machine(tasks: Sequence[Callable[[], Any]], finish: Callable[[int, Any], None]) -> None:
    """This thread works through the queue, and worker processes join in once they are up. So a small fit
    never waits for a process to start, and whatever a worker cannot do is done here."""
    queue, returned = deque(range(len(tasks))), deque[int]()
    drained, lock = threading.Event(), threading.Lock()
    daemon = (module := sys.modules.get("multiprocessing")) and module.current_process().daemon
    workers = 0 if daemon else cores() - 1  # a daemon process may not have children
    running: list[Future[Any]] = []

    def feed(worker: int) -> None:
        if (os.getpid(), workers) not in _pools and drained.wait(_GRACE):
            return
        pool, started = _pool(workers)
        while not started[worker].done():
            if drained.wait(0.01):
                return
        while True:
            with lock:
                if not queue:
                    return
                index = queue.popleft()
                settled: Future[None] = Future()
                running.append(settled)
            try:
                result = pool.submit(_alone, tasks[index]).result()
                with lock:
                    finish(index, result)
            except Exception as error:  # noqa: BLE001  (run again here, a real fault then raises as usual)
                returned.append(index)
                if isinstance(error, BrokenExecutor):
                    _pools.pop((os.getpid(), workers), None)
                if isinstance(error, BrokenExecutor | CancelledError | pickle.PicklingError):
                    return
            finally:
                settled.set_result(None)

    def work_through(indices: deque[int]) -> None:
        while True:
            with lock:
                if not indices:
                    return
                index = indices.popleft()
                while len(feeders) < min(workers, len(queue)):
                    feeders.append(threading.Thread(target=feed, args=(len(feeders),), daemon=True))
                    feeders[-1].start()
            result = _alone(tasks[index])
            with lock:
                finish(index, result)

    feeders: list[threading.Thread] = []
    try:
        work_through(queue)
    finally:
        with lock:
            queue.clear()
        drained.set()
    wait(running)
    work_through(returned)


def _pool(workers: int) -> tuple[Any, list[Future[None]]]:
    import loky

    key = os.getpid(), workers
    with _pools_lock:
        if key not in _pools:
            alone = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
            pool = loky.ProcessPoolExecutor(workers, timeout=_IDLE, initializer=_prepare_worker, env=alone)
            _pools[key] = pool, [pool.submit(time.sleep, 0) for _ in range(workers)]
        return _pools[key]


def _prepare_worker() -> None:
    import numpy as np
    import scipy.optimize
    import scipy.spatial  # noqa: F401  (imported now, these do not eat into a task's share of a time limit)

    from locum.forms.elementwise import elementwise

    signal.signal(signal.SIGINT, _note_interrupt)
    with one_core():
        elementwise(1)(np.zeros((1, 1)))  # Numba's first call is slow, so take it before any task
