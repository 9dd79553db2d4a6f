"""Many small slides: `check`, the rerun of a finished study, and what scheduling costs here and on Dask.

Scheduling is the share of the workers' time, from each one's first slide to its last, that is spent between slides.
"""

import argparse
import contextlib
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
from measuring import COVERSLIP, figure, measure
from sources import write_small_study

# isort: split
from cohorts import write_study, write_table

from coverslip.encoders.resolve import fetch_encoder
from coverslip.runtime.hardware import cores
from coverslip.runtime.workers import Workers, seats
from coverslip.study.clusters.connection import connected
from coverslip.study.extraction.steps import process_slide
from coverslip.study.file.cluster import ClusterSection
from coverslip.study.planning.plan import plan_study
from coverslip.study.preparation import order_for, with_jobs


def check(folder, slides):
    study = write_small_study(folder, slides, 250)
    first, again = (measure(*COVERSLIP, "check", study)[0] for _ in range(2))
    figure(f"`check` on {slides:,} small slides", f"{first:.0f} s, and {again:.0f} s again")


def check_features(folder, slides):
    """The files have TRIDENT's layout, with a chunk for each tile, which is the slowest to look into."""
    rng = np.random.default_rng(0)
    ids = [f"P{index:05}" for index in range(slides)]
    coords = 512 * np.column_stack(np.divmod(np.arange(100), 10))
    (folder / "bags").mkdir()
    for name in ids:
        with h5py.File(folder / "bags" / f"{name}.h5", "w") as file:
            file.create_dataset("features", data=rng.random((100, 256), np.float32), chunks=(1, 256))
            file.create_dataset("coords", data=coords, chunks=(1, 2))
            file["coords"].attrs.update(patch_size=256, patch_size_level0=512, target_magnification=20)
    write_table(folder / "clinical.csv", {"case": ids, "label": rng.choice(["a", "b"], slides)})
    study = write_study(folder, outcome='label = "label"')
    first, again = (measure(*COVERSLIP, "check", study)[0] for _ in range(2))
    figure(f"`check` on {slides:,} feature files", f"{first:.0f} s, and {again:.0f} s again")


def rerun(folder, slides):
    study = write_small_study(folder, slides, 250)
    first, again = (measure(*COVERSLIP, "run", study)[0] for _ in range(2))
    size = (folder / "out" / "report.html").stat().st_size / 1e6
    figure(f"`run` on {slides:,} small slides", f"{first:.0f} s")
    figure(
        "The same again, which writes only the tables and the report", f"{again:.1f} s, and a report of {size:.1f} MB"
    )


def timed(job):
    began = time.time()
    process_slide(job)
    return os.getpid(), began, time.time()


@contextlib.contextmanager
def on_dask():
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=cores(), threads_per_worker=1, **loopback) as cluster,
        connected(cluster.scheduler_address, ClusterSection()),
    ):
        yield


def scheduling(folder, slides):
    import scale  # Workers cannot import `__main__`.

    path = write_small_study(folder, slides, 320)
    text = path.read_text()
    for name, context in {"locally": contextlib.nullcontext, "on Dask": on_dask}.items():
        path.write_text(f'store = "{name}"\n{text}')
        plan = plan_study(path, scan=False)
        _, jobs = with_jobs(plan, order_for(plan.study, [fetch_encoder("resnet50", {})]))
        spans = defaultdict(list)
        with context(), Workers(seats(slides, bytes_each=1 << 30)) as workers:
            for _, (worker, *span) in workers.map(scale.timed, jobs, name):
                spans[worker].append(span)
        spans = [own[1:] for own in spans.values() if len(own) > 1]  # A worker's first slide loads the network.
        busy, whole = sum(end - began for own in spans for began, end in own), sum(o[-1][1] - o[0][0] for o in spans)
        each = 1000 * busy / sum(map(len, spans))
        figure(f"Scheduling {slides:,} slides of {each:.0f} ms each, {name}", f"{1 - busy / whole:.1%} of the time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for part, default in ((check, 10_000), (check_features, 10_000), (rerun, 1000), (scheduling, 1000)):
        parser.add_argument(f"--{part.__name__}", type=int, default=default, metavar="SLIDES", help="0 skips it")
    sizes = vars(parser.parse_args())
    for part in (check, check_features, rerun, scheduling):
        if sizes[part.__name__]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch), sizes[part.__name__])
