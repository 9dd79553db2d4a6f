"""All that can be known of a study before any heavy work."""

from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.folds import Split
from coverslip.cohort.split_files import ListedFold
from coverslip.encoders.catalogue import DEFAULT_ENCODER, catalogued
from coverslip.errors import InputError
from coverslip.evaluation.cross_validation import CLINICAL
from coverslip.learners.learner import DENSENET, HANDCRAFTED, PAPER_HEADS, PATCHES, PATHOMICS, Model
from coverslip.study.assembly import Cohort, assemble
from coverslip.study.file.reading import read_study
from coverslip.study.file.sections import Study
from coverslip.study.inventory import Inventory, take_inventory
from coverslip.study.splitting import listed_folds, make_splits
from coverslip.text import nearest


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    clinical: Clinical
    inventory: Inventory
    listed: list[ListedFold]
    unlisted: frozenset[str]
    cohort: Cohort
    splits: list[Split]

    def with_inventory(self, inventory: Inventory) -> "Plan":
        return _planned(self.study, self.clinical, inventory, self.listed, self.unlisted)

    @property
    def used_slides(self) -> set[str]:
        return {match.key for own in self.cohort.slides for match in own}


def plan_study(path: Path | str, *, scan: bool) -> Plan:
    study = read_study(path)
    cohort = study.cohort
    leaks = {own.casefold() for own in study.outcome.columns}
    if leaked := [name for name in cohort.covariates if name.casefold() in leaks]:
        raise InputError(f"{leaked[0]!r} is part of the outcome, so it cannot be a covariate.")
    clinical = Clinical(cohort.table, cohort.patient, cohort.where)
    ready_made = [name for name in members(study) if name in cohort.features]
    inventory = take_inventory(cohort, clinical, ready_made, bool(to_extract(study)), scan)
    return _planned(study, clinical, inventory, *listed_folds(study, clinical, inventory.matches))


def _planned(
    study: Study, clinical: Clinical, inventory: Inventory, listed: list[ListedFold], unlisted: frozenset[str]
) -> Plan:
    cohort = assemble(study, clinical, inventory, feature_sets(study), unlisted)
    return Plan(study, clinical, inventory, listed, unlisted, cohort, make_splits(study, clinical, cohort, listed))


def feature_sets(study: Study) -> dict[str, list[str]]:
    """Each set that a model reads, with the stored sets that it joins."""
    cohort, stated = study.cohort, study.models
    names = stated.encoders
    if names is None:
        names = [*cohort.features, *([DEFAULT_ENCODER] if cohort.slides else [])]
    joined = [[_member(study, member.strip()) for member in name.split("+")] for name in names]
    sets = {"+".join(own): own for own in joined}
    if (stated.pathomics or stated.densenet) and not cohort.slides:
        raise InputError(f"`{PATHOMICS if stated.pathomics else DENSENET}` needs `slides` under [cohort].")
    if cohort.slides and stated.pathomics is not False:
        sets[PATHOMICS] = [PATHOMICS]
    if stated.densenet:
        sets[PATCHES] = [PATCHES]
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


def models_of(study: Study) -> list[Model]:
    """In the order of training, which keeps together the models that read the same bags."""
    training = study.training.model_dump(exclude={"memory_gb", "guided"})
    guided = {"guided": study.training.guided}
    models = [
        Model(f"{name}/{head}", head, name, training if head in PAPER_HEADS else guided)
        for name in feature_sets(study)
        if name not in (PATHOMICS, PATCHES)
        for head in dict.fromkeys(study.models.heads)
    ]
    if PATHOMICS in feature_sets(study):
        kind, own = (HANDCRAFTED, study.handcrafted.model_dump()) if study.models.handcrafted else (PATHOMICS, guided)
        models.append(Model(PATHOMICS, kind, PATHOMICS, own | {"representative": study.pathomics.representative_tiles}))
    if study.models.densenet:
        models.append(Model(DENSENET, DENSENET, PATCHES, study.densenet.model_dump()))
    return models + [Model(CLINICAL, CLINICAL)] * bool(study.cohort.covariates)
