"""External validation: a frozen model on another study's cohort."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.case_mix import Trait
from coverslip.evaluation.chances import calibration_estimates
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.tables import EXTERNAL
from coverslip.report.usefulness import transport_section
from coverslip.store.contents import write_contents
from coverslip.store.folder_record import VALIDATE
from coverslip.study.applying.frozen import frozen_order, with_every_bag, with_other_tilings
from coverslip.study.applying.predict import TrainedModel
from coverslip.study.applying.validation_plan import plan_validation
from coverslip.study.clusters.connection import connected
from coverslip.study.explaining.mapping import Scoring, write_heat_maps
from coverslip.study.extraction.order import Job
from coverslip.study.extraction.slide_table import write_slide_table
from coverslip.study.output import as_run_error, claimed_for, publishing_study
from coverslip.study.planning.plan import Plan
from coverslip.study.preparation import entries, prepare
from coverslip.study.reporting import Findings, write_report
from coverslip.study.results import Results, result_tables, write_tables
from coverslip.study.saved_model import SavedModel

_DESIGN = "The saved model was then applied, unchanged, to this cohort, less any patient that it had been trained on."


def validate(model: Path | str | TrainedModel, study: Path | str, *, cluster: str | None = None) -> Results:
    """Score a saved model on the `[cohort]` and `[outcome]` of a study file, and report to that study's `out`.

    If that folder holds the results of `run`, they are kept, and these go to `validation` within it.
    """
    saved, plan, cautions = plan_validation(model, study)
    order = frozen_order(saved, plan.study)
    with claimed_for(plan, VALIDATE) as folder, connected(cluster, plan.study.cluster):
        plan = plan.with_inventory(with_other_tilings(saved, plan.study, plan.inventory, plan.used_slides))
        plan, jobs = prepare(plan, order)
        plan = with_every_bag(saved, plan)
        with as_run_error(), publishing_study(folder, plan, saved.weights_sha256):
            write_slide_table(jobs, folder.root)
            return _score(saved, plan, jobs, cautions)


def _score(saved: SavedModel, plan: Plan, jobs: list[Job], cautions: list[str]) -> Results:
    study, cohort, rows = plan.study, plan.cohort, np.arange(len(plan.cohort.samples))
    predictor = dataclasses.replace(saved.predictor, target=cohort.outcome.target)
    columns = predictor.predict(cohort.samples)
    scored = Scored(cohort.samples, cohort.outcome, np.full(len(rows), EXTERNAL), columns, study.seed)
    tables = result_tables(plan, {EXTERNAL: scored}, rows)
    estimates = [(EXTERNAL, *key, *own, len(rows)) for key, own in calibration_estimates(scored, predictor).items()]
    calibration = pd.DataFrame(estimates, columns=tables["metrics"].columns)
    tables["metrics"] = pd.concat([tables["metrics"], calibration], ignore_index=True)
    write_tables(study.out, tables)
    slides = entries(plan.inventory, cohort.samples.patients, cohort.slides, jobs)
    write_contents(study.out, (entry for sample in slides for entry in sample))
    write_heat_maps(study.out, [Scoring(predictor, cohort.samples, slides, columns)])
    findings = Findings(study.out, plan, jobs, saved, {EXTERNAL: scored}, slides, tables, cautions)
    mix = {f"Training (n = {saved.training['samples']})": [Trait(**own) for own in saved.training["case_mix"]]}
    mix |= findings.case_mix("This cohort", rows)
    subject = f"An external validation of the model “{saved.about['out']}”"
    answer = write_report(findings, subject, _DESIGN, mix, [transport_section(scored, calibration)])
    return Results(study.out, answer, **tables)
