"""All that can be known of a study before any heavy work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.folds import Split
from coverslip.cohort.restatement import refuse_name_of_outcome
from coverslip.cohort.split_files import ListedFold
from coverslip.encoders.catalogue import DEFAULT_ENCODER, catalogued
from coverslip.errors import InputError
from coverslip.learners.learner import (
    CLINICAL,
    DENSENET,
    HANDCRAFTED,
    NOVELTY,
    PAPER_HEADS,
    PATCHES,
    PATHOMICS,
    RECIPES,
    Model,
)
from coverslip.store.table_reader import column_key
from coverslip.study.file.reading import read_study
from coverslip.study.file.sections import Study
from coverslip.study.planning.assembly import Cohort, Terms, assemble
from coverslip.study.planning.inventory import Inventory, take_inventory
from coverslip.study.planning.splitting import listed_folds, make_splits
from coverslip.text import nearest


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    clinical: Clinical
    inventory: Inventory
    terms: Terms
    listed: list[ListedFold] | None
    """The user's own folds, or None where nothing is trained and there are to be no folds."""
    cohort: Cohort
    splits: list[Split]

    @classmethod
    def of(
        cls, study: Study, clinical: Clinical, inventory: Inventory, terms: Terms, listed: list[ListedFold] | None
    ) -> "Plan":
        cohort = assemble(study, clinical, inventory, feature_sets(study), terms)
        return cls(study, clinical, inventory, terms, listed, cohort, make_splits(study, clinical, cohort, listed))

    def with_inventory(self, inventory: Inventory) -> "Plan":
        return Plan.of(self.study, self.clinical, inventory, self.terms, self.listed)

    @property
    def used_slides(self) -> set[str]:
        return {match.key for own in self.cohort.slides for match in own}


def plan_study(path: Path | str, *, scan: bool, folds: bool = True) -> Plan:
    study = read_study(path)
    leaks = {column_key(own) for own in study.outcome.columns}
    if leaked := [name for name in study.cohort.covariates if column_key(name) in leaks]:
        raise InputError(f"{leaked[0]!r} is part of the outcome, so it cannot be a covariate.")
    for name in study.cohort.covariates:
        if name not in study.cohort.known_at_baseline:
            refuse_name_of_outcome(name, study.outcome.label)
    clinical = Clinical(study.cohort.table, study.cohort.patient, study.cohort.where)
    inventory = inventory_of(study, clinical, scan)
    if not folds:
        return Plan.of(study, clinical, inventory, Terms(), None)
    listed, unlisted = listed_folds(study, clinical, inventory.matches)
    terms = Terms(dict.fromkeys(unlisted, "they are in none of the folds of `splits`"))
    return Plan.of(study, clinical, inventory, terms, listed)


def inventory_of(study: Study, clinical: Clinical, scan: bool) -> Inventory:
    ready_made = [name for name in members(study) if name in study.cohort.features]
    return take_inventory(study.cohort, clinical, ready_made, bool(to_extract(study)), scan)


def feature_sets(study: Study) -> dict[str, list[str]]:
    """Each set that a model reads, with the stored sets that it joins."""
    cohort, stated = study.cohort, study.models
    names = stated.encoders
    if names is None:
        names = [*cohort.features, *([DEFAULT_ENCODER] if cohort.slides else [])]
    joined = [[_member(study, member.strip()) for member in name.split("+")] for name in names]
    sets = {"+".join(own): own for own in joined}
    pathomics = bool(cohort.slides) if stated.pathomics is None else stated.pathomics
    for key, name, wanted in ((PATHOMICS, PATHOMICS, pathomics), (DENSENET, PATCHES, stated.densenet)):
        if wanted and not cohort.slides and name not in cohort.features:
            raise InputError(f"`{key}` needs `slides` under [cohort].")
        sets |= {name: [name]} if wanted else {}
    if not sets:
        raise InputError("The study has no image model. Name `encoders`, or set `pathomics = true`, under [models].")
    return sets


def _member(study: Study, name: str) -> str:
    if name in study.cohort.features:
        return name
    if not study.cohort.slides:
        raise InputError(
            f"The encoder {name!r} is not among `features`, and there are no `slides` to extract it from."
            f"{nearest(name, study.cohort.features)} Set `encoders` under [models]."
        )
    return entry.name if (entry := catalogued(name)) else name


def members(study: Study) -> list[str]:
    return list(dict.fromkeys(member for own in feature_sets(study).values() for member in own))


def to_extract(study: Study) -> list[str]:
    return [name for name in members(study) if name not in study.cohort.features]


def heads_of(study: Study) -> list[str]:
    return list(dict.fromkeys(study.models.heads or RECIPES["classes" if study.outcome.label else "survival"]))


def models_of(study: Study) -> list[Model]:
    """In the order of training, which keeps together the models that read the same bags."""
    models, watched = [], {PATCHES}
    for name, own in feature_sets(study).items():
        typical = {"representative": study.pathomics.representative_tiles} if name == PATHOMICS else {}
        models += [Model(label, kind, name, settings | typical) for label, kind, settings in _learners(study, name)]
        if not watched.issuperset(own):
            models.append(Model(f"{name}/{NOVELTY}", NOVELTY, name, typical))
            watched.update(own)
    return models + [Model(CLINICAL, CLINICAL)] * bool(study.cohort.covariates)


def _learners(study: Study, features: str) -> list[tuple[str, str, dict[str, Any]]]:
    """The name, kind and settings of each model of a feature set."""
    guided = {"guided": study.training.guided}
    if features == PATCHES:
        return [(DENSENET, DENSENET, study.densenet.model_dump())]
    if features == PATHOMICS and study.models.handcrafted:
        return [(PATHOMICS, HANDCRAFTED, study.handcrafted.model_dump(exclude={"colour_by"}))]
    if features == PATHOMICS:
        return [(PATHOMICS, PATHOMICS, guided)]
    training = study.training.model_dump(exclude={"memory_gb", "guided"})
    return [(f"{features}/{head}", head, training if head in PAPER_HEADS else guided) for head in heads_of(study)]
