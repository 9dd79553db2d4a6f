"""Units of work in supervised processes, so that a crash or a hang costs one unit.

Workers are fresh interpreters that never import the caller's script, and they live from one unit to the next.
"""

import contextlib
import logging
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from coverslip.errors import RunError
from coverslip.runtime.hardware import cores, devices, memory_bytes
from coverslip.runtime.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

SILENCE_SECONDS = 3600.0
"""A worker that reports no progress for this long is taken to hang."""

_THREAD_VARIABLES = ("COVERSLIP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_WORKERS_PER_GPU = 4


@dataclass(frozen=True)
class Failure:
    reason: str
    bad_input: bool = False
    """The unit raised `InputError`: trying again would not help."""
    fatal: bool = False
    """It raised `RunError`: the other units would fail in the same way."""
    details: str = ""


@dataclass(frozen=True)
class Seat:
    """The share of the machine that one worker gets."""

    device: str
    threads: int


def seats(units: int, *, bytes_each: int, threads_each: int = 1, gpu: bool = True, overlap: int = 1) -> list[Seat]:
    """As many workers as the units, cores and memory allow, dealt out over the GPUs.

    With `overlap` above 1, workers have more threads than their share, so that the last units use the idle cores.
    """
    places = devices() if gpu else ["cpu"]
    wanted = max(math.ceil(cores() / threads_each), min(2, cores()))
    if places != ["cpu"]:
        wanted = max(len(places), min(wanted, len(places) * (1 if places == ["mps"] else _WORKERS_PER_GPU)))
    count = max(1, min(units, wanted, int(0.8 * memory_bytes()) // bytes_each))
    threads = max(1, min(cores(), overlap * cores() // count))
    return [Seat(places[index % len(places)], threads) for index in range(count)]


class _Worker:
    def __init__(self, seat: Seat, events: queue.SimpleQueue[tuple["_Worker", str, Any]]) -> None:
        self.seat, self.unit, self.heard, self.fraction = seat, -1, 0.0, 0.0
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(seat.threads))
        environment |= {"COVERSLIP_DEVICE": seat.device, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        environment |= {
            "OPENVINO_TELEMETRY_OPTOUT": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
        }
        command = [sys.executable, "-P", "-m", "coverslip.runtime.worker"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        threading.Thread(target=self._listen, args=(events,), daemon=True).start()

    def _listen(self, events: queue.SimpleQueue[tuple["_Worker", str, Any]]) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, value = pickle.load(pipe)
                events.put((self, kind, value))
        events.put((self, "ended", self.process.wait()))

    def begin(self, unit: int, call: tuple[Callable[..., Any], Any]) -> None:
        assert self.process.stdin
        self.unit, self.heard, self.fraction = unit, time.monotonic(), 0.0
        with contextlib.suppress(BrokenPipeError):  # The listener reports a worker that has ended.
            pickle.dump(call, self.process.stdin)
            self.process.stdin.flush()

    def stop(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()


class Workers:
    """A pool with one process per seat, started on first use."""

    def __init__(self, seats: Sequence[Seat], *, silence: float = SILENCE_SECONDS) -> None:
        self._seats, self._silence = list(seats), silence
        self._workers: list[_Worker] = []
        self._events: queue.SimpleQueue[tuple[_Worker, str, Any]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    def map(self, function: Callable[[T], R], units: Sequence[T], task: str) -> Iterator[tuple[T, R | Failure]]:
        """Each unit with its result, as they finish. `task` names the work in the progress display."""
        waiting, finished = deque(range(len(units))), 0
        with Progress(task, len(units)) as progress:
            while finished < len(units):
                while waiting and (worker := self._idle_worker()):
                    unit = waiting.popleft()
                    worker.begin(unit, (function, units[unit]))
                if answer := self._next_answer():
                    finished += 1
                    if isinstance(answer[1], Failure) and answer[1].fatal:
                        raise RunError(answer[1].reason)
                    yield units[answer[0]], answer[1]
                progress.update(finished + sum(worker.fraction for worker in self._workers))

    def _idle_worker(self) -> _Worker | None:
        idle = next((worker for worker in self._workers if worker.unit < 0), None)
        if idle is None and self._seats:
            idle = _Worker(self._seats.pop(0), self._events)
            self._workers.append(idle)
        return idle

    def _next_answer(self) -> tuple[int, Any] | None:
        """Handle one event. Returns a unit and its result if the event ends one."""
        for worker in self._workers:
            if worker.unit >= 0 and time.monotonic() - worker.heard > self._silence and self._events.empty():
                return self._retire(worker, f"it made no progress for {self._silence:g} seconds, and was stopped")
        try:
            worker, kind, value = self._events.get(timeout=1)
        except queue.Empty:
            return None
        if worker not in self._workers:
            return None
        worker.heard = time.monotonic()
        if kind == "ended":
            return self._retire(worker, f"the process crashed or ran out of memory (exit status {value})")
        if kind == "result":
            unit, worker.unit, worker.fraction = worker.unit, -1, 0.0
            return unit, value
        if kind == "progress":
            worker.fraction = value
        else:
            logging.getLogger("coverslip").log(*value)
        return None

    def _retire(self, worker: _Worker, reason: str) -> tuple[int, Failure] | None:
        worker.stop()
        self._workers.remove(worker)
        self._seats.append(worker.seat)
        return (worker.unit, Failure(reason)) if worker.unit >= 0 else None
