"""Which folder belongs to which study and to which run, so that no result is taken for another's."""

import itertools
from pathlib import Path

from filelock import FileLock

from locum.errors import LocumError
from locum.execution.simulator import Run
from locum.execution.supervisor import STATE, read_record, state_file, write_record


def claim_home(wanted: Path) -> Path:
    """A folder for the runs of a new study: `wanted`, or that name with a number if another study has it."""
    numbered = (wanted.with_name(f"{wanted.name}-{count}") for count in itertools.count(2))
    folders = itertools.chain([wanted], numbered)
    home = next(each for each in folders if not (each / STATE).exists() and not any(each.glob("run-[0-9]*")))
    try:
        (home / STATE).mkdir(parents=True)
    except FileExistsError as error:
        if not (home / STATE).is_dir():
            raise LocumError(f"Cannot make the runs' folder {home}: a file is in the way.") from error
        return claim_home(wanted)  # another study was a moment quicker
    except OSError as error:
        raise LocumError(f"Cannot make the runs' folder {home}: {error.strerror}.") from error
    return home


def claim_folder(home: Path, run: Run) -> Path:
    """The folder of a run, which need not exist yet: `run-0007`, or `run-0007-2` if that is another run's.

    A journal that was copied or restored gives its next numbers to new points, while the folders of those
    numbers hold results for other points. So each folder's owner is recorded by its key.
    """
    first = _usual_folder(home, run)
    numbered = (first.with_name(f"{first.name}-{count}") for count in itertools.count(2))
    try:
        (home / STATE).mkdir(parents=True, exist_ok=True)
        with FileLock(home / STATE / "owners.lock"):
            folder = next(each for each in itertools.chain([first], numbered) if _is_free_for(each, run))
            if read_record(state_file(folder, "owner")) is None:
                write_record(state_file(folder, "owner"), run.key)
    except OSError as error:
        raise LocumError(f"Cannot write in the runs' folder {home}: {error.strerror}.") from error
    return folder


def adopt_folder(home: Path, run: Run) -> None:
    """Record the owner of a run's folder that was made before owners were recorded."""
    owner = state_file(_usual_folder(home, run), "owner")
    if owner.parent.is_dir() and read_record(owner) is None:
        write_record(owner, run.key)


def _usual_folder(home: Path, run: Run) -> Path:
    return home / f"run-{run.number:04}"


def _is_free_for(folder: Path, run: Run) -> bool:
    owner = read_record(state_file(folder, "owner"))
    return owner == run.key if owner is not None else not (folder.exists() or state_file(folder, "end").exists())
