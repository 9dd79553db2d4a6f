"""Proposing the keys of `[cohort]`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.column_names import trait_in
from coverslip.cohort.covariates import choose_coding
from coverslip.cohort.endpoints import names_follow_up
from coverslip.cohort.matching import match_slides, tcga_kinds
from coverslip.errors import InputError
from coverslip.store.table_reader import Table
from coverslip.study.file.proposal.columns import Columns, Line, matching, names_in
from coverslip.study.file.proposal.ids import SLIDE, id_columns
from coverslip.text import some

logger = logging.getLogger(__name__)

CANCER = r"type|(project )?project( id)?|(tcga pan can atlas )?cancer( type)?( acronym| abbreviation)?"
HOSPITAL = r"hospital|cent(re|er)|institution|(tissue source )?site"
DEMOGRAPHICS = (
    (r"(demographic |diagnosis )?age( at .*| (in )?years| yrs| y)?",),
    (r"(demographic )?(sex|gender)",),
)
_PROGNOSIS = (
    (
        r"(diagnoses )?(ajcc |uicc |tnm )?(pathologic(al)? )?(tumou?r )?stage",
        r"neoplasm disease stage .*",
        r"(diagnoses )?(ajcc )?(clinical|figo) stage",
    ),
    (r"(diagnoses |neoplasm )?(histologic(al)? |tumou?r )?grade",),
)
_MIN_MINORITY = 3


@dataclass(frozen=True)
class _Covariate:
    name: str
    fault: str | None
    """Why `check` would refuse it."""


def find_cohort(tables: Sequence[Table], files: Mapping[str, str]) -> tuple[Columns, list[Line], dict[str, str]]:
    """The patients who have `files` (names by key), the keys that link them, and the rows to use."""
    patient, slide = id_columns(tables, files.keys())
    by_table = [[name for name in names_in(table) if name not in (*patient, slide)] for table in tables]
    # GDC has a row for each diagnosis, earlier cancers and recurrences included.
    where = dict.fromkeys(matching(chain(*by_table), ["diagnoses diagnosis is primary disease"]), "true")
    clinical = Clinical(tables, patient, where)
    try:
        matches = match_slides(files, clinical, slide, {})[0]
    except InputError as error:
        logger.warning("%s", error)
        matches = []
    note = "folds never split a patient"
    if matching(patient, [SLIDE]):
        note = "check this: if a patient can have several, name the column of patients, or folds will split them"
        logger.warning("No column names the patients, so each %s is taken for one. Check `patient`.", patient[0])
    prefix = "otherwise a file belongs to the patient whose whole id starts its name"
    lines = [Line("patient", patient if patient[1:] else patient[0], note)]
    lines.append(Line("slide", slide) if slide else Line("slide", "slide_id", prefix, False))
    if len(kinds := tcga_kinds(match.key for match in matches)) > 1:
        mix = some(f"{count} {kind}" for kind, count in kinds.items())
        chosen = slide and "normal" not in kinds  # The table's own list is the user's choice.
        lines.append(
            Line("slide_pattern", "*-DX1.*", f"the files mix kinds: {mix}", "diagnostic" in kinds and not chosen)
        )
    patients = frozenset(match.patient for match in matches) or frozenset(clinical.patients)
    return Columns(clinical, by_table, patients), lines, where


def cohort_lines(columns: Columns, where: dict[str, str], label: str | None, *, scaled: bool) -> list[Line]:
    """`scaled` says that the files are slides, which need a scale."""
    lines = []
    example: dict[str, object] = {"age": {"min": 18}}
    if scaled:
        mpp = columns.named("mpp|microns per pixel")
        lines.append(
            Line("mpp", [*mpp, 0.25][0], "a number or a column: the scale of slides that carry none", bool(mpp))
        )
    if label and columns.differs_within_patients(label):
        lines.append(Line("unit", "slide", f"a patient's slides differ in {label}"))
    groups = DEMOGRAPHICS if label else DEMOGRAPHICS + _PROGNOSIS
    choices = [choice for patterns in groups if (choice := _choose_covariate(columns, patterns, label))]
    covariates = [choice.name for choice in choices]
    for cancer in [] if label else columns.named(CANCER)[:1]:
        kinds = columns.counts(cancer)
        if len(kinds) == 1 and len(set(filter(None, columns.clinical.whole(cancer).cells))) > 1:
            where = where | {cancer: next(iter(kinds))} if sum(kinds.values()) == len(columns.patients) else where
        elif _varies(columns, cancer) and not _fault(columns, cancer):
            covariates.append(cancer)
            example = {cancer: next(iter(kinds))}
            note = f"the files mix {columns.summary(cancer)}, so it is also a covariate; `where` can choose one"
            lines.append(Line("subgroups", [cancer], note))
    return [
        Line("where", where or example, "use only these rows", bool(where)),
        *lines,
        _covariates_line(covariates, [choice for choice in choices if choice.fault]),
        Line("hospital", [*columns.named(HOSPITAL), "hospital"][0], "folds then keep each hospital on one side", False),
    ]


def _choose_covariate(columns: Columns, patterns: Sequence[str], label: str | None) -> _Covariate | None:
    """Return the first column of these names that can be used, or else the first that could be once corrected."""
    label_trait = trait_in(label or "")
    names = [name for name in columns.named(*patterns) if name != label and not names_follow_up(name)]
    candidates = [
        _Covariate(name, _fault(columns, name))
        for name in names
        if _varies(columns, name) and not (label_trait and trait_in(name) == label_trait)
    ]
    return min(candidates, key=lambda candidate: candidate.fault is not None, default=None)


def _covariates_line(names: list[str], faulty: list[_Covariate]) -> Line:
    """Return the line, as a comment if any covariate is faulty: a baseline without it would flatter the slides."""
    if not faulty:
        return Line("covariates", names or ["age"], "the clinical baseline that the slides must beat", bool(names))
    for covariate in faulty:
        logger.warning("`covariates` is left as a comment until %r is corrected. %s", covariate.name, covariate.fault)
    advice = f"correct {some(covariate.name for covariate in faulty)} first: with this line set, `check` names the rows"
    return Line("covariates", names, advice, sure=False)


def _varies(columns: Columns, name: str) -> bool:
    """Tell whether a column varies enough to stay usable when a few patients are excluded."""
    counts = list(columns.counts(name).values())
    return sum(counts[1:]) >= _MIN_MINORITY and 4 * sum(counts) >= len(columns.patients)


def _fault(columns: Columns, name: str) -> str | None:
    try:
        choose_coding(columns.column(name))
        columns.clinical.column(name, sorted(columns.patients))
    except InputError as error:
        return str(error)
    return None
