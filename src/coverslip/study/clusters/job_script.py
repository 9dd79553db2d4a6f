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
    own: dict[str, Any] = {"account": section.account, "walltime": f"{clock}:00"}
    gpu = []
    if section.scheduler == "slurm":
        gpu = ["--gres=gpu:1"]
    elif section.scheduler == "pbs":
        own["resource_spec"] = f"select=1:ncpus={section.cores}:mem={megabytes}MB" + ":ngpus=1" * section.gpu
    else:
        own, gpu = {"project": section.account, "walltime": clock}, ['-gpu "num=1"']
    return common | own | {"job_extra_directives": gpu * section.gpu + section.directives}
