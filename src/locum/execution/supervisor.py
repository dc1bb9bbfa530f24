"""A small program that makes one attempt at a run, and keeps going if the study that started it ends.

It reads its order as JSON on standard input, prepares the folder, runs the command and records how that ended.
An attempt that has ended is never made again. So a resumed study, or a task that a cluster repeats, simply starts
another supervisor, which waits for the first one's lock, finds the record and exits.

It imports nothing from locum, so that it starts quickly.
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
_ORDERLY_STOP = 30.0  # seconds after a signal within which a command's end is taken to be due to it
_POLL = 0.25
_PR_SET_CHILD_SUBREAPER = 36


def state_file(folder: Path, suffix: str) -> Path:
    return folder.parent / STATE / f"{folder.name}.{suffix}"


def read_record(path: Path) -> Any:
    """The content of a JSON file; None if it was never written, or only in part."""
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
        output = folder / order["output_file"]
        before = _backdated(output)
        if (end := _run(folder, order)) is not None:
            end["old bytes"] = {order["output_file"]: _old_bytes(output, before)}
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
    """End an attempt whose supervisor was killed, and move its folder aside: its outputs may be half written."""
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


def _backdated(output: Path) -> tuple[bytes, int] | None:
    """The content and the time of an output file that came with the run's files, as after a trial by hand.

    The file stays, since the solver may restart from it. Its time is put back, so that any write changes it.
    """
    if not output.is_file():
        return None
    earlier = output.stat().st_mtime - 10
    os.utime(output, (earlier, earlier))
    return output.read_bytes(), output.stat().st_mtime_ns


def _old_bytes(output: Path, before: tuple[bytes, int] | None) -> int:
    """How much of the output file the run did not write: all if it is untouched, the start if it was appended to."""
    if before is None or not output.is_file():
        return 0
    (old, time_before), new = before, output.read_bytes()
    if new == old:
        return len(old) if output.stat().st_mtime_ns == time_before else 0
    return len(old) if new.startswith(old) else 0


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
    # A solver that is asked to stop may write what it has so far, and exit with status 0.
    if signalled and (status or time.monotonic() - signalled[-1] < _ORDERLY_STOP):
        return None
    fault = f"was ended by signal {-status}" if status < 0 else f"ended with exit status {status}"
    return {"fault": fault if status else "", "seconds": seconds}


def _noting_signals() -> list[float]:
    """A list that collects the times of signals to stop. They are not obeyed, since the command may survive them."""
    received: list[float] = []
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGINT", "SIGHUP"):
            signal.signal(number, lambda *_: received.append(time.monotonic()))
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
