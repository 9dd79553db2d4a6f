"""From the table and the usable slides to samples with outcomes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.clinical import Clinical, Exclusion, by_reason
from coverslip.cohort.covariates import Coding, choose_coding
from coverslip.cohort.labels import labels_for, read_labels, refuse_doubtful_labels
from coverslip.cohort.matching import Match
from coverslip.cohort.reasons import for_its_patient
from coverslip.cohort.restatement import refuse_restated_outcome
from coverslip.cohort.samples import Samples
from coverslip.cohort.tcga import REDACTED, REDACTION_COLUMN, TCGA_SITE, redacted_patients, tissue_source_sites
from coverslip.cohort.values import Column, canonical
from coverslip.errors import InputError
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.outcome import Outcome, Target
from coverslip.outcomes.survival import SurvivalTarget
from coverslip.store.table_reader import column_key
from coverslip.study.file.sections import Study
from coverslip.study.planning.inventory import Inventory
from coverslip.study.planning.survival_columns import read_survival
from coverslip.text import some


@dataclass(frozen=True, eq=False)
class Cohort:
    samples: Samples
    outcome: Outcome
    slides: list[list[Match]]
    """Each sample's."""
    columns: dict[str, Column]
    """Every column that the study names, but for the outcome, as typed."""
    codings: list[Coding]
    excluded: list[Exclusion]


@dataclass(frozen=True)
class Terms:
    """What is settled before a cohort is assembled."""

    left_out: Mapping[str, str] = field(default_factory=dict)
    """Reasons, by patient."""
    target: Target | None = None
    """A saved model's, as are the codings. Otherwise the table decides both."""
    codings: list[Coding] | None = None


def assemble(
    study: Study, clinical: Clinical, inventory: Inventory, sets: Mapping[str, list[str]], terms: Terms
) -> Cohort:
    """`sets` gives the members of each feature set."""
    cohort, holdout = study.cohort, study.validation.holdout
    candidates = slides_by_sample(inventory, cohort.unit)
    outcome, reasons = _read_outcome(study, clinical, candidates, terms.target)
    reasons |= _without_hospital(study, clinical, candidates)
    reasons |= _redacted(study, clinical, candidates)
    reasons |= {
        row: terms.left_out[sample[0].patient]
        for row, sample in enumerate(candidates)
        if sample[0].patient in terms.left_out
    }
    rows = np.array([row for row in range(len(candidates)) if row not in reasons], int)
    if not len(rows):
        raise InputError(f"No patient is left: for the first, {reasons[0]}.")
    slides = [candidates[row] for row in rows]
    outcome = outcome.take(rows)
    names = [
        *cohort.covariates,
        *cohort.subgroups,
        *study.handcrafted.colour_by,
        cohort.hospital,
        holdout and holdout.column,
    ]
    for name, levels in cohort.coding.items():
        if isinstance(levels, list):
            clinical.take_as_values(name, levels)
    columns = {name: _column(study, clinical, name, slides) for name in names if name}
    codings = terms.codings or [_fair_coding(study, columns[name], outcome) for name in cohort.covariates]
    patients = np.array([clinical.patients[sample[0].patient] for sample in slides])
    samples = Samples(
        ids=patients if cohort.unit == "patient" else np.array([sample[0].name for sample in slides]),
        patients=patients,
        groups=np.array([canonical(cell) for cell in columns[cohort.hospital].cells])
        if cohort.hospital
        else np.char.lower(patients),
        covariates=coded(codings, columns, len(rows)),
        bags=bags_of(inventory, sets, slides),
    )
    excluded = _excluded(
        clinical, inventory, [(candidates[row], reason) for row, reason in sorted(reasons.items())], slides
    )
    return Cohort(samples, outcome, slides, columns, codings, excluded)


def _fair_coding(study: Study, column: Column, outcome: Outcome) -> Coding:
    """Return a covariate's coding, and refuse a covariate that restates the outcome."""
    coding = choose_coding(column, study.cohort.coding.get(column.name))
    if column.name not in study.cohort.known_at_baseline:
        ranks = None if coding.kind == "categories" else coding.encode(column)[:, 0]
        refuse_restated_outcome(column, ranks, outcome, study.outcome.label)
    return coding


