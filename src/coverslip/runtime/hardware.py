"""The cores, memory and GPUs that this process may use."""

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


def _cgroup_limit(name: str) -> list[int]:
    """The numbers in a control file of this process's cgroup, or none where it sets no limit."""
    try:
        group = Path("/proc/self/cgroup").read_text().splitlines()[-1].partition("::/")[2]
        return [int(word) for word in Path("/sys/fs/cgroup", group, name).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    """The cores to use: `COVERSLIP_THREADS`, or all that the job's limits allow."""
    if stated := os.environ.get("COVERSLIP_THREADS"):
        if not stated.isdigit() or not int(stated):
            raise InputError(f"COVERSLIP_THREADS is {stated!r}. Set it to a number of cores, or unset it.")
        return int(stated)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_limit("cpu.max")
    return max(1, min(count, round(quota[0] / quota[1]))) if quota else count


def memory_bytes() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limit("memory.max")])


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
