"""Progress reporting: a progress bar in a terminal or a notebook, and log lines otherwise."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger(__name__)

type ProgressCallback = Callable[[int, str], None]
"""Takes the number of completed units and a description to display."""


@contextmanager
def track_progress(unit: str, total: int, completed: int = 0) -> Iterator[ProgressCallback]:
    """Yield a callback that reports progress from `completed` to `total`.

    Without a terminal or notebook, it logs a line that names `unit` at every 10 % of `total`.
    """
    console, log_interval = Console(stderr=True), max(total // 10, 2)
    is_interactive = console.is_terminal or console.is_jupyter
    progress_bar = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        refresh_per_second=2,
        disable=not is_interactive,
    )
    task_id = progress_bar.add_task("", total=total, completed=completed)

    def update_progress(count: int, description: str) -> None:
        nonlocal completed
        progress_bar.update(task_id, completed=count, description=description)
        if not is_interactive and count // log_interval > completed // log_interval:
            remaining_time = timedelta(seconds=round(progress_bar.tasks[0].time_remaining or 0))
            log.info("%s %d of %d, %s, %s left", unit, count, total, description, remaining_time)
        completed = count

    with progress_bar:
        yield update_progress
