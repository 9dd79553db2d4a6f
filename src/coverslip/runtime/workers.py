"""Units of work in supervised processes, here or on a cluster, so that a crash or a hang costs one unit."""

import logging
import pickle
import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

from coverslip.errors import RunError
from coverslip.runtime.pool import LocalPool, MachineLost, Place, Pool, current_cluster
from coverslip.runtime.process import Failure
from coverslip.runtime.progress import Progress
from coverslip.runtime.seating import Seat, Seats, seats

__all__ = ["Failure", "Seat", "Workers", "seats"]

logger = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

SILENCE_SECONDS = 3600.0
"""A worker that reports no progress for this long is taken to hang."""

_MAX_LOSSES = 5


class Workers:
    """A pool of processes. While a cluster is connected they run there, unless `here` keeps them on this machine."""

    def __init__(self, seats: Sequence[Seat], *, silence: float = SILENCE_SECONDS, here: bool = False) -> None:
        cluster = None if here else current_cluster.get()
        self._pool: Pool = cluster.pool(seats.demand) if cluster and isinstance(seats, Seats) else LocalPool(seats)
        self._silence, self._closed = silence, False
        self._busy: dict[Place, float] = {}
        """How much of its unit each has done."""
        self._answers: queue.SimpleQueue[tuple[Place, int, bytes | Exception]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._pool.clear()

    def map(self, function: Callable[[T], R], units: Sequence[T], task: str) -> Iterator[tuple[T, R | Failure]]:
        """Each unit with its result, as they finish. `task` names the work in the progress display.

        A unit whose failure may have been the machine's is tried again at the end, with a machine to itself.
        """

        def call(index: int) -> bytes:
            return pickle.dumps((function, units[index]))

        again = []
        for index, result in self._attempt(call, range(len(units)), task, alone=False):
            if isinstance(result, Failure) and result.passing:
                logger.debug("%s", result.reason)
                again.append(index)
            else:
                yield units[index], result
        if again:
            self._pool.clear()
            for index, result in self._attempt(call, again, f"{task} (second try, one to a machine)", alone=True):
                yield units[index], result

    def _attempt(
        self, call: Callable[[int], bytes], indices: Iterable[int], task: str, *, alone: bool
    ) -> Iterator[tuple[int, Any]]:
        waiting, losses = deque(indices), Counter[int]()
        total = len(waiting)
        with Progress(task, total) as progress:
            while waiting or self._busy:
                for place in self._pool.places(len(waiting) + len(self._busy)):
                    if waiting and place not in self._busy and not (alone and place.number):
                        index, self._busy[place] = waiting.popleft(), 0.0
                        threading.Thread(target=self._do, args=(place, index, call(index)), daemon=True).start()
                progress.update(total - len(waiting) - len(self._busy) + sum(self._busy.values()))
                try:
                    place, index, answer = self._answers.get(timeout=0.5)
                except queue.Empty:
                    continue
                del self._busy[place]
                if isinstance(answer, MachineLost):
                    losses[index] += 1
                    _note_loss(place, losses[index])
                    waiting.appendleft(index)
                else:
                    yield index, _opened(answer)

    def _do(self, place: Place, index: int, call: bytes) -> None:
        def listen(kind: str, value: Any) -> None:
            if self._closed:  # A process that was still starting when the rest were stopped.
                self._pool.clear()
            elif kind == "log":
                logger.log(*value)
            elif kind == "progress":
                self._busy[place] = value

        try:
            self._answers.put((place, index, self._pool.call(place, call, self._silence, listen)))
        except Exception as error:
            self._answers.put((place, index, error))


def _opened(answer: bytes | Exception) -> Any:
    if isinstance(answer, Exception):
        raise answer
    result = pickle.loads(answer)
    if isinstance(result, Failure) and result.fatal:
        raise RunError(result.reason)
    return result


def _note_loss(place: Place, losses: int) -> None:
    if losses >= _MAX_LOSSES:
        raise RunError(
            f"{losses} of the cluster's workers ended during one unit of work. Give them more time or memory, "
            "and run again: finished work is kept."
        )
    logger.warning("The worker at %s was lost, so its work is done again.", place.machine)
