"""A pool whose seats are on a Dask cluster's workers.

Each unit is pinned to a free seat. Left to itself, Dask would start a unit on every thread, which is more than a
worker's memory and GPUs can hold.
"""

import contextlib
import logging
import math
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

import distributed

from coverslip.errors import InputError, RunError
from coverslip.runtime.cluster import remote
from coverslip.runtime.pool import MachineLost, Place
from coverslip.runtime.process import Listener
from coverslip.runtime.progress import duration
from coverslip.runtime.seating import Demand

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_REMIND_SECONDS = 300
_CONNECT_SECONDS = 10


class Supply(Protocol):
    """Where workers come from."""

    def want(self, units: int) -> None:
        """Called every second while there is work."""


class DaskCluster:
    def __init__(self, client: distributed.Client, patience: float, supply: Supply | None = None) -> None:
        """`patience` is how many seconds work may wait with no worker at all."""
        self.client, self.patience, self.supply = client, patience, supply

    def pool(self, demand: Demand) -> "DaskPool":
        return DaskPool(self, demand)


def connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints, "
            "such as tcp://head-node:8786."
        ) from error


class DaskPool:
    def __init__(self, cluster: DaskCluster, demand: Demand) -> None:
        self._cluster, self._client, self._demand = cluster, cluster.client, demand
        self._name = f"coverslip-{uuid.uuid4().hex}"
        self._machines: dict[str, list[Place]] = {}
        self._fractions: dict[str, float] = {}
        self._looked = self._reminded = -math.inf
        self._staffed = time.monotonic()
        self._client.subscribe_topic(self._name, lambda event: self._fractions.update([event[1]]))

    def places(self, units: int) -> Sequence[Place]:
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._look(units)
            self._looked = time.monotonic()
            self._mind_the_wait()
        # Every machine gets a unit before any gets two.
        return sorted((place for own in self._machines.values() for place in own), key=lambda place: place.number)

    def _look(self, units: int) -> None:
        if self._cluster.supply:
            self._cluster.supply.want(units)
        try:
            present = self._client.nthreads()
            new = [address for address in present if address not in self._machines]
            offers = self._client.run(remote.offer, self._demand, workers=new, on_error="return") if new else {}
        except Exception as error:  # Dask has many ways of saying so, and some are bare.
            raise RunError(f"The Dask scheduler is lost ({error}). Run again: finished work is kept.") from error
        known = {address: own for address, own in self._machines.items() if address in present}
        reached = {address: offer for address, offer in offers.items() if not isinstance(offer, OSError)}
        self._machines = known | {address: _places(address, offer) for address, offer in reached.items()}

    def _mind_the_wait(self) -> None:
        now = time.monotonic()
        if self._machines:
            self._staffed = now
        elif now - self._staffed > self._cluster.patience:
            raise RunError(
                f"The cluster has had no worker for {duration(now - self._staffed)}. Start some, or raise "
                "`wait_hours` under [cluster], and run again: finished work is kept."
            )
        elif now - self._reminded > _REMIND_SECONDS:
            self._reminded = now
            logger.info("Waiting for the cluster's workers.")

    def call(self, place: Place, call: bytes, silence: float, listen: Listener) -> bytes:
        arguments = self._name, place, str(Path.cwd()), call, silence
        future = self._client.submit(remote.coverslip_unit, *arguments, workers=[place.machine], pure=False)
        try:
            answer, log = self._await(future, place, listen)
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise MachineLost from error
        finally:
            future.release()
        for line in log:
            listen("log", line)
        return answer

    def _await(self, future: distributed.Future, place: Place, listen: Listener) -> tuple[bytes, remote.Log]:
        """Dask would wait for a pinned unit's worker to return, even if it was lost with the result in hand."""
        seconds = _LOOK_SECONDS
        while place.machine in self._machines:
            with contextlib.suppress(TimeoutError):
                future.exception(_LOOK_SECONDS)  # Unlike `result`, this leaves no task behind when it times out.
                return future.result(seconds)
            listen("progress", self._fractions.get(str(future.key), 0.0))
            if future.done():  # A large result takes longer to fetch.
                seconds *= 2
        raise MachineLost

    def clear(self) -> None:
        machines, self._machines = list(self._machines), {}
        self._looked = -math.inf
        if machines and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.run(remote.clear, self._name, workers=machines, on_error="ignore")


def _places(address: str, offer: Any) -> list[Place]:
    remedy = "Start the workers from the same Python environment as this command."
    if isinstance(offer, BaseException):
        raise RunError(f"The Dask worker at {address} cannot run Coverslip ({offer!r}). {remedy}")
    theirs, seats = offer
    if theirs != version("coverslip"):
        raise RunError(f"The Dask worker at {address} has Coverslip {theirs}, not {version('coverslip')}. {remedy}")
    return [Place(address, number, seat) for number, seat in enumerate(seats)]
