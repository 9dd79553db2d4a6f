"""Proposing the keys of `[outcome]` for survival."""

import re

from coverslip.cohort.column_names import words
from coverslip.cohort.dates import looks_like_date
from coverslip.cohort.endpoints import endpoint_in
from coverslip.cohort.follow_up import EVENT_WORDS, time_unit_in
from coverslip.cohort.values import canonical, try_numbers
from coverslip.errors import InputError
from coverslip.study.file.proposal.columns import Columns, Line

_UNIT = r"(in )?(days?|weeks?|months?|years?|mos?|yrs?)"
_OVERALL = r"os|overall survival"
_OTHER_ENDPOINTS = (
    "dss",
    "pfs",
    "pfi",
    "dfs",
    "dfi",
    "rfs",
    "efs",
    r"(progression|disease|recurrence) free( survival)?",
)
_FOLLOW_UP = r"(follow ?up|fu)"
_TIME = (
    rf"({_OVERALL})( surv(ival)?)? ?(time( {_UNIT})?|{_UNIT})|overall survival",
    rf"(time|{_UNIT}) (of )?({_OVERALL}|survival)",
    rf"(survival|surv)( ?time)?( {_UNIT})?",
    rf"(.* )?{_UNIT} to death|death days to|time to death( {_UNIT})?|.* to death {_UNIT}",
    rf"(time|duration)( to event)?( {_UNIT})?|{_UNIT}|event time|{_FOLLOW_UP} ?(time( {_UNIT})?|{_UNIT})",
    rf"{_UNIT} (of )?{_FOLLOW_UP}|os|{_FOLLOW_UP}",
)
_TO_LAST = rf"to last ({_FOLLOW_UP}|contact)"
_CENSORED_TIME = (rf"(.* )?({_UNIT}|time) {_TO_LAST}", rf".* {_TO_LAST} {_UNIT}", r"last contact days to", *_TIME[4:])
# CPTAC spells out the codes in the column's name: `Survival status (1, dead; 0, alive)`.
_LEGEND = r"(1 dead 0 alive|0 alive 1 dead)"
_EVENT = (
    rf"({_OVERALL})( ?(status|event|censor\w*))?|(status|event) ({_OVERALL})",
    rf"(.* )?(vital|survival|patient) status( {_LEGEND})?",
    r"event( observed)?|dead|death( event| status)?|died|deceased|censor\w*|(fu ?)?stat(us)?|outcome",
)
_DATE = r"(date (of )?)?({})( date| dt)?"
_START = _DATE.format(r"(initial )?diagnosis|dx|surgery|op(eration)?|resection|biopsy|start|entry|enrol+ment|index")
_DEATH = _DATE.format("death|died|dod")
_LAST = _DATE.format(rf"last ?({_FOLLOW_UP}|contact|seen|visit|known alive)|{_FOLLOW_UP}|censor\w*")
_END = _DATE.format(r"end|exit|status|death (or )?last .*|last .* (or )?death")


def survival_lines(columns: Columns) -> list[Line] | None:
    """None if the tables have nothing like a time."""
    event = _event_column(columns, *_EVENT)
    time = _time_column(columns, event, *_TIME)
    if not time and (dated := _date_lines(columns, event)):
        return dated
    if not (time and event):
        time, event = _other_endpoint(columns) or (time, event)
    doubtful = None if time else _doubtful_time(columns, event)
    if not time and not (event and _event_value(columns, event)):
        return None
    lines = [Line("time", time or doubtful or "days", "to the event, or to the last follow-up", bool(time))]
    if time and "death" in words(time) and (last := _last_follow_up_column(columns, time)):
        lines.append(Line("censored_time", last, "for those who did not have the event"))
    # TCGA-CDR's times, such as OS.time, are in days.
    likeliest = time or doubtful or ""
    unit = "days" if re.fullmatch(r"[A-Z]+\.time", likeliest) else time_unit_in(likeliest)
    lines.append(Line("time_unit", unit or "days", "days, weeks, months or years", bool(time and unit)))
    return lines + _event_lines(columns, event)


