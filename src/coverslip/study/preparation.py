"""A study's per-slide work."""

import dataclasses
from collections.abc import Sequence

from coverslip.encoders.resolve import ReadyEncoder, fetch_encoder
from coverslip.errors import InputError, RunError
from coverslip.learners.learner import PATCHES
from coverslip.store.contents import SlideEntry
from coverslip.store.features import describe
from coverslip.store.layout import Store
from coverslip.study.extraction.order import PATHOMICS, Job, Order
from coverslip.study.extraction.slide_table import write_slide_table
from coverslip.study.extraction.supervise import assign_jobs, carry_out
from coverslip.study.extraction.survey import OK
from coverslip.study.file.sections import Study
from coverslip.study.plan import Plan, to_extract


def encoder_names(study: Study) -> list[str]:
    return [name for name in to_extract(study) if name not in (PATHOMICS, PATCHES)]


def order_for(study: Study, encoders: Sequence[ReadyEncoder]) -> Order:
    return Order(
        store=Store(study.store or study.out / "store"),
        tiles=study.tiles,
        encoders=tuple(encoders),
        cells=study.pathomics,
        pathomics=PATHOMICS in to_extract(study),
        patches=study.densenet if study.models.densenet else None,
        regions=study.cohort.regions,
        region_classes=study.cohort.region_classes,
        masks=study.cohort.masks,
    )


def with_jobs(plan: Plan, order: Order) -> tuple[Plan, list[Job]]:
    """The jobs for the slides that have an outcome, and the plan without those that can have none."""
    used = plan.used_slides
    jobs = assign_jobs(order, [file for file in plan.inventory.slides if file.key in used])
    return plan.with_inventory(plan.inventory.with_slides([job.file for job in jobs])), jobs


def prepare(plan: Plan) -> tuple[Plan, list[Job]]:
    """Extract what the store lacks. Gives the plan without the slides that failed, and the jobs that did not."""
    study = plan.study
    if not to_extract(study):
        return plan, []
    order = order_for(study, [fetch_encoder(name, study.models.weights) for name in encoder_names(study)])
    _, jobs = with_jobs(plan, order)
    jobs = carry_out(order, jobs, plan.inventory.refused)
    done = [job for job in jobs if job.file.status == OK]
    if order.pathomics:
        write_slide_table(order, done, study.out)
    made = {name: {job.file.key: describe(job.features_path(name)) for job in done} for name in order.feature_folders}
    inventory = plan.inventory.with_slides([job.file for job in jobs])
    try:
        return plan.with_inventory(dataclasses.replace(inventory, features=inventory.features | made)), done
    except InputError as error:
        raise RunError(
            f"{error}\n{len(jobs) - len(done)} slides were set aside: see {order.store.root / 'slides.csv'}."
        ) from error


def entries(plan: Plan, jobs: Sequence[Job]) -> list[SlideEntry]:
    by_key = {job.file.key: job for job in jobs}
    return [
        by_key[match.key].entry(patient) if match.key in by_key else SlideEntry(match.name, patient)
        for patient, own in zip(plan.cohort.samples.patients.tolist(), plan.cohort.slides, strict=True)
        for match in own
    ]
