"""Reading survival from a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.cohort.column_names import words
from coverslip.cohort.reasons import detailed
from coverslip.cohort.values import Column, canonical
from coverslip.errors import InputError
from coverslip.outcomes.survival.outcome import DAYS_IN
from coverslip.text import some

EVENT_WORDS = frozenset({"dead", "deceased", "died", "death", "expired", "1:deceased"})
ALIVE_WORDS = frozenset({"alive", "living", "0:living"})
CENSORED_WORDS = ALIVE_WORDS | {"censored", "0:censored"}
MAX_YEARS = 100
_SUSPECT_SHARE, _SUSPECT_COUNT = 0.5, 5
_NO_UNIT = re.compile(r"\d+ ?(day|week|month|year)s?|(day|week|month|year) ?(\d+|zero|one)\b|(birth|to)day")
_ABBREVIATIONS = {"yrs": "years", "yr": "year", "mos": "months", "mths": "months", "wks": "weeks"}
_ORIGIN = re.compile(r"\b(?:from|since|after)\b")
# Tables round their months, and take one for 30 days or for 30.44.
_ROUNDING = 0.03


@dataclass(frozen=True)
class Times:
    """Each sample's time, and the cells that it came from."""

    values: np.ndarray
    column: Column
    start: Column | None = None

    def fault(self, row: int) -> str | None:
        if np.isnan(self.values[row]):
            return f"{(self.start if self.start and self.column.cells[row] else self.column).name} is missing"
        if self.values[row] >= 0:
            return None
        if self.start:
            ends, starts = self.column.where([row]), self.start.where([row])
            cause = "the time is negative"
            detail = f"{self.column.name} is {ends}, and {self.start.name} is later, {starts}"
        else:
            cause = f"{self.column.name} is negative"
            detail = self.column.where([row])
        return detailed(f"{cause}: {detail}", cause=cause)


def read_events(status: Column, event_values: Sequence[object], censored_values: Sequence[object]) -> np.ndarray:
    """1 for an event, 0 for censored and NaN for missing. A status is never taken for censored on a guess."""
    cells = [canonical(cell or "") for cell in status.cells]
    events, seen = {canonical(value) for value in event_values}, set(cells) - {""}
    if not events & seen:
        raise InputError(
            f"No patient has {status.name!r} equal to {some(map(repr, event_values))}. "
            f"Set `event_value` to one of its values: {some(sorted({cell for cell in status.cells if cell}), 8)}."
        )
    censored = {canonical(value) for value in censored_values} or _implied_censored(status, cells, events)
    if unknown := [row for row, cell in enumerate(cells) if cell and cell not in events | censored]:
        raise InputError(
            f"{status.name!r} has values that may or may not be events: {status.where(unknown)}. "
            "Correct them, or list them in `event_value` or `censored_value` under [outcome]."
        )
    return np.array([1.0 if cell in events else 0.0 if cell in censored else np.nan for cell in cells])


def _implied_censored(status: Column, cells: list[str], events: set[str]) -> set[str]:
    others = set(cells) - events - {""}
    if events <= CENSORED_WORDS:
        raise InputError(
            f"`event_value` is {some(sorted(events))}, which means that there was no event. Set it to the value of "
            f"{status.name!r} for those who had one: {some(sorted(others))}."
        )
    if not others and cells.count("") >= _SUSPECT_COUNT:
        raise InputError(
            f"{status.name!r} holds only events, and is empty for {cells.count('')} patients. "
            'If empty means that there was no event, set `censored_value = ""` under [outcome].'
        )
    if len(others) > 1 or (events & EVENT_WORDS and others & EVENT_WORDS):
        return others & CENSORED_WORDS or {max(sorted(others), key=cells.count)} - EVENT_WORDS
    return others


def read_follow_up(event: np.ndarray, time: Times, censored: Times | None) -> tuple[np.ndarray, dict[int, str]]:
    """Each sample's time, and the reason for each that has a status but no usable time."""
    sources = [censored if censored and flag == 0 else time for flag in event]
    times = np.array([source.values[row] for row, source in enumerate(sources)])
    reasons = {row: why for row, own in enumerate(sources) if event[row] >= 0 and (why := own.fault(row))}
    if _mostly(times < 0, event >= 0):
        raise InputError(
            f"Most times are negative. For the first, {reasons[int(np.argmax((times < 0) & (event >= 0)))]}. "
            "Check the columns named under [outcome]."
        )
    lacking = ~(times > 0)
    key, own = ("censored_date", "end_date") if time.start else ("censored_time", "time")
    if _mostly(lacking, event == 0):
        raise InputError(
            f"{(lacking & (event == 0)).sum()} of the {(event == 0).sum()} censored patients have a time of 0, or "
            f"none, in {(censored or time).column.name!r}, so it seems to hold only the times of events. They need the "
            f"time of their last follow-up: if another column has it, name that as `{key}` under [outcome]."
        )
    if _mostly(lacking, event == 1):
        raise InputError(
            f"{(lacking & (event == 1)).sum()} of the {(event == 1).sum()} patients with an event have a time of 0, or "
            f"none, in {time.column.name!r}, so it seems to hold only last follow-ups. Under [outcome], name it as "
            f"`{key}`, and the column for the event as `{own}`."
        )
    return times, reasons


def _mostly(fault: np.ndarray, among: np.ndarray) -> bool:
    count = (fault & among).sum()
    return bool(count >= _SUSPECT_COUNT and count > _SUSPECT_SHARE * among.sum())


def require_a_lifetime(times: Times, unit: str) -> None:
    if rows := np.flatnonzero(times.values * DAYS_IN[unit] > MAX_YEARS * DAYS_IN["years"]).tolist():
        raise InputError(
            f"{times.column.name!r} gives times of over {MAX_YEARS} years: {times.column.where(rows)}. "
            + ("Correct those dates." if times.start else f"Correct or empty them, or check that they are in {unit}.")
        )


def time_unit_in(column: str) -> str | None:
    """Return the one unit in a column's name. The 5 years of `os_5year`, and the day of `from_day0`, are no unit."""
    spelled_out = " ".join(_ABBREVIATIONS.get(word, word) for word in words(column).split())
    name = _NO_UNIT.sub(" ", spelled_out)
    measure = _ORIGIN.split(name)[0]
    for text, ending in ((measure, ""), (name, "s"), (name, "")):
        units = [unit for unit in DAYS_IN if unit.removesuffix("s") + ending in text]
        if len(units) == 1:
            return units[0]
    return None


def share_of_same_times(first: np.ndarray, second: np.ndarray) -> float:
    """Return the share of rows, among those that have both, in which two times are the same but for their unit."""
    known = (first > 0) & (second > 0)
    if not known.any():
        return 0.0
    ratios = first[known] / second[known]
    factors = {one / other for one in DAYS_IN.values() for other in DAYS_IN.values()}
    return max(float(np.isclose(ratios, factor, rtol=_ROUNDING, atol=0).mean()) for factor in factors)
