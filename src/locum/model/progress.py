"""Telling the user how far a fit has come."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Progress = bool | Callable[[int, int], None] | None


@contextmanager
def reporter(progress: Progress, total: int) -> Iterator[Callable[[], None]]:
    """A function to call as each of `total` tasks ends."""
    if callable(progress):
        done = itertools.count(1)
        progress(0, total)
        yield lambda: progress(next(done), total)
    elif progress:
        from rich import progress as bars
        from rich.console import Console

        columns = (bars.TextColumn("Fitting"), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
        console = Console(stderr=True)
        with bars.Progress(
            *columns, console=console, transient=True, disable=not console.is_interactive and not console.is_jupyter
        ) as display:
            task = display.add_task("", total=total)
            yield lambda: display.advance(task)
    else:
        yield lambda: None
