"""A small program that sees one attempt at a run through, and outlives the study that started it.

It reads its order as JSON on standard input. An attempt that has ended is never made again, so a resumed
study, or a task that a cluster repeats, simply starts another supervisor: that waits for the first one's
lock, finds the record of the end, and leaves. It imports nothing of locum's, in order to start quickly.
"""

import ctypes
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

STATE = ".locum"  # the folder, beside the runs' own, with a record and a lock for each attempt
STDOUT, STDERR = "stdout.txt", "stderr.txt"

_GRACE = 3.0  # seconds in which a solver can hand back its licence
_POLL = 0.25
_PR_SET_CHILD_SUBREAPER = 36


def state_file(folder: Path, suffix: str) -> Path:
    return folder.parent / STATE / f"{folder.name}.{suffix}"


def read_record(path: Path) -> Any:
    """None if it was never written, or only in part."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return None


def write_record(path: Path, record: Any) -> None:
    with path.open("w", encoding="utf-8") as stream:
        json.dump(record, stream)
        stream.flush()
        os.fsync(stream.fileno())


def supervise(order: dict[str, Any]) -> None:
    folder = Path(order["folder"])
    state_file(folder, "lock").parent.mkdir(parents=True, exist_ok=True)
    with FileLock(state_file(folder, "lock")):
        if read_record(state_file(folder, "end")) is not None or state_file(folder, "stop").exists():
            return
        _clear_interrupted(folder)
        _prepare(folder, order)
        if (end := _run(folder, order)) is not None:
            write_record(state_file(folder, "end"), end)


def stop(home: Path) -> int:
    """Ask the supervisors of the attempts in `home` to end them, wait until they have, and count them."""
    folders = [home / path.stem for path in (home / STATE).glob("*.start")]
    running = [folder for folder in folders if _supervised(folder)]
    for folder in running:
        state_file(folder, "stop").touch()
    for folder in running:
        with FileLock(state_file(folder, "lock")):
            pass
    return len(running)


def _supervised(folder: Path) -> bool:
    try:
        with FileLock(state_file(folder, "lock"), timeout=0):
            return False
    except Timeout:
        return True


def _clear_interrupted(folder: Path) -> None:
    """An attempt whose supervisor was killed has no exit status, so its outputs may be half written."""
    earlier = read_record(state_file(folder, "start"))
    with suppress(psutil.Error):
        if earlier and (process := psutil.Process(earlier["pid"])).create_time() == earlier["created"]:
            _end_tree(process, process.pid)
    if folder.exists():
        names = (folder.with_name(f"{folder.name}.interrupted-{count}") for count in itertools.count(1))
        folder.rename(next(name for name in names if not name.exists()))


def _prepare(folder: Path, order: dict[str, Any]) -> None:
    folder.mkdir()
    for source in map(Path, order["files"]):
        (shutil.copytree if source.is_dir() else shutil.copy2)(source, folder / source.name)
    for name, text in order["texts"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode("utf-8", "surrogateescape"))


def _run(folder: Path, order: dict[str, Any]) -> dict[str, Any] | None:
    """How the command ended; None if it was interrupted, which says nothing about its point."""
    signalled = _noting_signals()
    if sys.platform == "linux":  # a solver's daemons become children of this process, and so can be found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    began = time.monotonic()
    with (folder / STDOUT).open("wb") as out, (folder / STDERR).open("wb") as err:
        try:
            process = psutil.Popen(
                order["arguments"],
                cwd=folder,
                env=os.environ | order["environment"] | {"PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return {"fault": f"could not start: {error}", "seconds": 0.0}
    write_record(state_file(folder, "start"), {"pid": process.pid, "created": process.create_time()})
    while (status := _wait(process)) is None:
        stopped, seconds = state_file(folder, "stop").exists(), time.monotonic() - began
        if stopped or seconds > (order["timeout"] or seconds):
            _end_tree(psutil.Process(), process.pid)
            return None if stopped else {"fault": f"timed out after {order['timeout']:g} s", "seconds": seconds}
    seconds = time.monotonic() - began
    if status < 0 or status > 128:  # a shutdown may reach the command a moment before it reaches this process
        time.sleep(2 * _POLL)
    if status and signalled:
        return None
    fault = f"was ended by signal {-status}" if status < 0 else f"ended with exit status {status}"
    return {"fault": fault if status else "", "seconds": seconds}


def _noting_signals() -> list[int]:
    """Requests to stop are only noted: if the command survives them, its result is still wanted."""
    received: list[int] = []
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGINT", "SIGHUP"):
            signal.signal(number, lambda number, _: received.append(number))
    return received


def _wait(process: psutil.Popen) -> int | None:
    try:
        return int(process.wait(_POLL))
    except psutil.TimeoutExpired:
        return None


def _end_tree(root: psutil.Process, group: int) -> None:
    """End `root`, unless that is this process, with its descendants and the command's process group."""
    tree = set() if root.pid == os.getpid() else {root}
    for end in (psutil.Process.terminate, psutil.Process.kill, psutil.Process.kill):
        with suppress(psutil.Error):
            tree.update(root.children(recursive=True))
        for process in tree:
            with suppress(psutil.Error):
                end(process)
        tree = set(psutil.wait_procs(list(tree), _GRACE)[1])
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    try:
        supervise(json.load(sys.stdin))
    except OSError as failure:
        sys.exit(str(failure))
