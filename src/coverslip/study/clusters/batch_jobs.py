"""Dask workers as jobs of Slurm, PBS or LSF."""

import contextlib
import logging
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import distributed
from dask_jobqueue import JobQueueCluster, LSFCluster, PBSCluster, SLURMCluster
from distributed.core import Status

from coverslip.errors import InputError, RunError
from coverslip.runtime.cluster import nodes
from coverslip.runtime.hardware import cache_folder
from coverslip.study.clusters.job_script import job_options
from coverslip.study.clusters.submission import JobRefusedError, submit
from coverslip.study.file.cluster import ClusterSection

logger = logging.getLogger(__name__)

CLUSTERS: dict[str, Any] = {"slurm": SLURMCluster, "pbs": PBSCluster, "lsf": LSFCluster}
_PLAIN_PATH = re.compile(r"[\w.,:/@+=-]+")


class BatchJobs:
    def __init__(self, cluster: JobQueueCluster, most: int, folder: Path, refusals: list[str]) -> None:
        self._cluster, self._most, self._folder, self._refusals = cluster, most, folder, refusals
        self._wanted, self._joined = 0, False

    def client(self) -> distributed.Client:
        return distributed.Client(self._cluster, set_as_default=False)

    def want(self, units: int) -> None:
        """Submit the jobs that are missing, which include those that have reached their time limit."""
        if not self._wanted:
            logger.info("Submitting up to %d jobs. Their logs are in %s.", self._most, self._folder)
        self._wanted = max(self._wanted, min(units, self._most))
        self._cluster.sync(self._submit)
        self._joined |= bool(self._cluster.scheduler_info["workers"])
        if self._joined:
            return
        if len(self._refusals) >= self._wanted:
            raise RunError(f"The batch system refuses the jobs. Correct [cluster].\n{self._refusals[0]}")
        if len(self._refusals) + len(list(self._folder.glob("ended.*"))) >= self._wanted:
            raise RunError(
                f"Every job ended before its worker connected: see the logs in {self._folder}. The nodes must see "
                "that folder and this Python environment, and reach this machine, if need be by `interface`."
            )

    async def _submit(self) -> None:
        self._cluster.scale(self._wanted)
        await self._cluster


def _noting_refusals(kind: Any, refusals: list[str]) -> type:
    """A job whose refusal, as at a user's limit on jobs, leaves the cluster and its other jobs in working order."""

    class Job(kind):
        async def _submit_job(self, script_filename: str) -> str:
            # dask-jobqueue's own method throws away what LSF says.
            return await submit(self.submit_command, Path(script_filename), by_stdin=getattr(self, "use_stdin", False))

        async def start(self) -> None:
            try:
                await super().start()
            except (JobRefusedError, OSError, ValueError) as error:
                refusals.append(str(error))
                logger.warning("A job was refused: %s", refusals[-1])
                self.status = Status.running

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed

    return Job


@contextlib.contextmanager
def batch_jobs(section: ClusterSection) -> Iterator[BatchJobs]:
    """A scheduler in this process. Whoever can reach one can run code as its user, so it admits only its own keys."""
    assert section.scheduler
    kind = CLUSTERS[section.scheduler]
    if not shutil.which(command := kind.job_cls.submit_command):
        raise InputError(f"`{command}` is not on this machine. Run on one that submits jobs, or remove [cluster].")
    folder, refusals = _log_folder(section), list[str]()
    try:
        network = {"interface": section.interface} if section.interface else {"host": socket.gethostname()}
        cluster = kind(
            job_cls=_noting_refusals(kind.job_cls, refusals),
            scheduler_cls=nodes.Scheduler,
            scheduler_options=network | {"dashboard": False},
            security=True,
            shared_temp_directory=str(folder),
            interface=section.interface,
            **job_options(section, folder),
        )
    except (ValueError, RuntimeError, OSError) as error:
        raise InputError(f"The scheduler cannot start ({error}). Set `interface` under [cluster].") from error
    with cluster:
        yield BatchJobs(cluster, section.workers, folder, refusals)


def _log_folder(section: ClusterSection) -> Path:
    parent = (section.logs or cache_folder() / "cluster").absolute()
    remedy = "Set `logs` under [cluster] to another folder."
    if not _PLAIN_PATH.fullmatch(str(parent)):
        raise InputError(f"A job script cannot name {parent}, for its spaces or symbols. {remedy}")
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
    except OSError as error:
        raise InputError(f"{parent} cannot be written ({error.strerror}). {remedy}") from error