def _without_hospital(study: Study, clinical: Clinical, samples: list[list[Match]]) -> dict[int, str]:
    """Return the reason for each sample whose hospital is needed and unknown."""
    name = study.cohort.hospital
    if not name:
        return {}
    cells = _column(study, clinical, name, samples).cells
    if name == TCGA_SITE and not any(cells):
        raise InputError(
            f'`hospital = "{TCGA_SITE}"` reads the site from barcodes such as TCGA-A7-A13E, but no patient or slide '
            f"is named so (the first is {samples[0][0].name}). Set `hospital` under [cohort] to a column, or remove it."
        )
    reason = "there is no TCGA barcode to give the hospital" if name == TCGA_SITE else f"{name} is missing"
    return {row: reason for row, cell in enumerate(cells) if cell is None}


def _redacted(study: Study, clinical: Clinical, samples: list[list[Match]]) -> dict[int, str]:
    """Return the reason for each sample that TCGA has redacted, unless `where` has a rule of its own for them."""
    if column_key(REDACTION_COLUMN) in map(column_key, study.cohort.where):
        return {}
    patients = redacted_patients(clinical)
    return {row: REDACTED for row, slides in enumerate(samples) if slides[0].patient in patients}


def slides_by_sample(inventory: Inventory, unit: str) -> list[list[Match]]:
    if not inventory.matches:
        commonest = islice(by_reason(inventory.excluded).items(), 3)
        raise InputError(
            "\n".join(["No slide can be used.", *(f"For {some(ids, 2)}: {why}" for (_, why), ids in commonest)])
        )
    by_sample = defaultdict(list)
    for match in inventory.matches:
        by_sample[match.patient if unit == "patient" else match.key].append(match)
    return list(by_sample.values())


def bags_of(inventory: Inventory, sets: Mapping[str, list[str]], slides: list[list[Match]]) -> dict[str, list[Bag]]:
    """For the feature sets whose members are all in the inventory."""
    files = inventory.features
    return {
        name: [Bag(tuple(tuple(files[member][match.key] for member in members) for match in own)) for own in slides]
        for name, members in sets.items()
        if set(members) <= set(files)
    }


def coded(codings: list[Coding], columns: Mapping[str, Column], count: int) -> np.ndarray:
    return np.hstack([np.empty((count, 0)), *(coding.encode(columns[coding.name]) for coding in codings)])


def _column(study: Study, clinical: Clinical, name: str, slides: list[list[Match]]) -> Column:
    """The hospital and the hold-out set belong to the patient, so that no patient can be on two sides."""
    if name == study.cohort.hospital == TCGA_SITE:
        return tissue_source_sites(slides)
    patients, holdout = [own[0].patient for own in slides], study.validation.holdout
    if study.cohort.unit == "patient" or name in (study.cohort.hospital, holdout and holdout.column):
        return clinical.column(name, patients)
    return clinical.column(name, patients, study.cohort.slide, [own[0].listed for own in slides])


def _read_outcome(
    study: Study, clinical: Clinical, slides: list[list[Match]], target: Target | None
) -> tuple[Outcome, dict[int, str]]:
    """Each sample's outcome, and the reason for each that has none. A label may belong to the slide."""
    stated = study.outcome
    if stated.label:
        model_classes = target.classes if isinstance(target, ClassTarget) else ()
        clinical.take_as_values(stated.label, [*stated.classes, *model_classes])
        column = _column(study, clinical, stated.label, slides)
        if isinstance(target, ClassTarget):
            return labels_for(column, target, stated.classes)
        if not stated.classes:
            refuse_doubtful_labels(clinical, stated.label)
        return read_labels(column, stated.classes, stated.coverage)
    survival, reasons = read_survival(stated, clinical, [own[0].patient for own in slides])
    if isinstance(target, SurvivalTarget):
        survival = survival.in_terms_of(target, own_horizons=stated.horizons is not None)
    return survival, reasons


def _excluded(
    clinical: Clinical, inventory: Inventory, dropped: list[tuple[list[Match], str]], kept: list[list[Match]]
) -> list[Exclusion]:
    reasons = {own[0].patient: reason for own, reason in dropped}
    used = {own[0].patient for own in kept}
    patients = [
        Exclusion("patient", name, reasons.get(key, "they have no usable slide"))
        for key, name in clinical.patients.items()
        if key not in used
    ]
    slides = [
        Exclusion("slide", match.name, reason if match.patient in used else for_its_patient(reason))
        for own, reason in dropped
        for match in own
    ]
    return patients + clinical.excluded + inventory.excluded + slides
