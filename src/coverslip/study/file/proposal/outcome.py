"""Proposing `[outcome]`: survival if the tables have a time, and otherwise classes."""

import logging
from dataclasses import replace

from coverslip.cohort.labels import MAX_CLASSES, refuse_doubtful_labels, refuse_measurements, unassessed
from coverslip.cohort.values import canonical
from coverslip.errors import InputError
from coverslip.study.file.proposal.cohort import CANCER, DEMOGRAPHICS, HOSPITAL
from coverslip.study.file.proposal.columns import SEARCHED_COLUMNS, Columns, Line, matching
from coverslip.study.file.proposal.survival import survival_lines
from coverslip.text import some

logger = logging.getLogger(__name__)

_LABEL = (
    r"label|class|target|ground truth",
    r"(site of |tumou?r )?origin|primary( site)?",
    r".*(label|class|subtype)|diagnosis|histology|category",
)
_NO_LABEL = (HOSPITAL, r"fold.*|split|set|subset|mpp|scanner|stain", *(own for group in DEMOGRAPHICS for own in group))
_FEW_PATIENTS = 5


def outcome_lines(columns: Columns, label: str | None) -> list[Line]:
    if label:
        refuse_measurements(columns.column(label))
        return _label_lines(columns, label)
    # A time and a status are best taken from one table, since two may have been exported years apart.
    for own in (*(replace(columns, by_table=[names]) for names in columns.by_table), columns):
        survival = survival_lines(own)
        sure = {line.key for line in survival or [] if line.sure}
        if survival and sure & {"time", "start_date"} and sure & {"event_value", "censored_date"}:
            return survival
    named = [name for name in columns.named(*_LABEL) if _holds_classes(columns, name)]
    if survival and (not named or "event" in sure):
        return survival
    others = [name for name in columns.names[:SEARCHED_COLUMNS] if not matching([name], _NO_LABEL)]
    found = named[:1] or [name for name in others if _holds_classes(columns, name)]
    if len(found) == 1:
        return _label_lines(columns, found[0])
    hint = f"the column of classes, such as {some(found)}" if found else "the column of classes"
    return [
        Line("label", [*matching(found, [CANCER]), *found, "diagnosis"][0], f"{hint}. Or, for survival:", False),
        Line("time", "days", sure=False),
        Line("event", "vital_status", sure=False),
        Line("event_value", "Dead", sure=False),
    ]


def _holds_classes(columns: Columns, name: str) -> bool:
    counts = columns.counts(name)
    if not 2 <= len(counts) <= min(MAX_CLASSES, sum(counts.values()) / 3):
        return False
    try:
        refuse_measurements(columns.column(name))
    except InputError:
        return False
    return True


def _label_lines(columns: Columns, label: str) -> list[Line]:
    lines = [Line("label", label, f"check this: the column holds {columns.summary(label)}")]
    try:
        refuse_doubtful_labels(columns.clinical, label)
    except InputError as error:
        # To list the classes would settle the doubt on a guess. `check` asks until the user does.
        logger.warning("%s", error)
        return lines
    counts = columns.counts(label)
    no_labels = unassessed([canonical(value) for value in counts])
    counts = {value: count for value, count in counts.items() if canonical(value) not in no_labels}
    common = [value for value, count in counts.items() if count >= _FEW_PATIENTS]
    if 2 <= len(common) < len(counts):
        lines.append(Line("classes", common, f"leaves out those with under {_FEW_PATIENTS} patients"))
    return lines
