"""Dividing a machine among workers."""

import math
from dataclasses import dataclass

from coverslip.runtime.hardware import cores, devices, memory_bytes

_WORKERS_PER_GPU = 4


@dataclass(frozen=True)
class Seat:
    """The share of a machine that one worker gets."""

    device: str
    threads: int
    memory: int | None = None
    """In bytes."""


@dataclass(frozen=True)
class Demand:
    """What some units of work need of whichever machine does them."""

    units: int
    bytes_each: int
    threads_each: int
    gpu: bool
    overlap: int

    def seats(self, cores: int, memory: int) -> list[Seat]:
        places = devices() if self.gpu else ["cpu"]
        wanted = max(math.ceil(cores / self.threads_each), min(2, cores))
        if places != ["cpu"]:
            wanted = max(len(places), min(wanted, len(places) * (1 if places == ["mps"] else _WORKERS_PER_GPU)))
        count = max(1, min(self.units, wanted, int(0.8 * memory) // self.bytes_each))
        threads = max(1, min(cores, self.overlap * cores // count))
        return [Seat(places[index % len(places)], threads, memory // count) for index in range(count)]


class Seats(list[Seat]):
    """This machine's seats, with the demand from which a cluster's machines work out their own."""

    def __init__(self, demand: Demand) -> None:
        super().__init__(demand.seats(cores(), memory_bytes()))
        self.demand = demand


def seats(units: int, *, bytes_each: int, threads_each: int = 1, gpu: bool = True, overlap: int = 1) -> Seats:
    """As many workers as the units, cores and memory allow, dealt out over the GPUs.

    With `overlap` above 1, workers have more threads than their share, so that the last units use the idle cores.
    """
    return Seats(Demand(units, bytes_each, threads_each, gpu, overlap))
