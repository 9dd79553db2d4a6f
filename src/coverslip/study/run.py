"""A whole study: check, extract, cross-validate, fit the final model, report."""

import logging
from pathlib import Path

from coverslip.errors import RunError
from coverslip.evaluation.cross_validation import FINAL
from coverslip.store.folder_record import RUN
from coverslip.store.ledger import prune
from coverslip.store.results_folder import ResultsFolder
from coverslip.study.clusters.connection import connected
from coverslip.study.extraction.order import Job
from coverslip.study.extraction.slide_table import write_slide_table
from coverslip.study.file.unused_keys import ignored_key_cautions
from coverslip.study.modelling import fit_study, write_results
from coverslip.study.output import as_run_error, claimed_for, publishing_study
from coverslip.study.planning import description
from coverslip.study.planning.plan import Plan, plan_study
from coverslip.study.preparation import prepare
from coverslip.study.record import final_model
from coverslip.study.results import Results
from coverslip.text import some

logger = logging.getLogger(__name__)


def run(study: Path | str, *, cluster: str | None = None) -> Results:
    """Run the study that a study file describes. Run again, it does only what is missing.

    `cluster` is the address of a Dask scheduler. Raises `InputError` if the study is refused before any work, and
    `RunError` if it fails.
    """
    plan = plan_study(study, scan=True)
    for caution in ignored_key_cautions(plan.study):
        logger.warning("%s", caution)
    with claimed_for(plan, RUN) as folder, connected(cluster, plan.study.cluster):
        plan, jobs = prepare(plan)
        for name, fact in description.cohort_facts(plan).items():
            logger.info("%s: %s", name, fact)
        with as_run_error():
            return _train_and_publish(plan, jobs, folder)


def _train_and_publish(plan: Plan, jobs: list[Job], folder: ResultsFolder) -> Results:
    fitted = fit_study(plan)
    _require_unchanged(jobs, folder.root / "fits")
    saved = final_model(plan, fitted[FINAL])
    with publishing_study(folder, plan, saved.weights_sha256):
        saved.save(folder.root / "model")
        write_slide_table(jobs, folder.root)
        return write_results(plan, jobs, fitted, saved)


def _require_unchanged(jobs: list[Job], fits: Path) -> None:
    if changed := [job.file.name for job in jobs if job.missing_features()]:
        prune(fits)
        raise RunError(
            f"While the models trained, the features of {some(changed)} were replaced by those of other slides with "
            "the same names. Give each study a `store` of its own, and run again."
        )
