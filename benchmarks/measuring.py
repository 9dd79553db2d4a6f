"""Timing work, and printing a row of the table of figures."""

import contextlib
import functools
import subprocess
import sys
import time
from pathlib import Path

import psutil

COVERSLIP = [sys.executable, "-m", "coverslip"]
sys.path.append(str(Path(__file__).parents[1] / "tests"))  # Its plain versions and cohorts serve here too.


def figure(what, ours, beside="", *, faster=None, over_floor=None):
    ratio = f"{faster:.1f}× faster" if faster else f"{over_floor:.1f}× the floor" if over_floor else ""
    print(f"| {what} | {ours} | {beside} | {ratio} |", flush=True)


def seconds(work, repeats=1, clock=time.perf_counter):
    """The best of `repeats`."""
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(clock() - began)
    return min(times)


cpu_seconds = functools.partial(seconds, clock=time.process_time)


def measure(*command):
    """Seconds from start to finish, and the peak gigabytes of all its processes together."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)]))
            process.wait(0.2)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, peak / 1e9


@functools.cache
def ceiling():
    """GFLOP/s of a large matrix product, on the device and in the precision that Coverslip would use."""
    import torch

    from coverslip.runtime.torch_device import torch_device, training_dtype

    matrix = torch.randn(2048, 2048).to(torch_device(), training_dtype(torch_device()))
    return 2 * 2048**3 / 1e9 / seconds(lambda: matrix @ matrix, 12)
