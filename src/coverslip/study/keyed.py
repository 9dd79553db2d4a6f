"""Units of work whose results are files, kept under a key of their inputs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import replacing, storing
from coverslip.store.ledger import is_reusable

_WORKER_BYTES = 1500 << 20


class Keyed(Protocol):
    @property
    def key(self) -> str:
        """Changes when the result would."""


Unit = TypeVar("Unit", bound=Keyed)


def keep_files(
    write: Callable[[Unit, Path], None], units: Sequence[Unit], folder: Path, suffix: str, task: str
) -> list[Path | Failure]:
    """Each unit's file, in order. Workers `write`, atomically, those that `folder` lacks."""
    paths = [folder / f"{unit.key}{suffix}" for unit in units]
    waiting = [(path, unit) for path, unit in dict(zip(paths, units, strict=True)).items() if not is_reusable(path)]
    with Workers(seats(len(waiting), bytes_each=_WORKER_BYTES, gpu=False)) as workers:
        failures = {path: failure for (path, _), failure in workers.map(partial(_write, write), waiting, task)}
    return [failures.get(path) or path for path in paths]


def keep_arrays(
    function: Callable[[Unit], Arrays], units: Sequence[Unit], folder: Path, task: str
) -> list[Arrays | Failure]:
    """`function` of each unit, in order, for results that fit in memory together."""
    kept = keep_files(partial(_save, function), units, folder, ".npz", task)
    return [own if isinstance(own, Failure) else _load(own) for own in kept]


def _write(write: Callable[[Unit, Path], None], work: tuple[Path, Unit]) -> None:
    path, unit = work
    with storing():
        write(unit, path)


def _save(function: Callable[[Unit], Arrays], unit: Unit, path: Path) -> None:
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, **function(unit))


def _load(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)
