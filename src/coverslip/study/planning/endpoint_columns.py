"""Which endpoint the columns of `[outcome]` record, and whether they agree on it."""

import numpy as np

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.column_names import trait_in, words
from coverslip.cohort.endpoints import Endpoint, endpoint_in, endpoint_of_events, names_follow_up
from coverslip.cohort.follow_up import share_of_same_times
from coverslip.cohort.values import Column, try_numbers
from coverslip.errors import InputError
from coverslip.study.file.outcome import OutcomeSection

# Two columns of one time may still differ in a few corrected rows.
_SAME_TIME_SHARE = 0.95
# A column with more distinct numbers than a status has holds times.
_MAX_STATUSES = 4
_RENAME = "If a name misleads, rename that column."


def require_one_endpoint(stated: OutcomeSection, clinical: Clinical) -> None:
    """Refuse a time and an event that belong to different endpoints, such as `OS.time` and `PFI`."""
    time = stated.time or stated.end_date
    of_time = endpoint_in(time)
    of_event = endpoint_of_events(stated.event, stated.event_value)
    if not of_event:
        return
    # Every kind of death is counted to the same time, so that only the table can show two of them to differ.
    both_deaths = of_time is not None and of_time.is_death and of_event.is_death
    if of_time and of_time.differs_from(of_event) and not both_deaths:
        partner = next(iter(_times_of(of_event, clinical)), None)
        example = f", such as {partner!r} for the time" if partner else ""
        raise InputError(
            f"{time!r} is a time of {of_time.name}, but the event ({stated.event_rule}) is that of {of_event.name}. "
            f"Under [outcome], name a time and an event of one endpoint{example}. {_RENAME}"
        )
    is_doubtful = of_time.differs_from(of_event) if of_time else not of_event.is_death
    if is_doubtful and stated.time and not stated.censored_time:
        _require_the_events_time(stated, of_event, clinical)


def _require_the_events_time(stated: OutcomeSection, endpoint: Endpoint, clinical: Clinical) -> None:
    """Refuse a time that differs from every time that the table has for the event's endpoint."""
    partners = _times_of(endpoint, clinical)
    times = _numbers_by_patient(clinical, stated.time)
    shares = [share_of_same_times(_numbers_by_patient(clinical, partner), times) for partner in partners]
    if partners and max(shares) < _SAME_TIME_SHARE:
        raise InputError(
            f"The event ({stated.event_rule}) is that of {endpoint.name}, whose time the table has in {partners[0]!r}, "
            f"and {stated.time!r} differs from that. Under [outcome], name a time and an event of one endpoint. "
            + _RENAME
        )


def _times_of(endpoint: Endpoint, clinical: Clinical) -> list[str]:
    """Return the columns that hold times of an endpoint."""
    named = [name for name in clinical.names if endpoint_in(name) == endpoint and names_follow_up(name)]
    lengths = [name for name in named if trait_in(name) != "age" and "date" not in words(name).split()]
    numbers = {name: _numbers_by_patient(clinical, name) for name in lengths}
    return [name for name, values in numbers.items() if len(set(values[~np.isnan(values)])) > _MAX_STATUSES]


def _numbers_by_patient(clinical: Clinical, name: str) -> np.ndarray:
    """Return one number of each patient's, or NaN. A column that the study does not use may have any fault."""
    try:
        cells = {patient: cell for patient, cell, _ in clinical.listed(name)}
        patients = list(clinical.patients)
        return try_numbers(Column(name, [cells.get(patient) for patient in patients], patients))[0]
    except InputError:
        return np.full(len(clinical.patients), np.nan)
