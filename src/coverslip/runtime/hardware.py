"""The cores, memory and GPUs that this process may use."""

import contextlib
import ctypes
import functools
import os
import platform
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import platformdirs
import psutil
import threadpoolctl

from coverslip.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _cgroup_limits(controller: str, *names: str) -> list[list[int]]:
    """The numbers in these control files, for each cgroup above this process that sets a limit.

    Slurm sets its limits some levels up. `controller` is the hierarchy's name in version 1, and empty in version 2.
    """
    found = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (_GROUPS / controller / level for level in (own, *own.parents)):
                with contextlib.suppress(OSError, ValueError):
                    found.append([int(word) for name in names for word in (folder / name).read_text().split()])
    return [numbers for numbers in found if numbers and numbers[0] > 0]


def cores() -> int:
    """The cores to use: `COVERSLIP_THREADS`, or all that the job's limits allow."""
    if stated := os.environ.get("COVERSLIP_THREADS"):
        if not stated.isdigit() or not int(stated):
            raise InputError(f"COVERSLIP_THREADS is {stated!r}. Set it to a number of cores, or unset it.")
        return int(stated)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _cgroup_limits("", "cpu.max") + _cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return max(1, min([count, *(round(quota / period) for quota, period in quotas)]))


def memory_bytes() -> int:
    """The memory to use: `COVERSLIP_MEMORY_GB`, or all that the job's limits allow. In a worker, it is its share."""
    if stated := os.environ.get("COVERSLIP_MEMORY_GB"):
        if not re.fullmatch(r"\d+\.?\d*", stated) or not float(stated):
            raise InputError(f"COVERSLIP_MEMORY_GB is {stated!r}. Set it to a number of gigabytes, or unset it.")
        return int(float(stated) * 2**30)
    limits = _cgroup_limits("", "memory.max") + _cgroup_limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def devices() -> list[str]:
    """Where networks run: `COVERSLIP_DEVICE`, or every GPU, or the CPU. Finding out does not import PyTorch."""
    if stated := os.environ.get("COVERSLIP_DEVICE"):
        if not all(re.fullmatch(r"cpu|mps|cuda(:\d+)?", name) for name in stated.split(",")):
            raise InputError(f"COVERSLIP_DEVICE is {stated!r}. Set it to cpu, mps, or GPUs such as cuda:0,cuda:1.")
        return stated.split(",")
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return ["mps"]
    return [f"cuda:{index}" for index in range(_cuda_count())] or ["cpu"]


@functools.cache
def _cuda_count() -> int:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def one_blas_thread() -> threadpoolctl.threadpool_limits:
    """For many small NumPy products. Their threads only wait for each other, a hundredfold so on a busy machine."""
    return threadpoolctl.threadpool_limits(1, "blas")


def cache_folder() -> Path:
    """Where converted networks are kept: `COVERSLIP_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("COVERSLIP_CACHE") or platformdirs.user_cache_dir("coverslip"))


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on all of this process's cores, in order, never more than a few items ahead of the consumer."""
    threads = cores()
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
