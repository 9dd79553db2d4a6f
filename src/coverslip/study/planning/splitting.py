"""A study's folds and hold-out set."""

import numpy as np

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.files import slide_key
from coverslip.cohort.folds import Split, assign_folds
from coverslip.cohort.matching import Match
from coverslip.cohort.split_files import ListedFold, read_splits
from coverslip.cohort.split_ids import KnownSlides
from coverslip.cohort.values import canonical
from coverslip.errors import InputError
from coverslip.evaluation.cross_validation import FINAL
from coverslip.study.file.sections import Study
from coverslip.study.planning.assembly import Cohort
from coverslip.text import some

MIN_TRAINING_PATIENTS = 2
"""With an event, or of each class."""


def listed_folds(study: Study, clinical: Clinical, matches: list[Match]) -> tuple[list[ListedFold], frozenset[str]]:
    """The user's own folds, if any, and the patients whom neither they nor the hold-out set include."""
    if not study.validation.splits:
        return [], frozenset()
    patient_of = {patient: patient for patient in clinical.everyone}
    slides = _known_slides(study, clinical, matches)
    folds = read_splits(study.validation.splits, study.cohort.patient, patient_of, slides)
    patients = sorted({match.patient for match in matches})
    held = {patient for patient, is_held in zip(patients, _held_out(study, clinical, patients), strict=True) if is_held}
    included = {patient for fold in folds for patient in fold.train | fold.scored}
    return folds, frozenset(patients) - held - included


def _known_slides(study: Study, clinical: Clinical, matches: list[Match]) -> KnownSlides:
    """Return the slides that split files may name, which include those that the study leaves out."""
    cohort = study.cohort
    matched = {match.key: match.patient for match in matches}
    if not cohort.slide:
        return KnownSlides(matched, named_after_patients=True)
    whole_table = Clinical(cohort.table, cohort.patient, {}) if cohort.where else clinical
    listed = {slide_key(slide): patient for patient, slide, _ in whole_table.listed(cohort.slide)}
    return KnownSlides(listed | matched)


def _held_out(study: Study, clinical: Clinical, patients: list[str]) -> np.ndarray:
    if not (holdout := study.validation.holdout):
        return np.zeros(len(patients), bool)
    cells, wanted = clinical.column(holdout.column, patients).cells, {canonical(value) for value in holdout.value}
    held = np.array([cell is not None and canonical(cell) in wanted for cell in cells])
    if held.all() or not held.any():
        raise InputError(
            f"{'Every' if held.any() else 'No'} patient has {holdout.column!r} equal to {some(holdout.value)}, "
            f"so `holdout` splits nothing. The column holds {some(sorted(set(filter(None, cells))))}."
        )
    return held


def make_splits(study: Study, clinical: Clinical, cohort: Cohort, listed: list[ListedFold] | None) -> list[Split]:
    """The folds, then the final split. With None for `listed`, that alone."""
    patients, groups = [own[0].patient for own in cohort.slides], cohort.samples.groups
    held = _held_out(study, clinical, patients)
    rows, count = np.flatnonzero(~held), study.validation.folds
    final = Split(FINAL, rows, np.flatnonzero(held))
    if listed is None:
        return [final]
    if listed:
        sides = [[rows[[patients[row] in side for row in rows]] for side in (f.train, f.scored)] for f in listed]
    else:
        if len(set(groups[rows])) < count:
            kind = "hospitals" if study.cohort.hospital else "patients"
            raise InputError(
                f"{count} folds need {count} {kind}, and there are {len(set(groups[rows]))}. Lower `folds`."
            )
        fold = assign_folds(groups[rows], cohort.outcome.strata[rows], count, study.seed)
        sides = [[rows[fold != index], rows[fold == index]] for index in range(count)]
    splits = [Split(str(index), train, scored) for index, (train, scored) in enumerate(sides)]
    for split in splits:
        _require_sound(split, cohort)
    blank = np.zeros((len(cohort.outcome), cohort.outcome.target.width))
    if all(np.isnan(cohort.outcome.take(split.scored).quality(blank[split.scored])) for split in splits):
        raise InputError(
            "No fold holds two patients whose outcomes can be compared, so none can be scored. Lower `folds`, or "
            "remove `hospital` if each hospital has only one outcome."
        )
    return [*splits, final]


def _require_sound(split: Split, cohort: Cohort) -> None:
    groups, patients = cohort.samples.groups, cohort.samples.patients[split.train]
    if shared := sorted(set(groups[split.train]) & set(groups[split.scored])):
        raise InputError(
            f"Fold {split.name} of `splits` has hospitals on both sides ({some(shared)}). "
            "Remove `hospital` or `splits`."
        )
    if not len(split.scored):
        raise InputError(f"Fold {split.name} of `splits` has no patient with a usable slide and outcome.")
    for name, count in cohort.outcome.take(split.train).tally(patients).items():
        if count < MIN_TRAINING_PATIENTS:
            raise InputError(
                f"Fold {split.name} would train on {count} patient(s) with {name}, and needs {MIN_TRAINING_PATIENTS}. "
                "Check the table's spelling, and `event_value` or `classes` under [outcome], or add patients."
            )
