"""Cross-validating a prepared study, and writing what was found."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from coverslip.evaluation.cross_validation import FINAL, Fitted, cross_validate, in_workers
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.tables import CV, HOLDOUT
from coverslip.store.contents import SlideEntry, write_contents
from coverslip.study.explaining.mapping import Scoring, write_heat_maps
from coverslip.study.extraction.order import Job
from coverslip.study.planning.plan import Plan, models_of
from coverslip.study.preparation import entries
from coverslip.study.results import Results, result_tables, write_tables
from coverslip.study.saved_model import SavedModel


def fit_study(plan: Plan) -> dict[str, Fitted]:
    """Return every model on every split. Only the fits that `out` lacks are trained."""
    study, cohort = plan.study, plan.cohort
    execute = in_workers(study.out / "fits", study.training.memory_gb)
    return cross_validate(
        models_of(study), cohort.samples, cohort.outcome, plan.splits, seed=study.seed, execute=execute
    )


def write_results(plan: Plan, jobs: list[Job], fitted: dict[str, Fitted], saved: SavedModel) -> Results:
    """Write the tables, the list of slides, the heat maps and the report."""
    from coverslip.study.reporting import Findings, write_study_report

    study, cohort, (*folds, final) = plan.study, plan.cohort, plan.splits
    splits = {CV: folds} | ({HOLDOUT: [dataclasses.replace(final, name=HOLDOUT)]} if len(final.scored) else {})
    fitted[HOLDOUT] = fitted[FINAL]
    sets = {
        name: Scored.gather(cohort.samples, cohort.outcome, own, fitted, study.seed) for name, own in splits.items()
    }
    rows = np.concatenate([fold.scored for fold in folds])
    tables = result_tables(plan, sets, rows)
    write_tables(study.out, tables)
    slides = entries(plan.inventory, cohort.samples.patients, cohort.slides, jobs)
    write_contents(study.out, (entry for sample in slides for entry in sample))
    slides_by_id = dict(zip(cohort.samples.ids, slides, strict=True))
    write_heat_maps(study.out, _scorings(sets.values(), fitted, slides_by_id))
    scored_slides = [slides[row] for row in rows[sets[CV].is_first]]
    findings = Findings(study.out, plan, jobs, saved, sets, scored_slides, tables)
    return Results(study.out, write_study_report(findings, fitted), **tables)


def _scorings(
    sets: Iterable[Scored], fitted: Mapping[str, Fitted], slides_by_id: Mapping[str, Sequence[SlideEntry]]
) -> list[Scoring]:
    """Return each scored sample once, with the predictor that made its rows of `predictions.csv`."""
    scorings = []
    for scored in sets:
        for fold, rows in scored.distinct.fold_rows.items():
            part = scored.distinct.take(rows)
            slides = [slides_by_id[sample] for sample in part.samples.ids]
            scorings.append(Scoring(fitted[fold].predictor, part.samples, slides, part.columns))
    return scorings
