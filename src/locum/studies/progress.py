"""Telling the user how far a study has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from locum.execution.journal import Journal
from locum.model.progress import Progress


@dataclass(frozen=True)
class Status:
    """How many runs have ended, failed and are under way, with the latest fit's worst RRMS and best objective."""

    ended: int
    failed: int
    running: int
    budget: int
    rrms: float | None
    best: float | None

    @staticmethod
    def of(journal: Journal, budget: int) -> Status:
        outcomes, latest = journal.outcomes(), journal.fits.get(max(journal.fits, default=0), {})
        return Status(
            ended=len(outcomes),
            failed=sum(bool(each.error) for each in outcomes.values()),
            running=sum(run.started for run in journal.unfinished()),
            budget=budget,
            rrms=max(filter(None, latest.get("rrms", {}).values()), default=None),
            best=latest.get("best"),
        )

    def __str__(self) -> str:
        parts = [f"{self.ended} of {self.budget} runs"]
        parts += [f"{count} {what}" for what, count in (("failed", self.failed), ("under way", self.running)) if count]
        parts += [] if self.rrms is None else [f"RRMS {self.rrms:.2g}"]
        return ", ".join(parts + ([] if self.best is None else [f"best {self.best:.6g}"]))


@contextmanager
def status_reporter(progress: Progress) -> Iterator[Callable[[Status], None]]:
    """A function that shows the status: as a bar on a terminal, and in a log as a line for each run that ends."""
    from rich import progress as bars
    from rich.console import Console

    console, shown = Console(stderr=True), [-1]

    def on_each_end(status: Status) -> None:
        if status.ended != shown[0]:
            shown[0] = status.ended
            progress(status.ended, status.budget) if callable(progress) else print(status, file=sys.stderr)

    if not progress:
        yield lambda _: None
    elif callable(progress) or not (console.is_interactive or console.is_jupyter):
        yield on_each_end
    else:
        columns = bars.BarColumn(), bars.TextColumn("{task.description}"), bars.TimeElapsedColumn()
        with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
            task = display.add_task("")
            yield lambda now: display.update(task, description=str(now), completed=now.ended, total=now.budget)
