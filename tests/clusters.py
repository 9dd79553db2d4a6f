"""A real Dask cluster on loopback, and a study small enough to run many times."""

import contextlib
import json
import subprocess
import sys
import time

import h5py
import psutil
from cohorts import write_study, write_table
from images import tissue, write_aperio

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@contextlib.contextmanager
def dask_cluster(folder, workers):
    """The scheduler's address, and the workers' processes."""
    processes, about = [], folder / "scheduler.json"

    def start(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *_LOOPBACK, *arguments]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", about)
        wait_for(lambda: about.exists() and about.read_text().endswith("}"))
        address = json.loads(about.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def write_small_study(folder, encoder, slides):
    for index in range(slides):
        write_aperio(folder / "slides" / f"P{index}.svs", tissue(index % 8 / 8, 250, index))
    cases = [f"P{index}" for index in range(slides)]
    status = ["Alive"] + ["Dead"] * (slides - 1)
    write_table(folder / "clinical.csv", {"case": cases, "days": range(slides, 0, -1), "status": status})
    rest = f"[models]\npathomics = false\nencoders = ['tiny']\nweights = {{ tiny = '{encoder}' }}\n"
    return write_study(folder, cohort='slides = "slides"', rest=rest + "[validation]\nfolds = 2")


def results_in(out):
    """All that two runs of one study must share, to the bit."""
    found = {name: (out / name).read_bytes() for name in ("predictions.csv", "metrics.csv", "excluded.csv")}
    for path in out.glob("store/features/*/*.h5"):
        with h5py.File(path) as file:
            found[path.name] = file["features"][:].tobytes(), file["coords"][:].tobytes()
    return found


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
