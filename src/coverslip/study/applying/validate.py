"""External validation: a frozen model on another study's cohort."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.case_mix import Trait
from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import Coding
from coverslip.encoders.catalogue import catalogued
from coverslip.errors import InputError
from coverslip.evaluation.chances import calibration_estimates
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.tables import EXTERNAL
from coverslip.outcomes.classes import ClassTarget
from coverslip.report.usefulness import transport_section
from coverslip.store.contents import write_contents
from coverslip.study.applying.covariates import with_covariates_of
from coverslip.study.applying.frozen import adapted, difference, frozen_order
from coverslip.study.applying.predict import TrainedModel, load_model
from coverslip.study.clusters.connection import connected
from coverslip.study.explaining.mapping import Scoring, write_heat_maps
from coverslip.study.extraction.order import Job
from coverslip.study.file.reading import read_study
from coverslip.study.file.sections import Study
from coverslip.study.planning.assembly import Terms
from coverslip.study.planning.inventory import Inventory
from coverslip.study.planning.plan import Plan, inventory_of
from coverslip.study.preparation import entries, prepare
from coverslip.study.record import marks_of
from coverslip.study.reporting import Findings, write_report
from coverslip.study.results import VALIDATION, Results, holds_a_study, result_tables, write_tables
from coverslip.study.run import make_out, under_way
from coverslip.study.saved_model import SavedModel
from coverslip.text import some

_DESIGN = "The saved model was then applied, unchanged, to this cohort, less any patient that it had been trained on."


def validate(model: Path | str | TrainedModel, study: Path | str, *, cluster: str | None = None) -> Results:
    """Score a saved model on the `[cohort]` and `[outcome]` of a study file, and report to that study's `out`.

    If that folder holds the results of `run`, they are kept, and these go to `validation` within it.
    """
    saved, plan, cautions = plan_validation(model, study)
    order = frozen_order(saved, plan.study)
    make_out(plan.study.out)
    with connected(cluster, plan.study.cluster):
        plan, jobs = prepare(plan, order)
        with under_way():
            return _score(saved, plan, jobs, cautions)


def plan_validation(model: Path | str | TrainedModel, path: Path | str) -> tuple[SavedModel, Plan, list[str]]:
    """The model as it can be applied there, the plan, and cautions."""
    saved, study = load_model(model).saved, read_study(path)
    target, cohort = saved.predictor.target, study.cohort
    if isinstance(target, ClassTarget) != bool(study.outcome.label):
        raise InputError(f"The model predicts {target.kind}, and [outcome] does not. Name a study with that outcome.")
    if holds_a_study(study.out):
        study = study.model_copy(update={"out": study.out / VALIDATION, "store": study.store or study.out / "store"})
    clinical = Clinical(cohort.table, cohort.patient, cohort.where)
    saved, study = adapted(saved, study, _ready_made(saved, study))
    inventory = inventory_of(study, clinical, scan=True)
    for name, files in inventory.features.items():
        for file in files.values():
            if fault := difference(saved, name, file):
                raise InputError(
                    f"{file.path} does not hold the features of {name}: {fault}. Extract them as in training."
                )

    def planned(codings: list[Coding]) -> Plan:
        own = study.cohort.model_copy(update={"covariates": [coding.name for coding in codings]})
        terms = Terms(_seen(saved, inventory), target, codings)
        return Plan.of(study.model_copy(update={"cohort": own}), clinical, inventory, terms, None)

    scored = [own[0] for own in planned([]).cohort.slides]
    saved, cautions = with_covariates_of(saved, clinical, scored, cohort.slide, cohort.covariate_columns)
    return saved, planned(saved.codings), cautions


def _ready_made(saved: SavedModel, study: Study) -> dict[str, Path]:
    """The study's feature folders under the model's names. Where each has one, only two encoders' names disagree."""
    offered, wanted = study.cohort.features, list(saved.about["features"])
    named = {entry.name for name in (*offered, *wanted) if (entry := catalogued(name))}
    if len(offered) == len(wanted) == 1 and len(named) < 2:
        return dict(zip(wanted, offered.values(), strict=True))
    if offered and not study.cohort.slides and not set(wanted) <= set(offered):
        raise InputError(
            f"The model needs features named {some(wanted)}, and [cohort] has {some(offered)}. Name them so."
        )
    return {name: folder for name, folder in offered.items() if name in wanted}


def _seen(saved: SavedModel, inventory: Inventory) -> dict[str, str]:
    seen = set(saved.training["seen"])
    return {
        match.patient: f"the model was trained on {what}"
        for match, marks in zip(inventory.matches, marks_of(inventory, inventory.matches), strict=True)
        for what, mark in reversed(marks.items())
        if mark in seen
    }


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
    slides = entries(study, cohort.samples.patients, cohort.slides, jobs)
    write_contents(study.out, (entry for own in slides for entry in own))
    write_heat_maps(study.out, [Scoring(predictor, cohort.samples, slides, columns)])
    findings = Findings(study.out, plan, jobs, saved, {EXTERNAL: scored}, slides, tables, cautions)
    mix = {f"Training (n = {saved.training['samples']})": [Trait(**own) for own in saved.training["case_mix"]]}
    mix |= findings.case_mix("This cohort", rows)
    subject = f"An external validation of the model “{saved.about['out']}”"
    answer = write_report(findings, subject, _DESIGN, mix, [transport_section(scored, calibration)])
    return Results(study.out, answer, **tables)
