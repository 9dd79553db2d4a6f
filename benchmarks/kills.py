"""Kills a run at a random moment, resumes it, and compares every result with an uninterrupted run's.

In turn, the kill takes the command alone, which leaves its workers orphans, or all its processes.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
from measuring import COVERSLIP, figure
from sources import write_small_study

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def results(out):
    found = {path: path.read_bytes() for path in [*out.glob("**/*.csv"), out / "model" / "weights.safetensors"]}
    for path in out.glob("store/features/*/*.h5"):
        with h5py.File(path) as file:
            found[path] = file["features"][:].tobytes(), file["coords"][:].tobytes()
    return found, sorted(out.rglob("*"))


def finished(out):
    paths = [*out.glob("store/features/*/[!.]*"), *out.glob("fits/[!.]*")]
    return {(path, path.stat().st_mtime_ns) for path in paths}


def kill_after(command, seconds, kill):
    """Whether the run was still going."""
    process = subprocess.Popen(command, start_new_session=True, **QUIET)
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        kill(process.pid, signal.SIGKILL)
    return process.wait() == -signal.SIGKILL


def main(folder, kills, seed):
    command, out, rng = [*COVERSLIP, "run", write_small_study(folder, 16, 250)], folder / "out", random.Random(seed)
    for _ in range(2):  # The first run converts the network.
        shutil.rmtree(out, ignore_errors=True)
        began = time.perf_counter()
        subprocess.run(command, check=True, **QUIET)
    seconds, expected, outcomes = time.perf_counter() - began, results(out), []
    while len(outcomes) < kills:
        shutil.rmtree(out)
        moment = rng.uniform(0, seconds)
        if not kill_after(command, moment, os.killpg if len(outcomes) % 2 else os.kill):
            continue
        kept = finished(out)
        resumed = subprocess.run(command, **QUIET).returncode == 0
        outcomes.append(resumed and results(out) == expected and kept <= finished(out))
        print(f"{moment:.1f} s of {seconds:.1f}, {len(kept)} units kept: {'same' if outcomes[-1] else 'DIFFERENT'}")
    figure("Killed runs that resume to the same results, and redo no finished unit", f"{sum(outcomes)} of {kills}")
    raise SystemExit(not all(outcomes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
