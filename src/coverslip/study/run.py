"""A whole study: check, extract, cross-validate, fit the final model, report."""

import contextlib
import logging
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from coverslip.errors import InputError, RunError
from coverslip.evaluation.cross_validation import FINAL
from coverslip.store.atomic import sweep
from coverslip.study.clusters.connection import connected
from coverslip.study.extraction.order import Job
from coverslip.study.modelling import fit_study, write_results
from coverslip.study.output import make_way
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
    make_out(plan.study.out)
    make_way(plan.study.out)
    with connected(cluster, plan.study.cluster):
        plan, jobs = prepare(plan)
        for name, fact in description.cohort_facts(plan).items():
            logger.info("%s: %s", name, fact)
        with under_way():
            return _model(plan, jobs)


def make_out(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}). Choose another folder for `out`.") from error
    sweep(out)


@contextlib.contextmanager
def under_way() -> Iterator[None]:
    """Once work has begun, no fault is a refusal."""
    try:
        yield
    except (InputError, OSError) as error:
        raise RunError(f"{error}\nFinished work is kept, so running again resumes.") from error


def _require_unchanged(jobs: list[Job], fits: Path) -> None:
    if changed := [job.file.name for job in jobs if job.missing_features()]:
        shutil.rmtree(fits)
        raise RunError(
            f"While the models trained, the features of {some(changed)} were replaced by those of other slides with "
            "the same names. Give each study a `store` of its own, and run again."
        )


def _model(plan: Plan, jobs: list[Job]) -> Results:
    fitted = fit_study(plan)
    _require_unchanged(jobs, plan.study.out / "fits")
    saved = final_model(plan, fitted[FINAL])
    saved.save(plan.study.out / "model")
    return write_results(plan, jobs, fitted, saved)
