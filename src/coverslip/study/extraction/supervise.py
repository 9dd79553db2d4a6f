"""Carrying out an order on many slides."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from coverslip.cohort.files import ANNOTATION_SUFFIXES, find_named
from coverslip.encoders.weights import checkpoint_files
from coverslip.errors import InputError, RunError
from coverslip.runtime.hardware import devices
from coverslip.runtime.network import convert_network
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.steps import process_slide
from coverslip.study.extraction.survey import OK, SlideFile
from coverslip.tissue import histoqc_mask

logger = logging.getLogger(__name__)

_MAX_ENLARGEMENT = 2.1
_COARSEST_FOR_NUCLEI = 1.05
_WORKER_BYTES = 1500 << 20
_THREADS_EACH = 4


def assign_jobs(order: Order, files: Sequence[SlideFile]) -> list[Job]:
    """A job for each file. One that lacks a companion file, or is too coarse for the order, is set aside."""
    wants_cells = order.nuclei or order.pathomics
    folders: dict[str, tuple[Path | None, Sequence[str]]] = {"regions": (order.regions, ANNOTATION_SUFFIXES)}
    if wants_cells:
        from coverslip.nuclei import NUCLEI_SUFFIXES

        folders |= {
            "nuclei": (order.cells.nuclei, NUCLEI_SUFFIXES),
            "epithelium": (order.cells.epithelium, ANNOTATION_SUFFIXES),
        }
    found = {kind: (folder, find_named(folder, suffixes)) for kind, (folder, suffixes) in folders.items() if folder}
    jobs = []
    for file in files:
        try:
            jobs.append(_job(order, file, found) if file.status == OK else Job(order, file))
        except InputError as error:
            jobs.append(Job(order, file.set_aside(str(error))))
    return jobs


def _job(order: Order, file: SlideFile, found: dict[str, tuple[Path, dict[str, Path]]]) -> Job:
    assert file.mpp
    if order.encoders and file.mpp > _MAX_ENLARGEMENT * order.tiles.mpp:
        raise InputError(
            f"at {file.mpp:.3g} µm/px it is too coarse for tiles at {order.tiles.mpp:g}. Raise the tiles' `mpp`."
        )
    if (order.nuclei or order.pathomics) and file.mpp > _COARSEST_FOR_NUCLEI:
        raise InputError(
            f"at {file.mpp:.3g} µm/px it is too coarse to show nuclei. Set `pathomics = false` under [models]."
        )
    for kind, (folder, paths) in found.items():
        if file.key not in paths:
            raise InputError(f"{folder} has no file of its {kind}.")
    mask = order.masks and histoqc_mask(order.masks, file.path)
    return Job(order, file, mask=mask, **{kind: paths[file.key] for kind, (_, paths) in found.items()})


def carry_out(order: Order, jobs: Sequence[Job], refused: Sequence[SlideFile] = ()) -> list[Job]:
    """The jobs with their final status. The store records them, and the files that were `refused` earlier."""
    order.store.prepare()
    waiting = [job for job in jobs if job.file.status == OK and not job.is_done()]
    waiting.sort(
        key=lambda job: -job.file.area_mm2
    )  # The largest go first, so that no worker ends long after the rest.
    failures = _work(order, waiting) if waiting else {}
    finished = []
    for job in jobs:
        file = job.file
        if file.status == OK:
            file = dataclasses.replace(file, measures=job.tissue_measures() or {})
            file = file.set_aside(failures[file.path]) if file.path in failures else file
        finished.append(dataclasses.replace(job, file=file))
    order.store.record(file.row() for file in (*refused, *(job.file for job in finished)))
    order.store.write_index()
    return finished


def _work(order: Order, jobs: list[Job]) -> dict[Path, Failure]:
    if devices() == ["cpu"]:
        _convert(order)
    weights = sum(file.stat().st_size for encoder in order.encoders for file in checkpoint_files(encoder.folder))
    threads = _THREADS_EACH if order.networks else 1
    places = seats(
        len(jobs), bytes_each=_WORKER_BYTES + 2 * weights, threads_each=threads, gpu=bool(order.networks), overlap=2
    )
    failures = {}
    with Workers(places) as workers:
        for job, result in workers.map(process_slide, jobs, "Processing slides"):
            if isinstance(result, Failure):
                logger.warning("%s is set aside: %s", job.file.name, result.reason)
                logger.debug("%s", result.details)
                failures[job.file.path] = result
    return failures


def _convert(order: Order) -> None:
    new = [network for network in order.networks if not network.converted_path.exists()]
    with Workers(seats(1, bytes_each=_WORKER_BYTES)) as workers:
        for _, result in workers.map(convert_network, new, "Preparing networks for this processor (once)"):
            if isinstance(result, Failure):
                raise InputError(result.reason) if result.bad_input else RunError(f"{result.reason}\n{result.details}")
