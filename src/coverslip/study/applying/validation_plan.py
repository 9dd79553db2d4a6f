"""Checking that a saved model can be scored on another study's cohort, and choosing the patients."""

from pathlib import Path

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import Coding
from coverslip.encoders.foreign_names import encoder_behind
from coverslip.errors import InputError
from coverslip.study.applying.covariates import with_covariates_of
from coverslip.study.applying.frozen import adapted, difference
from coverslip.study.applying.outcome import require_same_outcome, with_true_time_unit
from coverslip.study.applying.predict import TrainedModel, load_model
from coverslip.study.file.reading import read_study
from coverslip.study.file.sections import Study
from coverslip.study.output import placed_for_validation
from coverslip.study.planning.assembly import Terms
from coverslip.study.planning.inventory import Inventory
from coverslip.study.planning.plan import Plan, inventory_of
from coverslip.study.record import marks_of
from coverslip.study.saved_model import SavedModel
from coverslip.text import some


def plan_validation(model: Path | str | TrainedModel, path: Path | str) -> tuple[SavedModel, Plan, list[str]]:
    """The model as it can be applied there, the plan, and cautions."""
    saved, study = load_model(model).saved, read_study(path)
    saved = with_true_time_unit(saved)
    target, cohort = saved.predictor.target, study.cohort
    study = placed_for_validation(study)
    clinical = Clinical(cohort.table, cohort.patient, cohort.where)
    outcome_cautions = require_same_outcome(saved, study.outcome, clinical)
    saved, study = adapted(saved, study, _ready_made(saved, study))
    inventory = inventory_of(study, clinical, scan=True)
    for name, files in inventory.features.items():
        for file in files.values():
            if fault := difference(saved, name, file):
                raise InputError(
                    f"{file.path} does not hold the features of {name}: {fault}. Extract them as in training."
                )

    seen_in_training = _seen(saved, inventory)

    def planned(codings: list[Coding]) -> Plan:
        coded_cohort = study.cohort.model_copy(update={"covariates": [coding.name for coding in codings]})
        terms = Terms(seen_in_training, target, codings)
        return Plan.of(study.model_copy(update={"cohort": coded_cohort}), clinical, inventory, terms, None)

    scored = [slides[0] for slides in planned([]).cohort.slides]
    saved, cautions = with_covariates_of(saved, clinical, scored, cohort.slide, cohort.covariate_columns)
    return saved, planned(saved.codings), outcome_cautions + cautions


def _ready_made(saved: SavedModel, study: Study) -> dict[str, Path]:
    """The study's feature folders under the model's names. Where each has one, only two encoders' names disagree."""
    offered, wanted = study.cohort.features, list(saved.about["features"])
    named = {encoder for name in (*offered, *wanted) if (encoder := encoder_behind(name))}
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
