"""A study's per-slide work."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

from coverslip.cohort.matching import Match
from coverslip.encoders.resolve import ReadyEncoder, fetch_encoder
from coverslip.errors import InputError, RunError
from coverslip.learners.learner import PATCHES
from coverslip.store.contents import SlideEntry
from coverslip.study.extraction.feature_headers import read_stored_features
from coverslip.study.extraction.order import PATHOMICS, Job, Order
from coverslip.study.extraction.supervise import assign_jobs, carry_out
from coverslip.study.extraction.survey import OK
from coverslip.study.file.sections import Study
from coverslip.study.output import store_of
from coverslip.study.planning.inventory import Inventory
from coverslip.study.planning.plan import Plan, to_extract


def encoder_names(study: Study) -> list[str]:
    return [name for name in to_extract(study) if name not in (PATHOMICS, PATCHES)]


def order_for(study: Study, encoders: Sequence[ReadyEncoder]) -> Order:
    return Order(
        store=store_of(study),
        tiles=study.tiles,
        encoders=tuple(encoders),
        cells=study.pathomics,
        pathomics=PATHOMICS in to_extract(study),
        patches=study.densenet if PATCHES in to_extract(study) else None,
        regions=study.cohort.regions,
        region_classes=study.cohort.region_classes,
        masks=study.cohort.masks,
        overrides=study.cohort.overrides,
    )


def jobs_for(order: Order, inventory: Inventory, used: Collection[str]) -> list[Job]:
    return assign_jobs(order, [file for file in inventory.slides if file.key in used])


def with_jobs(plan: Plan, order: Order) -> tuple[Plan, list[Job]]:
    """The jobs for the slides that have an outcome, and the plan without those that can have none."""
    jobs = jobs_for(order, plan.inventory, plan.used_slides)
    return plan.with_inventory(plan.inventory.with_slides([job.file for job in jobs])), jobs


def fetch_order(study: Study) -> Order:
    return order_for(study, [fetch_encoder(name, study.models.weights) for name in encoder_names(study)])


def extract_into(inventory: Inventory, order: Order, jobs: list[Job]) -> tuple[Inventory, list[Job]]:
    """The inventory with the order's features and without the slides that failed, and the jobs that did not."""
    with order.store.ledger.reporting_moves():
        jobs = carry_out(order, jobs, inventory.refused)
    done = [job for job in jobs if job.file.status == OK]
    made = {}
    for name in order.feature_folders:
        files = read_stored_features([job.features_path(name) for job in done])
        made[name] = {job.file.key: file for job, file in zip(done, files, strict=True)}
    inventory = inventory.with_slides([job.file for job in jobs])
    return dataclasses.replace(inventory, features=inventory.features | made), done


def prepare(plan: Plan, order: Order | None = None) -> tuple[Plan, list[Job]]:
    """Extract what the store lacks. Gives the plan without the slides that failed, and the jobs that did not."""
    if not to_extract(plan.study):
        return plan, []
    order = order or fetch_order(plan.study)
    _, jobs = with_jobs(plan, order)
    inventory, done = extract_into(plan.inventory, order, jobs)
    try:
        return plan.with_inventory(inventory), done
    except InputError as error:
        raise RunError(
            f"{error}\n{len(jobs) - len(done)} slides were set aside: see {order.store.root / 'slides.csv'}."
        ) from error


def entries(
    inventory: Inventory, patients: np.ndarray, slides: list[list[Match]], jobs: Sequence[Job]
) -> list[list[SlideEntry]]:
    """Return each sample's slides, as `contents.json` lists them."""
    by_key = {job.file.key: job for job in jobs}
    files = {file.key: file for file in inventory.backdrops}

    def entry(match: Match, patient: str) -> SlideEntry:
        if match.key in by_key:
            return by_key[match.key].entry(patient)
        if match.key in files:
            file = files[match.key]
            return SlideEntry(match.name, patient, file.path, file.mpp, fingerprint=file.fingerprint)
        return SlideEntry(match.name, patient)

    return [[entry(match, patient) for match in own] for patient, own in zip(patients.tolist(), slides, strict=True)]
