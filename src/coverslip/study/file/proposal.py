"""Proposing a study's columns from its table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coverslip.cohort.covariates import choose_coding
from coverslip.cohort.files import slide_key, slide_name
from coverslip.cohort.follow_up import EVENT_WORDS, time_unit_in
from coverslip.cohort.matching import starts_of, tcga_kinds
from coverslip.cohort.values import Column, canonical, is_missing
from coverslip.errors import InputError
from coverslip.store.table_reader import Table
from coverslip.text import fold_text, some

_PATIENT = r"(bcr )?(patient|case|subject|participant)( ?(id|barcode|number|no))?|(cases )?submitter id|pid|id"
_TIME = (
    r"os ?(time|months|days|years)",
    r"(overall )?survival( ?time)?( \w+)?",
    r".*days to death",
    r"(time|days|months|years)( \w+)?",
    r".*(time|follow ?up|days|months).*",
)
_FOLLOW_UP = (r".*days to last follow ?up", r"last contact days to")
_EVENT = (
    r"os( ?(status|event))?",
    r".*vital status",
    r"event|dead|death|died|deceased|censor\w*",
    r".*(status|event).*",
)
_COVARIATES = (
    (r"(demographic )?age( at .*| years)?",),
    (r"(demographic )?(sex|gender)",),
    (r"(ajcc )?(pathologic )?(tumou?r )?stage", r"diagnoses ajcc pathologic stage"),
)
_HOSPITAL = (r"hospital|cent(re|er)|institution|(tissue source )?site",)


@dataclass(frozen=True)
class Line:
    """A key of the study file. One that is not `sure` is written as a comment, for the user to decide."""

    key: str
    value: Any
    comment: str = ""
    sure: bool = True


def _named(table: Table, patterns: Sequence[str]) -> list[str]:
    """The columns that hold something and match a pattern, those of earlier patterns first."""
    words = {
        name: " ".join(re.findall(r"[a-z0-9]+", name.lower())) for name in table.header if table.header.count(name) == 1
    }
    found = [name for pattern in patterns for name, own in words.items() if re.fullmatch(pattern, own)]
    return [name for name in dict.fromkeys(found) if not all(map(is_missing, table.column(name)))]


def cohort_lines(table: Table, file_names: Sequence[str], *, scaled: bool) -> list[Line]:
    """`scaled` says that the files are slides, which need a scale."""
    keys = {slide_key(name) for name in file_names}
    starts = Counter(start for key in keys for start in starts_of(key))
    columns = {
        name: set(map(fold_text, table.column(name))) for name in table.header if name and table.header.count(name) == 1
    }
    exact = {
        name: len(keys & {slide_name(re.split(r"[/\\]", cell)[-1]) for cell in own}) for name, own in columns.items()
    }
    prefixes = {name: len(own & starts.keys()) for name, own in columns.items()}
    likely = _named(table, [_PATIENT]) or list(columns)
    patient, slide = max(likely, key=lambda name: prefixes[name]), max(exact, key=lambda name: exact[name])
    lines = [Line("patient", patient, "folds never split a patient")]
    if exact[slide] and exact[slide] > exact[patient]:
        lines.append(Line("slide", slide))
    else:
        lines.append(
            Line("slide", "slide_id", "otherwise a file belongs to the patient whose whole id starts its name", False)
        )
    if scaled:
        column = _named(table, ["mpp|microns per pixel"])
        lines.append(
            Line("mpp", [*column, 0.25][0], "a number or a column: the scale of slides that carry none", bool(column))
        )
    if len(kinds := tcga_kinds(keys)) > 1:
        lines.append(
            Line("slide_pattern", "*-DX1.*", f"the files mix kinds: {some(f'{n} {kind}' for kind, n in kinds.items())}")
        )
    for name in _named(table, ["diagnoses diagnosis is primary disease"]):
        lines.append(Line("where", {name: "true"}, "GDC has a row for each diagnosis"))
    covariates = [
        name for patterns in _COVARIATES for name in [n for n in _named(table, patterns) if _can_code(table, n)][:1]
    ]
    lines.append(
        Line(
            "covariates",
            covariates or ["age", "stage"],
            "the clinical baseline that the slides must beat",
            bool(covariates),
        )
    )
    lines.append(
        Line("hospital", [*_named(table, _HOSPITAL), "hospital"][0], "folds then keep each hospital on one side", False)
    )
    return lines


def _can_code(table: Table, name: str) -> bool:
    cells = [None if is_missing(cell) else cell for cell in table.column(name)]
    try:
        choose_coding(Column(name, cells, [""] * len(cells)))
    except InputError:
        return False
    return True


def outcome_lines(table: Table) -> list[Line]:
    event = next((name for name in _named(table, _EVENT) if len(_values(table, name)) in (2, 3)), None)
    time = next((name for name in _named(table, _TIME) if name != event), None)
    lines = [Line("time", time or "days", "to the event, or to the last follow-up", bool(time))]
    if time and "death" in time.lower():
        lines += [
            Line("censored_time", name, "for those who did not have the event")
            for name in _named(table, _FOLLOW_UP)[:1]
        ]
    unit = "days" if time == "OS.time" else time and time_unit_in(time)
    lines.append(Line("time_unit", unit or "days", "days, weeks, months or years", bool(unit)))
    lines.append(Line("event", event or "vital_status", sure=bool(event)))
    values = _values(table, event) if event else {}
    value = _event_value(event or "", values)
    seen = f"the column holds {some(f'{text} ({count})' for text, count in values.values())}" if values else ""
    return [*lines, Line("event_value", value or "?", f"check this: {seen}" if seen else "", bool(value))]


def _values(table: Table, name: str) -> dict[str, tuple[str, int]]:
    """Each value's spelling and count."""
    cells = [cell for cell in table.column(name) if not is_missing(cell)]
    spelled = {canonical(cell): cell for cell in reversed(cells)}
    return {value: (spelled[value], count) for value, count in Counter(map(canonical, cells)).most_common()}


def _event_value(column: str, values: dict[str, tuple[str, int]]) -> str | None:
    """A flag's meaning is proposed only where the column's name gives it."""
    if re.fullmatch(r"censored|censorship", column, re.IGNORECASE):
        meanings = {"0", "false", "no"}
    elif re.search(r"^os$|event|dead|death|died|deceased", column, re.IGNORECASE):
        meanings = {"1", "true", "yes"}
    else:
        meanings = set()
    return next((text for value, (text, _) in values.items() if value in EVENT_WORDS | meanings), None)
