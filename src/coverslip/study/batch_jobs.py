"""Dask workers as jobs of Slurm, PBS or LSF."""

import contextlib
import logging
import math
import re
import shlex
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import distributed
from dask_jobqueue import JobQueueCluster, LSFCluster, PBSCluster, SLURMCluster

from coverslip.errors import InputError, RunError
from coverslip.runtime.cluster import nodes
from coverslip.runtime.hardware import cache_folder
from coverslip.study.file.cluster import ClusterSection

logger = logging.getLogger(__name__)

CLUSTERS = {"slurm": SLURMCluster, "pbs": PBSCluster, "lsf": LSFCluster}
_PLAIN_PATH = re.compile(r"[\w.,:/@+=-]+")


class BatchJobs:
    def __init__(self, cluster: JobQueueCluster, most: int, folder: Path) -> None:
        self._cluster, self._most, self._folder = cluster, most, folder
        self._wanted, self._joined = 0, False

    def client(self) -> distributed.Client:
        return distributed.Client(self._cluster, set_as_default=False)

    def want(self, units: int) -> None:
        """Submit the jobs that are missing, which include those that have reached their time limit."""
        if not self._wanted:
            logger.info("Submitting up to %d jobs. Their logs are in %s.", self._most, self._folder)
        self._wanted = max(self._wanted, min(units, self._most))
        try:
            self._cluster.sync(self._submit)
        except (RuntimeError, ValueError) as error:
            raise RunError(f"The batch system refuses the job. Correct [cluster].\n{error}".strip()) from error
        self._joined |= bool(self._cluster.scheduler_info["workers"])
        if not self._joined and len(list(self._folder.glob("ended.*"))) >= self._wanted:
            raise RunError(
                f"Every job ended before its worker connected: see the logs in {self._folder}. The nodes must see "
                "that folder and this Python environment, and reach this machine, if need be by `interface`."
            )

    async def _submit(self) -> None:
        self._cluster.scale(self._wanted)
        await self._cluster


@contextlib.contextmanager
def batch_jobs(section: ClusterSection) -> Iterator[BatchJobs]:
    """A scheduler in this process. Whoever can reach one can run code as its user, so it admits only its own keys."""
    assert section.scheduler
    kind = CLUSTERS[section.scheduler]
    if not shutil.which(command := kind.job_cls.submit_command):
        raise InputError(f"`{command}` is not on this machine. Run on one that submits jobs, or remove [cluster].")
    folder = _log_folder(section)
    try:
        network = {"interface": section.interface} if section.interface else {"host": socket.gethostname()}
        cluster = kind(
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
        yield BatchJobs(cluster, section.workers, folder)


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


def job_options(section: ClusterSection, folder: Path) -> dict[str, Any]:
    """The arguments of dask-jobqueue that decide a job's script."""
    megabytes, minutes = math.ceil(1024 * section.memory_gb), math.ceil(60 * section.hours)
    clock = f"{minutes // 60:02}:{minutes % 60:02}"
    common = {
        "job_name": "coverslip",
        "cores": section.cores,
        "processes": 1,
        "nanny": False,
        "memory": f"{megabytes}MiB",
        "queue": section.queue,
        "log_directory": str(folder),
        "python": shlex.quote(sys.executable),
        "worker_extra_args": ["--worker-class", f"{nodes.__name__}.Worker"],
        "job_script_prologue": [f"trap 'touch {folder}/ended.$HOSTNAME.$$' EXIT"]
        + [f"module load {name}" for name in section.modules],
    }
    own: dict[str, Any] = {"account": section.account, "walltime": f"{clock}:00"}
    gpu = []
    if section.scheduler == "slurm":
        gpu = ["--gres=gpu:1"]
    elif section.scheduler == "pbs":
        own["resource_spec"] = f"select=1:ncpus={section.cores}:mem={megabytes}MB" + ":ngpus=1" * section.gpu
    else:
        own, gpu = {"project": section.account, "walltime": clock}, ['-gpu "num=1"']
    return common | own | {"job_extra_directives": gpu * section.gpu + section.directives}
