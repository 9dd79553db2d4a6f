"""Reading each slide's outlines before any work, so that `check` lists those that extraction would refuse."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from coverslip.runtime.workers import Failure
from coverslip.slides.annotations import REGION_SUFFIXES, Purpose
from coverslip.slides.annotations.review import OutlineReview, review_outlines
from coverslip.store import versions
from coverslip.study.extraction.order import Job, Order, OutlineKeys
from coverslip.study.extraction.remembering import Header, remembered
from coverslip.tissue.find import OVERRIDE_CLASSES


def with_reviewed_outlines(order: Order, jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs with the keys of their outlines. A slide whose outlines cannot be used is set aside."""
    regions = review_files((job.regions for job in jobs), order.region_classes, Purpose.TUMOUR)
    overrides = review_files((job.mask for job in jobs), OVERRIDE_CLASSES, Purpose.TISSUE)
    epithelia = review_files((job.epithelium for job in jobs if order.filters_cells), None, Purpose.EPITHELIUM)
    reviewed_jobs = []
    for job in jobs:
        reviews = regions.get(job.regions), overrides.get(job.mask), epithelia.get(job.epithelium)
        if refusals := [review.refusal for review in reviews if review and review.refusal]:
            reviewed_jobs.append(Job(order, job.file.set_aside(refusals[0])))
        else:
            keys = OutlineKeys(*(review.key if review else None for review in reviews))
            reviewed_jobs.append(dataclasses.replace(job, outline_keys=keys))
    return reviewed_jobs


def review_files(
    paths: Iterable[Path | None], classes: Sequence[str] | None, purpose: Purpose
) -> dict[Path | None, OutlineReview]:
    """Return the review of each of `paths` that is a file of outlines. One is parsed again only if it has changed."""
    files = [path for path in paths if path and path.suffix.lower() in REGION_SUFFIXES]
    requests = [(path.absolute(), classes, purpose) for path in files]
    results = remembered(_review, f"outlines {versions.OUTLINES}", requests, "Reading outlines")
    return {
        path: OutlineReview("", result.reason) if isinstance(result, Failure) else OutlineReview(**result)
        for path, result in zip(files, results, strict=True)
    }


def _review(request: tuple[Path, Sequence[str] | None, Purpose]) -> Header:
    return dataclasses.asdict(review_outlines(*request))
