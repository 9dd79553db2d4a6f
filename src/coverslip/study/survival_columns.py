"""Survival, from the columns that `[outcome]` names."""

import numpy as np

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.follow_up import read_events, read_follow_up, time_unit_in
from coverslip.outcomes.survival import Survival, SurvivalTarget
from coverslip.outcomes.survival.outcome import default_horizons
from coverslip.study.file.outcome import OutcomeSection


def read_survival(stated: OutcomeSection, clinical: Clinical, patients: list[str]) -> tuple[Survival, dict[int, str]]:
    status = clinical.column(stated.event, patients)
    event = read_events(status, stated.event_value, stated.censored_value)
    # Each column is read only for the patients it speaks of: the dead may have several follow-up rows that disagree.
    uses = (
        [(stated.time, event == 1), (stated.censored_time, event == 0)]
        if stated.censored_time
        else [(stated.time, event >= 0)]
    )
    times = [clinical.column(name, np.where(used, patients, "").tolist()) for name, used in uses]
    time, reasons = read_follow_up(event, status, times[0], times[1] if len(times) > 1 else None)
    unit = stated.time_unit or time_unit_in(stated.time)
    horizons = default_horizons(unit) if stated.horizons is None else tuple(sorted(set(map(float, stated.horizons))))
    return Survival(time, event == 1, SurvivalTarget(unit, horizons)), reasons
