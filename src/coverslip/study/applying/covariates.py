"""Another cohort's clinical data, as a saved model's covariates. A weak baseline would flatter the slides."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from coverslip.cohort.case_mix import Trait
from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import Coding
from coverslip.cohort.matching import Match
from coverslip.cohort.plausibility import find_doubt, require_possible_ages
from coverslip.cohort.stages import stage_rank
from coverslip.cohort.values import Column, canonical
from coverslip.errors import InputError
from coverslip.learners.learner import CLINICAL
from coverslip.study.saved_model import SavedModel
from coverslip.text import nearest, rounded, some

# With fewer samples than this, the share that is missing and the SD say little.
_MANY = 10
# A covariate that is missing this much more often than in training is a weaker baseline.
_MOST_EXTRA_MISSING = 0.25
# A median this many SD from the training mean, or an SD that differs by this factor, suggests another unit.
_FURTHEST_SD = 3
_WIDEST = 6
# A number within this many SD of the training mean is taken to be right.
_FAMILIAR_SD = 4


def with_covariates_of(
    saved: SavedModel, clinical: Clinical | None, matches: Sequence[Match], slide: str | None, named: Mapping[str, str]
) -> tuple[SavedModel, list[str]]:
    """The model, less its clinical parts unless the table suits them, and cautions. `named` renames its columns."""
    known = [coding.name for coding in saved.codings]
    if stray := [name for name in named if name not in known]:
        raise InputError(f"{stray[0]!r} is not among the model's covariates ({some(known)}).{nearest(stray[0], known)}")
    if not clinical:
        return _without_clinical(saved), []
    trained = {trait["name"]: Trait(**trait) for trait in saved.training["case_mix"]}
    patients = [match.patient for match in matches]
    listed_slides = [match.listed for match in matches]
    cautions: list[str] = []
    faults: list[str] = []
    for coding in saved.codings:
        if coding.name not in named and not clinical.has(coding.name):
            faults.append(f"the table has no {coding.name} (`covariate_columns` or --covariate can name its column)")
            continue
        source = named.get(coding.name, coding.name)
        clinical.take_as_values(source, coding.levels)
        typed = clinical.column(source, patients, slide, listed_slides)
        if coding.kind == "number":
            require_possible_ages(typed, coding.name)
            if coding.name not in saved.about["cohort"]["coding"]:
                _refuse_doubtful_numbers(coding, typed, trained.get(coding.name))
        spelled = {cell: coding.spelling(cell) for cell in set(typed.cells) if cell}
        clinical.restate(coding.name, source, spelled)
        cautions += _cautions(coding, typed, spelled)
        if fault := _fault(coding, clinical.column(coding.name, patients, slide, listed_slides), trained):
            faults.append(fault)
    if faults:
        cautions.append(f"The models that use clinical data are left out, since {', and '.join(faults)}.")
    for caution in cautions:
        clinical.warn(caution)
    return _without_clinical(saved) if faults else saved, cautions


def _cautions(coding: Coding, typed: Column, spelled: Mapping[str, str | None]) -> list[str]:
    """Return cautions about the cells that the model's coding misreads, or has no place for."""
    cautions = []
    if misranked := _misranked(coding, typed):
        cautions.append(
            "The model was trained with in situ stages such as pTis counted as T1, and so counts "
            f"{typed.where(misranked)} as T1 too. Train it again to rank them below T1."
        )
    if unknown := [row for row, cell in enumerate(typed.cells) if cell and not spelled[cell]]:
        cautions.append(f"The model knows {coding.name} as {coding}, so {typed.where(unknown)} count as missing.")
    return cautions


def _refuse_doubtful_numbers(coding: Coding, column: Column, trained: Trait | None) -> None:
    """Refuse the numbers that a study would. Those like the model's own pass, however odd among a few patients."""
    values = coding.encode(column)[:, 0]
    familiar = np.abs(values - trained.mean) <= _FAMILIAR_SD * trained.variance**0.5 if trained else None
    if doubt := find_doubt(column, coding.name, familiar):
        raise InputError(doubt.refusal(column))


def _misranked(coding: Coding, column: Column) -> list[int]:
    """Return the rows that are not invasive, but that the model's coding ranks as if they were."""
    if coding.kind != "stage":
        return []
    stages = [canonical(cell or "") for cell in column.cells]
    in_situ = [row for row, stage in enumerate(stages) if stage_rank(stage, coding.name) == 0]
    return [row for row in in_situ if coding.rank_of_stage(stages[row])]


def _fault(coding: Coding, column: Column, trained: Mapping[str, Trait]) -> str | None:
    values = coding.encode(column)[:, 0]
    known, many = values[~np.isnan(values)], len(values) >= _MANY
    before = own.mean if (own := trained.get(f"{coding.name}: missing")) else 0
    missing = 1 - len(known) / max(1, len(values))
    if not len(known) or (many and missing > before + _MOST_EXTRA_MISSING):
        return f"{coding.name} is missing for {missing:.0%} of them, against {before:.0%} in training"
    usual = trained.get(coding.name) if coding.kind == "number" and not set(known) <= {0, 1} else None
    if usual and (spread := usual.variance**0.5):
        far = abs(np.median(known) - usual.mean) > spread * (_FURTHEST_SD if many else _FURTHEST_SD + 1)
        if far or (many and known.std() and not 1 / _WIDEST < known.std() / spread < _WIDEST):
            here = rounded(np.median(known))
            return f"{coding.name} is about {here} here and was {usual.text} in training, so its unit may differ"
    return None


def _without_clinical(saved: SavedModel) -> SavedModel:
    models = [model for model in saved.predictor.models if model.kind != CLINICAL]
    return dataclasses.replace(saved, predictor=dataclasses.replace(saved.predictor, models=models), codings=[])
