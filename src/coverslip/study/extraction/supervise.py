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
from coverslip.runtime.pool import current_cluster
from coverslip.runtime.shared import require_visible
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import storing, sweep
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.outline_reviews import with_reviewed_outlines
from coverslip.study.extraction.screening import pixel_faults
from coverslip.study.extraction.steps import process_slide
from coverslip.study.extraction.survey import FAILED, OK, SlideFile
from coverslip.text import some
from coverslip.tissue import histoqc_mask

logger = logging.getLogger(__name__)

_OVERRIDE_SUFFIXES = (*ANNOTATION_SUFFIXES, ".png", ".tif", ".tiff")
_MAX_ENLARGEMENT = 2.1
_COARSEST_FOR_NUCLEI = 1.05
_WORKER_BYTES = 1500 << 20
_THREADS_EACH = 4


def assign_jobs(order: Order, files: Sequence[SlideFile]) -> list[Job]:
    """A job for each file. One that lacks a companion file, or is too coarse for the order, is set aside."""
    folders: dict[str, tuple[Path | None, Sequence[str]]] = {"regions": (order.regions, ANNOTATION_SUFFIXES)}
    if order.needs_nuclei:
        from coverslip.nuclei import NUCLEI_SUFFIXES

        folders |= {
            "nuclei": (order.cells.nuclei, NUCLEI_SUFFIXES),
            "epithelium": (order.cells.epithelium, ANNOTATION_SUFFIXES),
        }
    found = {kind: (folder, find_named(folder, suffixes)) for kind, (folder, suffixes) in folders.items() if folder}
    overrides = _overrides(order.overrides, files) if order.overrides else {}
    jobs = []
    for file in files:
        try:
            jobs.append(_job(order, file, found, overrides.get(file.key)) if file.status == OK else Job(order, file))
        except InputError as error:
            jobs.append(Job(order, file.set_aside(str(error))))
    return with_reviewed_outlines(order, jobs)


def _overrides(folder: Path, files: Sequence[SlideFile]) -> dict[str, Path]:
    """By the slide's key. No slide needs one, so only a warning can show that a file is misnamed."""
    paths = find_named(folder, _OVERRIDE_SUFFIXES)
    if stray := sorted(paths[key].name for key in paths.keys() - {file.key for file in files}):
        logger.warning("These overrides in %s have the name of no slide in use: %s.", folder, some(stray))
    return paths


def _job(order: Order, file: SlideFile, found: dict[str, tuple[Path, dict[str, Path]]], override: Path | None) -> Job:
    assert file.mpp
    if order.encoders and file.mpp > _MAX_ENLARGEMENT * order.tiles.mpp:
        raise InputError(
            f"at {file.mpp:.3g} µm/px it is too coarse for tiles at {order.tiles.mpp:g}. Raise the tiles' `mpp`."
        )
    if order.patches and file.mpp > _MAX_ENLARGEMENT * order.patches.mpp:
        raise InputError(
            f"at {file.mpp:.3g} µm/px it is too coarse for patches at {order.patches.mpp:g}. "
            "Raise `mpp` under [densenet]."
        )
    if order.needs_nuclei and file.mpp > _COARSEST_FOR_NUCLEI:
        raise InputError(
            f"at {file.mpp:.3g} µm/px it is too coarse to show nuclei. Set `pathomics = false` under [models]."
        )
    for kind, (folder, paths) in found.items():
        if file.key not in paths:
            raise InputError(f"the folder {folder.name} has no file of its {kind}. Add one named after the slide.")
    mask = override or (order.masks and histoqc_mask(order.masks, file.path))
    companions = {kind: paths[file.key] for kind, (_, paths) in found.items()}
    return Job(
        order,
        file,
        mask=mask,
        regions=companions.get("regions"),
        nuclei=companions.get("nuclei"),
        epithelium=companions.get("epithelium"),
    )


