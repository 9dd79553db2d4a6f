"""Where units of work are done: the protocol, and this machine."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from coverslip.runtime.process import Listener, Process
from coverslip.runtime.seating import Demand, Seat


class Place(NamedTuple):
    machine: str
    number: int
    seat: Seat


class MachineLost(Exception):
    """The machine went away before it answered."""


class Pool(Protocol):
    def places(self, units: int) -> Sequence[Place]:
        """The seats that there are now, for so many unfinished units."""

    def call(self, place: Place, call: bytes, silence: float, listen: Listener) -> bytes:
        """`Process.call` in that place. Each place has a thread of its own."""

    def clear(self) -> None:
        """Stop every process. Later calls start new ones."""


class Cluster(Protocol):
    def pool(self, demand: Demand) -> Pool: ...


current_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


class LocalPool:
    """One process per seat, started on first use."""

    def __init__(self, seats: Sequence[Seat], folder: str | None = None) -> None:
        self._places = [Place("", number, seat) for number, seat in enumerate(seats)]
        self._folder = folder
        self._processes: dict[int, Process] = {}

    def places(self, units: int) -> Sequence[Place]:
        return self._places

    def call(self, place: Place, call: bytes, silence: float, listen: Listener) -> bytes:
        process = self._processes.get(place.number)
        if process is None or not process.alive:
            process = self._processes[place.number] = Process(place.seat, self._folder)
        return process.call(call, silence, listen)

    def clear(self) -> None:
        for process in list(self._processes.values()):
            process.stop()
