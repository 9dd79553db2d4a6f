"""A whole study: check, extract, cross-validate, fit the final model, report."""

import contextlib
import dataclasses
import logging
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from coverslip.errors import InputError, RunError
from coverslip.evaluation.cross_validation import FINAL, cross_validate, in_workers
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.tables import CV, HOLDOUT
from coverslip.store.atomic import sweep
from coverslip.store.contents import write_contents
from coverslip.study.clusters.connection import connected
from coverslip.study.explaining.mapping import Scoring, write_heat_maps
from coverslip.study.extraction.order import Job
from coverslip.study.planning import description
from coverslip.study.planning.plan import Plan, models_of, plan_study
from coverslip.study.preparation import entries, prepare
from coverslip.study.record import final_model
from coverslip.study.results import Results, make_way, result_tables, write_tables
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
    from coverslip.study.reporting import Findings, write_study_report

    study, cohort, (*folds, final) = plan.study, plan.cohort, plan.splits
    execute = in_workers(study.out / "fits", study.training.memory_gb)
    fitted = cross_validate(
        models_of(study), cohort.samples, cohort.outcome, plan.splits, seed=study.seed, execute=execute
    )
    _require_unchanged(jobs, study.out / "fits")
    saved = final_model(plan, fitted[FINAL])
    saved.save(study.out / "model")
    splits = {CV: folds} | ({HOLDOUT: [dataclasses.replace(final, name=HOLDOUT)]} if len(final.scored) else {})
    fitted[HOLDOUT] = fitted[FINAL]
    sets = {
        name: Scored.gather(cohort.samples, cohort.outcome, own, fitted, study.seed) for name, own in splits.items()
    }
    rows = np.concatenate([fold.scored for fold in folds])
    tables = result_tables(plan, sets, rows)
    write_tables(study.out, tables)
    slides = entries(study, cohort.samples.patients, cohort.slides, jobs)
    write_contents(study.out, (entry for own in slides for entry in own))
    scorings = [
        Scoring(own.predictor, cohort.samples.take(split.scored), [slides[row] for row in split.scored], own.columns)
        for split in plan.splits
        for own in [fitted[split.name]]
    ]
    write_heat_maps(study.out, scorings)
    findings = Findings(study.out, plan, jobs, saved, sets, [slides[row] for row in rows], tables)
    return Results(study.out, write_study_report(findings, fitted), **tables)
