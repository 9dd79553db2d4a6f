"""Timing a command from start to finish, with the peak memory of all its processes together."""

import contextlib
import subprocess
import time

import psutil


def measure(*command):
    """Seconds and gigabytes."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, peak / 1e9
