"""Sizes that locum refuses up front, so that a mistake ends in a message and not in swapping."""

from contextlib import suppress
from pathlib import Path

from locum.errors import LocumError

TRAINING_ROWS = 50_000_000
INPUTS = 10_000
OUTPUTS = 100_000
CATEGORIES = 1_000
TERMS = 1_000_000
DEGREE = 200
MODEL_FILE_BYTES = 8 * 2**30

_ALWAYS_FITS = 2**26


def memory_bytes() -> int:
    """The memory this process may use: the machine's, less under a container's or `ulimit`'s cap."""
    import psutil

    caps = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # absent outside Linux, and "max" when there is no cap
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if psutil.LINUX and (address_space := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        caps.append(address_space)
    return min(caps)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs `size` bytes, before any is allocated, if that is over 60% of the memory."""
    if size > _ALWAYS_FITS and size > 0.6 * (available := memory_bytes()):
        raise LocumError(
            f"{what} needs about {size / 2**30:.3g} GB of memory, and this machine has "
            f"{available / 2**30:.3g} GB. {remedy}"
        )
