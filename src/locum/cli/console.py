"""What commands print: results on standard output, and all else on standard error."""

import json
import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from locum.errors import LocumWarning

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(text: str = "") -> None:
    """Print a result."""
    _write(text, sys.stdout)


def tell(text: str) -> None:
    """Print a notice or an error."""
    _write(text, sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    """Print with escapes for control characters and for what the terminal's encoding lacks."""
    visible = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    print(visible.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for cells in (headings, *rows):
        show("  ".join(map(str.ljust, cells, widths, strict=False)).rstrip())


def show_json(value: object) -> None:
    """Print strict JSON, in which an undefined number is null."""
    print(json.dumps(_plain(value), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    import numpy as np

    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


@contextmanager
def showing_notices() -> Iterator[None]:
    """Print each `LocumWarning` once, as a plain line."""
    shown: set[str] = set()
    with warnings.catch_warnings(action="always", category=LocumWarning):
        usual = warnings.showwarning

        def show_warning(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if not issubclass(category, LocumWarning):
                usual(message, category, *place)
            elif str(message) not in shown:
                shown.add(str(message))
                tell(f"Notice: {message}")

        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield


@contextmanager
def counting(what: str, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a progress bar for work of unknown length, if on a terminal. Yields a function that adds to its count."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    count = progress.TextColumn(f"{{task.completed:,}} {what}", markup=False)
    columns = (progress.BarColumn(), count, progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done: bar.advance(task, done)
