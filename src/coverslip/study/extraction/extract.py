"""Per-slide work alone, for people who bring their own modelling."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coverslip.encoders.resolve import fetch_encoder
from coverslip.errors import InputError, RunError
from coverslip.store.atomic import storing
from coverslip.store.folder_record import EXTRACT, FolderRecord, write_record
from coverslip.store.layout import Store
from coverslip.store.ownership import require_available
from coverslip.study.clusters.connection import connected
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.slide_table import add_to_store_table, drop_from_store_table
from coverslip.study.extraction.supervise import assign_jobs, carry_out
from coverslip.study.extraction.survey import OK, SlideFile, survey_slides, whole_slides
from coverslip.study.file.cluster import ClusterSection
from coverslip.study.file.reading import validated
from coverslip.study.file.sections import PathomicsSection, TilesSection

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction:
    out: Path
    slides: list[dict[str, Any]]
    """The rows of `slides.csv` for these inputs."""
    features: dict[str, Path]
    """The folder of each feature set."""

    def __str__(self) -> str:
        done = sum(row["status"] == OK for row in self.slides)
        lines = [f"{done} of {len(self.slides)} files are done. {self.out / 'slides.csv'} lists them all."]
        return "\n".join(lines + [f"{name}: {folder}" for name, folder in self.features.items()])


def extract(
    inputs: Path | str | Iterable[Path | str],
    out: Path | str,
    *,
    encoders: str | Sequence[str] = (),
    nuclei: bool = False,
    pathomics: bool = False,
    slide_mpp: float | None = None,
    overrule_mpp: bool = False,
    weights: Mapping[str, Path | str] | None = None,
    regions: Path | str | None = None,
    region_classes: Sequence[str] | None = None,
    masks: Path | str | None = None,
    overrides: Path | str | None = None,
    tiles: Mapping[str, Any] | None = None,
    cells: Mapping[str, Any] | None = None,
    cluster: str | None = None,
) -> Extraction:
    """Find tissue in slides (files or folders), and store what is asked for. Run again, it does only what is missing.

    `slide_mpp` is the scale of slides that carry none. `regions`, `masks` and `overrides` are as in a study file's
    `[cohort]`, and `tiles` and `cells` take the keys of its `[tiles]` and `[pathomics]`. `cluster` is the address of a
    Dask scheduler. A slide that cannot be used is listed with its reason, and the rest go on.
    """
    paths = whole_slides([Path(own) for own in ([inputs] if isinstance(inputs, Path | str) else inputs)])
    if not paths:
        raise InputError("There are no slides among the inputs.")
    store = Store(Path(out).absolute())
    require_available(store.root, FolderRecord(EXTRACT))
    store.require_usable()
    folders = {name: Path(folder) for name, folder in (weights or {}).items()}
    order = Order(
        store=store,
        tiles=validated(TilesSection, tiles or {}, "tiles"),
        cells=validated(PathomicsSection, cells or {}, "pathomics"),
        encoders=tuple(
            fetch_encoder(name, folders) for name in member_names([encoders] if isinstance(encoders, str) else encoders)
        ),
        nuclei=nuclei,
        pathomics=pathomics,
        regions=Path(regions) if regions else None,
        region_classes=list(region_classes) if region_classes else None,
        masks=Path(masks) if masks else None,
        overrides=Path(overrides) if overrides else None,
    )
    with store.ledger.reporting_moves(), connected(cluster, ClusterSection()):
        surveyed = assign_jobs(order, survey_slides([SlideFile(path, slide_mpp, overrule_mpp) for path in paths]))
        remade = {job.file.name for job in surveyed if job.file.status == OK and job.has_outdated_tissue()}
        jobs = carry_out(order, surveyed)
    refused = [job.file for job in surveyed if job.file.status != OK]
    done = [job for job in jobs if job.file.status == OK]
    if not done:
        error = InputError if len(refused) == len(jobs) else RunError
        raise error(
            f"No slide could be used. {jobs[0].file.name}: {jobs[0].file.reason}\n"
            f"{Path(out) / 'slides.csv'} lists them all."
        )
    for file in refused:
        logger.warning("%s is set aside: %s", file.name, file.reason)
    if store.is_writable:
        with store.ledger.reporting_moves(), storing():
            _add_to_tables(order, jobs, done, remade)
    return Extraction(order.store.root, [job.file.row() for job in jobs], order.feature_folders)


def _add_to_tables(order: Order, jobs: Sequence[Job], done: Sequence[Job], remade: set[str]) -> None:
    """List the slides that are `done`, and forget the earlier results of those that were set aside or `remade`."""
    write_record(order.store.root, FolderRecord(EXTRACT))
    gone = {job.file.name for job in jobs} - {job.file.name for job in done}
    outdated = order.store.add_contents((job.entry(job.file.name) for job in done), gone | remade)
    drop_from_store_table(order.store, outdated)
    if order.pathomics:
        add_to_store_table(order, done)


def member_names(encoders: Iterable[str]) -> list[str]:
    """Each encoder once, whatever ensembles it is in, so that nothing is computed or stored twice."""
    return list(dict.fromkeys(member.strip() for name in encoders for member in name.split("+")))
