"""Proposing the keys of `[cohort]`."""

import logging
from collections.abc import Mapping, Sequence
from itertools import chain

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import choose_coding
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
    usable = ([name for name in columns.named(*own) if name != label and _can_code(columns, name)] for own in groups)
    covariates = [names[0] for names in usable if names]
    for cancer in [] if label else columns.named(CANCER)[:1]:
        kinds = columns.counts(cancer)
        if len(kinds) == 1 and len(set(filter(None, columns.clinical.whole(cancer).cells))) > 1:
            where = where | {cancer: next(iter(kinds))} if sum(kinds.values()) == len(columns.patients) else where
        elif _can_code(columns, cancer):
            covariates.append(cancer)
            example = {cancer: next(iter(kinds))}
            note = f"the files mix {columns.summary(cancer)}, so it is also a covariate; `where` can choose one"
            lines.append(Line("subgroups", [cancer], note))
    return [
        Line("where", where or example, "use only these rows", bool(where)),
        *lines,
        Line("covariates", covariates or ["age"], "the clinical baseline that the slides must beat", bool(covariates)),
        Line("hospital", [*columns.named(HOSPITAL), "hospital"][0], "folds then keep each hospital on one side", False),
    ]


def _can_code(columns: Columns, name: str) -> bool:
    """It must also vary enough to stay usable when a few patients are excluded."""
    counts = list(columns.counts(name).values())
    if sum(counts[1:]) < _MIN_MINORITY or 4 * sum(counts) < len(columns.patients):
        return False
    try:
        choose_coding(columns.column(name))
        columns.clinical.column(name, sorted(columns.patients))
    except InputError as error:
        logger.warning("%r is not proposed as a covariate. %s", name, error)
        return False
    return True