def _doubtful_time(columns: Columns, event: str | None) -> str | None:
    """Return a column that may be the event's time. One that is named for another endpoint cannot be."""
    time = _time_column(columns, event, rf".*({_FOLLOW_UP}|surv).*", rf".*(time|{_UNIT})\b.*")
    of_time = endpoint_in(time or "")
    of_event = endpoint_in(event or "")
    return None if of_time and of_event and of_time.differs_from(of_event) else time


def _last_follow_up_column(columns: Columns, death: str) -> str | None:
    """Return the column of last follow-up, and of several the one that counts from the same start as `death`."""
    same_start = words(death).replace("to death", _TO_LAST)
    return _time_column(columns, death, same_start, *_CENSORED_TIME)


def _other_endpoint(columns: Columns) -> tuple[str, str] | None:
    """A time and a status are paired only if they name the same endpoint."""
    for endpoint in _OTHER_ENDPOINTS:
        event = _event_column(columns, rf"{endpoint}( ?(status|event|censor\w*))?", rf"(status|event) {endpoint}")
        suffixed = rf"{endpoint}( surv(ival)?)?( ?time)?( ?{_UNIT})?"
        time = _time_column(columns, event, suffixed, rf"(time|{_UNIT}) {endpoint}")
        if time and event:
            return time, event
    return None


def _event_column(columns: Columns, *patterns: str) -> str | None:
    return next((name for name in columns.named(*patterns) if 2 <= len(columns.counts(name)) <= 4), None)


def _time_column(columns: Columns, taken: str | None, *patterns: str) -> str | None:
    def holds_times(name: str) -> bool:
        column = columns.column(name)
        try:
            return len(columns.counts(name)) > 2 and 2 * len(try_numbers(column)[1]) < len(column.cells)
        except InputError:  # They are numbers, and `check` says what is unclear about them.
            return True

    return next((name for name in columns.named(*patterns) if name != taken and holds_times(name)), None)


def _date_lines(columns: Columns, event: str | None) -> list[Line] | None:
    def dated(pattern: str) -> str | None:
        found = columns.named(pattern)
        return next((n for n in found if "date" in words(n) or any(map(looks_like_date, columns.counts(n)))), None)

    start, death, last, end = map(dated, (_START, _DEATH, _LAST, _END))
    if not start or not (ended := end or death or last):
        return None
    lines = [Line("start_date", start, "time counts from here"), Line("end_date", ended)]
    if split := last and ended == death:
        lines.append(Line("censored_date", last, "for those who did not have the event"))
    if not any(re.match(r"\d{4}", cell) for cell in columns.counts(start)):
        lines.append(Line("date_order", "day-first", "or month-first; `check` asks if the dates leave it open", False))
    # A date of death says by itself who died, so a status is needed only where it is understood.
    return lines + ([] if split and not (event and _event_value(columns, event)) else _event_lines(columns, event))


def _event_lines(columns: Columns, event: str | None) -> list[Line]:
    values = _event_value(columns, event) if event else []
    seen = f"check this: the column holds {columns.summary(event)}" if event else ""
    return [
        Line("event", event or "vital_status", sure=bool(event)),
        Line("event_value", values if values[1:] else [*values, "?"][0], seen, bool(values)),
    ]


def _event_value(columns: Columns, name: str) -> list[str]:
    """A flag's meaning is proposed only where the column's name gives it, and only if it is a flag."""
    values = {canonical(value): value for value in columns.counts(name)}
    no, yes = {"0", "false", "no", "n"}, {"1", "true", "yes", "y"}
    if not values.keys() <= no | yes:
        return [text for value, text in values.items() if value in EVENT_WORDS or value.startswith("1:")]
    if re.search(r"censor(ed|ship)$", words(name)):
        return [text for value, text in values.items() if value in no]
    if re.search(r"^(os|dss|[pdre]f[si])$|event|dead|death|died|deceased", words(name)) and "censor" not in words(name):
        return [text for value, text in values.items() if value in yes]
    return []
