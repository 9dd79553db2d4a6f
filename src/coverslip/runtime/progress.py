"""How far long work has come: a bar on a terminal, and plain log lines anywhere else."""

import datetime
import logging
import sys
import time
from collections.abc import Callable
from typing import Self

logger = logging.getLogger(__name__)

_LOG_SECONDS = 30

listeners: list[Callable[[float], None]] = []


def report_progress(fraction: float) -> None:
    """Tell the supervisor, if there is one, how much of the current unit is done. It also shows that the unit lives."""
    for listener in listeners:
        listener(fraction)


class Progress:
    def __init__(self, task: str, total: int) -> None:
        self._task, self._total = task, total
        self._began = self._logged = time.monotonic()
        self._bar = None
        if total and sys.stderr.isatty() and logger.isEnabledFor(logging.INFO):
            from rich import console, progress

            columns = progress.Progress.get_default_columns()
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._bar.add_task(task, total=total)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._total and error is None:
            logger.info("%s: %d done in %s.", self._task, self._total, duration(time.monotonic() - self._began))

    def update(self, done: float) -> None:
        now = time.monotonic()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done)
        elif done and now - self._logged > _LOG_SECONDS:
            self._logged = now
            left = (now - self._began) * (self._total - done) / done
            logger.info("%s: %.0f%% of %d, %s left.", self._task, 100 * done / self._total, self._total, duration(left))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(datetime.timedelta(seconds=round(seconds)))
