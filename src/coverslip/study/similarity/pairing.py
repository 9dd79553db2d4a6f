"""The pairs of slides that `[pairs]` names, and the features by which they are compared."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

from coverslip.cohort.files import slide_key
from coverslip.cohort.matching import Match
from coverslip.cohort.values import canonical
from coverslip.errors import InputError
from coverslip.learners.learner import PATCHES, PATHOMICS
from coverslip.study.file.sections import Study
from coverslip.study.planning.plan import Plan, feature_sets
from coverslip.text import fold_text, nearest, some


class Pair(NamedTuple):
    """Names of slides."""

    primary: str
    metastasis: str

    def __str__(self) -> str:
        return f"{self.primary} and {self.metastasis}"


def compared_features(study: Study) -> str:
    """The name of the feature set."""
    names, stated = [name for name in feature_sets(study) if name != PATCHES], study.pairs.features
    if not names:
        raise InputError("Slides are compared by their features. Name `encoders` or `pathomics` under [models].")
    if stated is None:
        return PATHOMICS if PATHOMICS in names else names[0]
    for name in names:
        if fold_text(name).replace(" ", "") == fold_text(stated).replace(" ", ""):
            return name
    raise InputError(
        f"`features` under [pairs] is {stated!r}, and the study has {some(names, 12)}.{nearest(stated, names)} "
        "Choose one of those, or add it under [models]."
    )


def find_pairs(plan: Plan) -> list[Pair]:
    """A pair may hold a slide that the study excludes, so that it can be listed with that reason."""
    names = {slide_key(own.id): own.id for own in plan.cohort.excluded if own.kind == "slide"}
    names |= {match.key: match.name for match in plan.inventory.matches}

    def named(name: str) -> str:
        if slide_key(name) not in names:
            raise InputError(
                f"[pairs] names the slide {name!r}, and the study has no such file.{nearest(name, names.values())}"
            )
        return names[slide_key(name)]

    pairs = [Pair(named(own.primary), named(own.metastasis)) for own in plan.study.pairs.slides]
    if same := [pair.primary for pair in pairs if pair.primary == pair.metastasis]:
        raise InputError(f"[pairs] pairs {same[0]} with itself. Name the slide of its metastasis.")
    return list(dict.fromkeys(pairs + _by_column(plan, names)))


def _by_column(plan: Plan, names: dict[str, str]) -> list[Pair]:
    stated, slide = plan.study.pairs, plan.study.cohort.slide
    if not stated.column:
        return []
    if not slide:
        raise InputError("`column` under [pairs] marks slides, so it needs `slide` under [cohort]: their ids' column.")
    roles = [{canonical(value) for value in values} for values in (stated.primary, stated.metastasis)]
    if both := roles[0] & roles[1]:
        raise InputError(f"Under [pairs], {some(both)} marks both a primary and a metastasis. Give it to one.")
    matches = _listed(plan, slide, names)
    cells = plan.clinical.column(stated.column, [m.patient for m in matches], slide, [m.listed for m in matches]).cells
    by_patient: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for match, cell in zip(matches, cells, strict=True):
        for role, own in zip(roles, by_patient[match.patient], strict=True):
            own += [match.name] * (cell is not None and canonical(cell) in role)
    pairs = [Pair(*own) for sides in by_patient.values() for own in product(*sides)]
    if not pairs:
        raise InputError(
            f"No patient has slides with {stated.column!r} equal to both {some(stated.primary)} and "
            f"{some(stated.metastasis)}. It holds {some(sorted(set(filter(None, cells))), 12)}. "
            "Set `primary` and `metastasis` under [pairs]."
        )
    return pairs


def _listed(plan: Plan, column: str, names: dict[str, str]) -> list[Match]:
    """The usable slides, and those of the table that are already set aside."""
    usable = {match.listed for match in plan.inventory.matches}
    lost = [(patient, own) for patient, own, _ in plan.clinical.listed(column) if own not in usable]
    return plan.inventory.matches + [
        Match(slide_key(own), names.get(slide_key(own), own), patient, own) for patient, own in lost
    ]
