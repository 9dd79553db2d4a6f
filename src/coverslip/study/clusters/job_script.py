"""What a worker's job asks of Slurm, PBS or LSF, and what it runs."""

import math
import shlex
import sys
from pathlib import Path
from typing import Any

from coverslip.runtime.cluster import nodes
from coverslip.study.file.cluster import ClusterSection


def job_options(section: ClusterSection, folder: Path) -> dict[str, Any]:
    """The arguments of dask-jobqueue that decide a job's script. A job that ends leaves a note in `folder`."""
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
    specific: dict[str, Any] = {"account": section.account, "walltime": f"{clock}:00"}
    directives = []
    if section.scheduler == "slurm":
        if section.gpu:
            directives.append("--gres=gpu:1")
    elif section.scheduler == "pbs":
        specific["resource_spec"] = f"select=1:ncpus={section.cores}:mem={megabytes}MB"
        if section.gpu:
            specific["resource_spec"] += ":ngpus=1"
    else:
        # dask-jobqueue states the memory limit in a unit that it has to guess.
        specific = {"project": section.account, "walltime": clock, "job_directives_skip": ["#BSUB -M "]}
        directives = _lsf_directives(section, megabytes)
    return common | specific | {"job_extra_directives": directives + section.directives}


def _lsf_directives(section: ClusterSection, megabytes: int) -> list[str]:
    """Return LSF's requests for memory and a GPU. The user's own directives for memory take their place."""
    directives = []
    if not any(directive.startswith("-M") for directive in section.directives):
        directives.append(f"-M {megabytes}MB")
    # A limit reserves nothing. Without `/host`, some sites would reserve this much for each core.
    if not any("rusage[" in directive and "mem=" in directive for directive in section.directives):
        directives.append(f'-R "rusage[mem={megabytes}MB/host]"')
    if section.gpu:
        directives.append('-gpu "num=1"')
    return directives
