"""What runs inside a Dask worker. It only carries pickles between the scheduler and its own processes."""

import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Worker, get_worker

from coverslip.runtime.hardware import cores, memory_bytes
from coverslip.runtime.pool import LocalPool, Place
from coverslip.runtime.seating import Demand, Seat

_REPORT_SECONDS = 2
_IDLE_SECONDS = 60

Log = list[tuple[int, str]]

_pools: dict[tuple[str, Place], LocalPool] = {}
_timers: dict[tuple[str, Place], threading.Timer] = {}


class _Abandoned(Exception):
    """Whoever asked for the unit has stopped, or has been killed."""


def offer(demand: Demand, dask_worker: Worker) -> tuple[str, list[Seat]]:
    """This worker's version of Coverslip, and its seats. Each takes one of Dask's threads."""
    threads, limit = dask_worker.state.nthreads, dask_worker.memory_manager.memory_limit
    memory = min(memory_bytes(), limit) if limit else memory_bytes()
    return version("coverslip"), demand.seats(min(cores(), threads), memory)[:threads]


def coverslip_unit(name: str, place: Place, folder: str, call: bytes, silence: float) -> tuple[bytes, Log]:
    """`Process.call` for the pool `name`, with what the unit logged. Progress goes to the topic of that name."""
    worker, key = get_worker(), (name, place)
    task, log, reported = worker.state.tasks[worker.get_current_task()], Log(), time.monotonic()

    def listen(kind: str, value: Any) -> None:
        nonlocal reported
        if task.state == "cancelled":
            raise _Abandoned
        if kind == "log":
            log.append(value)
        elif kind == "progress" and time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            worker.log_event(name, [task.key, value])

    if timer := _timers.pop(key, None):
        timer.cancel()
    pool = _pools.setdefault(key, LocalPool([place.seat], folder if Path(folder).is_dir() else None))
    try:
        answer = pool.call(place, call, silence, listen)
    except _Abandoned:
        _release(key)
        return b"", log
    # A client that is killed never clears its pool, whose idle processes would keep their memory and GPUs.
    timer = _timers[key] = threading.Timer(_IDLE_SECONDS, _release, [key])
    timer.daemon = True
    timer.start()
    return answer, log


def _release(key: tuple[str, Place]) -> None:
    if timer := _timers.pop(key, None):
        timer.cancel()
    if pool := _pools.pop(key, None):
        pool.clear()


def clear(name: str) -> None:
    for key in [key for key in list(_pools) if key[0] == name]:
        _release(key)
