"""Reading survival from a table."""

from collections.abc import Sequence

import numpy as np

from coverslip.cohort.values import Column, canonical, numbers
from coverslip.errors import InputError
from coverslip.outcomes.survival.outcome import DAYS_IN
from coverslip.text import some

EVENT_WORDS = frozenset({"dead", "deceased", "died", "death", "1:deceased"})
CENSORED_WORDS = frozenset({"alive", "living", "censored", "0:living", "0:censored"})
_SUSPECT_SHARE, _SUSPECT_COUNT = 0.5, 5


def read_events(status: Column, event_values: Sequence[object], censored_values: Sequence[object]) -> np.ndarray:
    """1 for an event, 0 for censored and NaN for missing. A status is never taken for censored on a guess."""
    cells = [None if cell is None else canonical(cell) for cell in status.cells]
    events, seen = {canonical(value) for value in event_values}, {cell for cell in cells if cell is not None}
    if not events & seen:
        raise InputError(
            f"No patient has {status.name!r} equal to {some(map(repr, event_values))}. "
            f"Set `event_value` to one of its values: {some(sorted({cell for cell in status.cells if cell}), 8)}."
        )
    censored = {canonical(value) for value in censored_values} or seen - events
    if not censored_values and (len(censored) > 1 or (events & EVENT_WORDS and censored & EVENT_WORDS)):
        commonest = max(sorted(censored), key=cells.count)
        censored = censored & CENSORED_WORDS or {commonest} - EVENT_WORDS
    if unknown := [row for row, cell in enumerate(cells) if cell is not None and cell not in events | censored]:
        raise InputError(
            f"{status.name!r} has values that may or may not be events: {status.where(unknown)}. "
            "Correct them, or list them in `event_value` or `censored_value` under [outcome]."
        )
    return np.array([np.nan if cell is None else float(cell in events) for cell in cells])


def read_follow_up(
    event: np.ndarray, status: Column, time: Column, censored_time: Column | None
) -> tuple[np.ndarray, dict[int, str]]:
    """Each sample's time, and the reason for each that has no usable outcome."""
    sources = [censored_time if censored_time and flag == 0 else time for flag in event]
    times = np.where(event == 0, numbers(censored_time), numbers(time)) if censored_time else numbers(time)
    empty = (event == 0) & ~(times > 0)
    if empty.sum() >= _SUSPECT_COUNT and empty.sum() > _SUSPECT_SHARE * (event == 0).sum():
        raise InputError(
            f"{empty.sum()} of the {(event == 0).sum()} censored patients have a time of 0, or none, in "
            f"{(censored_time or time).name!r}, so it seems to hold only the times of events. They need the time of "
            "their last follow-up: if another column has it, name that as `censored_time` under [outcome]."
        )
    reasons = {}
    for row, source in enumerate(sources):
        if np.isnan(event[row]) or np.isnan(times[row]):
            reasons[row] = f"{(status if np.isnan(event[row]) else source).name} is missing"
        elif times[row] < 0:
            reasons[row] = f"{source.name} is negative: {source.where([row])}"
    return times, reasons


def time_unit_in(column: str) -> str | None:
    return next((unit for unit in DAYS_IN if unit[:-1] in column.casefold()), None)