def carry_out(order: Order, jobs: Sequence[Job], refused: Sequence[SlideFile] = ()) -> list[Job]:
    """The jobs with their final status. The store records them, and the files that were `refused` earlier."""
    store = order.store
    store.prepare()
    jobs = _screened(jobs)
    waiting = [job for job in jobs if job.file.status == OK and not job.is_done() and not _is_blank(job)]
    if waiting and not store.is_writable:
        raise InputError(f"{store.root} is read-only, and lacks {len(waiting)} of the slides. Choose another store.")
    # The largest go first, so that no worker ends long after the rest.
    failures = _work(order, sorted(waiting, key=lambda job: -job.file.area_mm2)) if waiting else {}
    finished = [_concluded(job, failures.get(job.file.path)) if job.file.status == OK else job for job in jobs]
    files = [*refused, *(job.file for job in finished)]
    if failed := [file.name for file in files if file.status == FAILED]:
        logger.warning("Left out, since the work failed: %s. Running again tries them again.", some(failed))
    if store.is_writable:
        with storing():
            store.record(file.row() for file in files)
            store.write_index()
    return finished


def _screened(jobs: Sequence[Job]) -> list[Job]:
    """Set aside labels and slides in false colours whose results are in the store, which would let them pass."""
    stored = [job.file for job in jobs if job.file.status == OK and job.has_unscreened_tissue()]
    faults = pixel_faults([(file.path, file.mpp) for file in stored])
    refused = {file.path: file.set_aside(fault) for file, fault in zip(stored, faults, strict=True) if fault}
    for file in refused.values():
        logger.warning("%s is set aside: %s", file.name, file.reason)
    return [dataclasses.replace(job, file=refused[job.file.path]) if job.file.path in refused else job for job in jobs]


def _is_blank(job: Job) -> bool:
    return (job.tissue_measures() or {}).get("tissue_mm2") == 0


def _concluded(job: Job, failure: Failure | None) -> Job:
    file = dataclasses.replace(job.file, measures=job.tissue_measures() or {}, tissue_file=job.mask)
    if file.measures.get("tissue_mm2") == 0:
        picture = job.tissue_path(".jpg").relative_to(job.order.store.root).as_posix()
        file = file.set_aside(
            f"no usable tissue was found. In the store, {picture} shows the decision. "
            "If it is wrong, outline the tissue in a file among `overrides`."
        )
        logger.warning("%s is set aside: %s", file.name, file.reason)
    elif failure:
        file = file.set_aside(failure)
    return dataclasses.replace(job, file=file)


def _process(job: Job) -> None:
    companions = job.regions, job.mask, job.nuclei, job.epithelium
    require_visible(job.order.store.about, job.file.path, *filter(None, companions))
    process_slide(job)


def _work(order: Order, jobs: list[Job]) -> dict[Path, Failure]:
    if current_cluster.get() or devices() == ["cpu"]:
        _convert(order)
    weights = sum(file.stat().st_size for encoder in order.encoders for file in checkpoint_files(encoder.folder))
    threads = _THREADS_EACH if order.networks else 1
    places = seats(
        len(jobs), bytes_each=_WORKER_BYTES + 2 * weights, threads_each=threads, gpu=bool(order.networks), overlap=2
    )
    failures = {}
    with Workers(places) as workers:
        for job, result in workers.map(_process, jobs, "Processing slides"):
            if isinstance(result, Failure):
                logger.warning("%s is set aside: %s", job.file.name, result.reason)
                logger.debug("%s", result.details)
                failures[job.file.path] = result
    sweep(order.store.root)
    return failures


def _convert(order: Order) -> None:
    new = [network for network in order.networks if not network.converted_path.exists()]
    with Workers(seats(1, bytes_each=_WORKER_BYTES)) as workers:
        for _, result in workers.map(convert_network, new, "Preparing networks"):
            if isinstance(result, Failure):
                raise InputError(result.reason) if result.bad_input else RunError(f"{result.reason}\n{result.details}")
