"""Survival, from the columns that `[outcome]` names."""

import re

import numpy as np

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.dates import looks_like_date, read_dates
from coverslip.cohort.follow_up import (
    ALIVE_WORDS,
    Times,
    read_events,
    read_follow_up,
    require_a_lifetime,
    time_unit_in,
)
from coverslip.cohort.reasons import detailed
from coverslip.cohort.values import Column, canonical, numbers
from coverslip.errors import InputError
from coverslip.outcomes.survival import Survival, SurvivalTarget
from coverslip.outcomes.survival.outcome import DAYS_IN, default_horizons
from coverslip.study.file.outcome import OutcomeSection
from coverslip.study.planning.endpoint_columns import require_one_endpoint
from coverslip.text import some

_DOUBT = {"?", "??", "???", "unknown", "not known"}


def read_survival(stated: OutcomeSection, clinical: Clinical, patients: list[str]) -> tuple[Survival, dict[int, str]]:
    """Each sample's outcome, and the reason for each that has none."""
    event, reasons = (_stated_events if stated.event else _dated_events)(stated, clinical, patients)
    require_one_endpoint(stated, clinical)
    unit, split = _unit(stated, clinical), stated.censored_time or stated.censored_date

    def read(name: str, used: np.ndarray) -> Times:
        # A column is read only for the patients it speaks of: the dead may have several follow-up rows that disagree.
        return _times(stated, clinical, name, np.where(used, patients, "").tolist(), unit)

    ended = read(stated.time or stated.end_date, event == 1 if split else event >= 0)
    time, faults = read_follow_up(event, ended, read(split, event == 0) if split else None)
    if negative := [f"{clinical.patients[patients[row]]} ({why})" for row, why in faults.items() if time[row] < 0]:
        clinical.warn(f"Patients with a negative time are left out: {some(dict.fromkeys(negative))}.")
    horizons = default_horizons(unit) if stated.horizons is None else tuple(sorted(set(map(float, stated.horizons))))
    return Survival(time, event == 1, SurvivalTarget(unit, horizons)), faults | reasons


def _stated_events(stated: OutcomeSection, clinical: Clinical, keys: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    clinical.require_values(stated.event, stated.event_value, "`event_value` under [outcome]")
    status = clinical.column(stated.event, keys)
    event = read_events(status, stated.event_value, stated.censored_value)
    if canonical(stated.event) in ("censored", "censorship") and {"1", "true"} & set(
        map(canonical, stated.event_value)
    ):
        clinical.warn(
            f"In a column named {stated.event!r}, {some(stated.event_value)} usually means that the event was not "
            "seen. Check `event_value` under [outcome]."
        )
    doubtful = clinical.saying(stated.event, _DOUBT)
    event[[key in doubtful and not cell for key, cell in zip(keys, status.cells, strict=True)]] = np.nan
    reasons = dict.fromkeys(np.flatnonzero(np.isnan(event)).tolist(), f"{status.name} is missing")
    name = stated.time or stated.end_date
    if (stated.censored_time or stated.censored_date) and re.search("death|died|dod", name.casefold()):
        reasons |= _alive_yet_dead(clinical, keys, status, name)
        event[list(reasons)] = np.nan
    return event, reasons


def _alive_yet_dead(clinical: Clinical, keys: list[str], status: Column, name: str) -> dict[int, str]:
    alive = [canonical(cell or "") in ALIVE_WORDS for cell in status.cells]
    death = clinical.column(name, np.where(alive, keys, "").tolist())
    rows = [row for row, cell in enumerate(death.cells) if cell and canonical(cell) not in ("0", "nat")]
    fault = f"{status.name!r} says that they are alive, but {name!r} has {death.where(rows)}"
    if 2 * len(rows) > sum(alive):
        raise InputError(f"For {len(rows)} patients, {fault}. Empty those cells, or name another column.")
    if rows:
        clinical.warn(f"{len(rows)} patient(s) are left out: {fault}.")
    cause = f"{status.name} says that they are alive, but {name} has a value"
    return {
        row: detailed(f"{status.name} is {status.cells[row]}, but {name} is {death.where([row])}", cause=cause)
        for row in rows
    }


def _dated_events(stated: OutcomeSection, clinical: Clinical, keys: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    """With no status, to have a date for the event is to have had it."""
    ends = clinical.column(stated.end_date, keys)
    event = 1.0 - np.isnan(read_dates(ends, clinical.whole(stated.end_date), stated.date_order))
    doubtful = clinical.saying(stated.end_date, _DOUBT)
    rows = [row for row, key in enumerate(keys) if key in doubtful and not event[row]]
    event[rows] = np.nan
    return event, dict.fromkeys(rows, f"{stated.end_date} is unknown, and no `event` column says if there was one")


def _unit(stated: OutcomeSection, clinical: Clinical) -> str | None:
    if stated.start_date:
        return stated.time_unit or "days"
    named, other = time_unit_in(stated.time), time_unit_in(stated.censored_time or "")
    if named and other and named != other:
        raise InputError(
            f"By their names, {stated.time!r} is in {named} and {stated.censored_time!r} is in {other}. "
            "Give both in one unit."
        )
    if named and stated.time_unit and named != stated.time_unit:
        clinical.warn(f"`time_unit` is {stated.time_unit}, but the column is named {stated.time!r}. Check the unit.")
    return stated.time_unit or named


def _times(stated: OutcomeSection, clinical: Clinical, name: str, keys: list[str], unit: str | None) -> Times:
    column = clinical.column(name, keys)
    if stated.start_date:
        start = clinical.column(stated.start_date, keys)
        ends, starts = (read_dates(own, clinical.whole(own.name), stated.date_order) for own in (column, start))
        times = Times((ends - starts) / DAYS_IN[unit or "days"], column, start)
    elif dated := [row for row, cell in enumerate(column.cells) if cell and looks_like_date(cell)]:
        raise InputError(
            f"{name!r} should hold lengths of time, but has dates: {column.where(dated)}. Correct them, or for a time "
            "between two dates set `start_date` and `end_date` under [outcome] in place of `time`."
        )
    else:
        times = Times(numbers(column), column)
    if unit:
        require_a_lifetime(times, unit)
    return times
