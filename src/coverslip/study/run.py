"""A whole study: check, extract, cross-validate, fit the final model, report."""

import contextlib
import dataclasses
import logging
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.folds import Split
from coverslip.errors import InputError, RunError
from coverslip.evaluation import tables
from coverslip.evaluation.cross_validation import FINAL, Fitted, cross_validate, in_workers
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.tables import CV, HOLDOUT
from coverslip.store.contents import write_contents
from coverslip.store.keys import digest
from coverslip.store.table_writer import write_csv
from coverslip.study import description
from coverslip.study.extraction.order import Job
from coverslip.study.plan import Plan, feature_sets, models_of, plan_study
from coverslip.study.preparation import entries, prepare
from coverslip.study.reporting import write_study_report
from coverslip.study.saved_model import SavedModel

logger = logging.getLogger(__name__)

_LIBRARIES = ("coverslip", "numpy", "scipy", "torch", "timm", "transformers", "openvino", "openslide-bin", "numba")


@dataclass(frozen=True, eq=False)
class Results:
    """What `run` wrote to `out`. Each table is also there as CSV."""

    out: Path
    answer: list[str]
    metrics: pd.DataFrame
    folds: pd.DataFrame
    comparisons: pd.DataFrame
    predictions: pd.DataFrame
    excluded: pd.DataFrame

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    def __str__(self) -> str:
        return "\n".join([*self.answer, f"Report: {self.report}"])


def run(study: Path | str) -> Results:
    """Run the study that a study file describes. Run again, it does only what is missing.

    Raises `InputError` if it is refused before any work, and `RunError` if it fails.
    """
    plan = plan_study(study, scan=True)
    out = plan.study.out
    try:
        (out / "fits").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}). Set `out` to another folder.") from error
    plan, jobs = prepare(plan)
    for name, fact in description.cohort_facts(plan).items():
        logger.info("%s: %s", name, fact)
    try:
        return _model(plan, jobs)
    except (InputError, OSError) as error:
        raise RunError(f"{error}\nFinished work is kept, so running again resumes.") from error


def _model(plan: Plan, jobs: list[Job]) -> Results:
    study, cohort, models = plan.study, plan.cohort, models_of(plan.study)
    execute = in_workers(study.out / "fits", study.training.memory_gb)
    fitted = cross_validate(models, cohort.samples, cohort.outcome, plan.splits, seed=study.seed, execute=execute)
    about = _about(plan, fitted)
    arrays = SavedModel.arrays_of(fitted[FINAL])
    SavedModel(cohort.outcome.target, models, cohort.codings, arrays, about | _training_record(plan)).save(
        study.out / "model"
    )

    def scored(splits: list[Split]) -> Scored:
        return Scored.gather(cohort.samples, cohort.outcome, splits, fitted, study.seed)

    *folds, final = plan.splits
    sets = {CV: scored(folds)} | ({HOLDOUT: scored([final])} if len(final.scored) else {})
    found = {
        "metrics": tables.metrics_table(sets | _subgroups(plan, sets[CV])),
        "folds": tables.folds_table(sets[CV]),
        "comparisons": tables.comparisons_table(sets),
        "predictions": tables.predictions_table(sets, per_slide=study.cohort.unit == "slide"),
        "excluded": pd.DataFrame(map(dataclasses.astuple, cohort.excluded), columns=["kind", "id", "reason"]),
    }
    for name, table in found.items():
        write_csv(study.out / f"{name}.csv", list(table.columns), table.to_dict("records"))
    write_contents(study.out, entries(plan, jobs))
    answer = [] if study.outcome.label else write_study_report(plan, jobs, sets[CV], found, about)
    return Results(study.out, answer, **found)


def _subgroups(plan: Plan, scored: Scored) -> dict[str, Scored]:
    rows = np.concatenate([split.scored for split in plan.splits[:-1]])
    masks = [own for name in plan.study.cohort.subgroups for own in tables.subgroups(plan.cohort.columns[name]).items()]
    return {name: scored.take(np.flatnonzero(mask[rows])) for name, mask in masks if mask[rows].any()}


def _about(plan: Plan, fitted: dict[str, dict[str, Fitted]]) -> dict[str, Any]:
    """The effective settings. Paths are left out, since reports and models are passed around."""
    settings = _without_paths(plan.study.model_dump())
    files = {name: next(iter(own.values())) for name, own in plan.inventory.features.items()}
    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return settings | {
        "feature_sets": feature_sets(plan.study),
        "features": {name: {"width": file.width} | file.origin for name, file in files.items()},
        "final_fits": {name: own.fit.notes for name, own in fitted[FINAL].items()},
        "versions": versions,
    }


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(own) for key, own in value.items()}
    if isinstance(value, list):
        return [_without_paths(own) for own in value]
    return Path(value).name if isinstance(value, Path | str) and Path(value).is_absolute() else value


def _training_record(plan: Plan) -> dict[str, Any]:
    """Digests by which a later validation can tell whom the model has seen."""
    matches = [match for row in plan.splits[-1].train for match in plan.cohort.slides[row]]
    return {
        "trained_on": {
            "patients": sorted({digest(m.patient) for m in matches}),
            "slides": sorted(digest(m.key) for m in matches),
        }
    }
