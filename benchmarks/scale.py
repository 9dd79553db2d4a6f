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

from small_studies import COVERSLIP, write_small_study
from whole_process import measure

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
    for attempt in ("first", "again"):
        print(f"check on {slides} slides, {attempt}: %.1f s, %.2f GB" % measure(*COVERSLIP, "check", study))


def rerun(folder, slides):
    study = write_small_study(folder, slides, 250)
    for attempt in ("first", "again"):
        print(f"run on {slides} slides, {attempt}: %.1f s, %.2f GB" % measure(*COVERSLIP, "run", study))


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

    path = write_small_study(folder, slides, 640)
    text = path.read_text()
    for name, context in {"here": contextlib.nullcontext, "Dask": on_dask}.items():
        path.write_text(f'store = "{name}"\n{text}')
        plan = plan_study(path, scan=False)
        _, jobs = with_jobs(plan, order_for(plan.study, [fetch_encoder("resnet50", {})]))
        spans = defaultdict(list)
        with context(), Workers(seats(slides, bytes_each=1 << 30)) as workers:
            for _, (worker, *span) in workers.map(scale.timed, jobs, name):
                spans[worker].append(span)
        spans = [own[1:] for own in spans.values() if len(own) > 1]  # A worker's first slide loads the network.
        busy, whole = sum(end - began for own in spans for began, end in own), sum(o[-1][1] - o[0][0] for o in spans)
        count = sum(map(len, spans))
        print(
            f"scheduling {slides} slides, {name}: {1 - busy / whole:.1%}, "
            f"or {1000 * (whole - busy) / count:.1f} ms beside {1000 * busy / count:.0f} ms a slide"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for part, default in ((check, 10_000), (rerun, 1000), (scheduling, 1000)):
        parser.add_argument(f"--{part.__name__}", type=int, default=default, metavar="SLIDES", help="0 skips it")
    sizes = vars(parser.parse_args())
    for part in (check, rerun, scheduling):
        if sizes[part.__name__]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch), sizes[part.__name__])
