"""Refusing a covariate that restates the outcome, and so would hand the answer to the models."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from coverslip.cohort.column_names import trait_in
from coverslip.cohort.endpoints import endpoint_in, names_follow_up
from coverslip.cohort.follow_up import ALIVE_WORDS, EVENT_WORDS, share_of_same_times
from coverslip.cohort.values import Column, canonical
from coverslip.errors import InputError
from coverslip.outcomes.classes import Classes
from coverslip.outcomes.outcome import Outcome
from coverslip.outcomes.survival import Survival

# TCGA's `tumor_status` is "with tumor" if the cancer was there at the last follow-up.
_FOLLOW_UP_VALUES = EVENT_WORDS | ALIVE_WORDS | {"with tumor"}
# With fewer samples than these, a real prognostic factor could match the outcome by chance.
_MIN_SAMPLES = 20
_MIN_OF_EACH_OUTCOME = 5
_MIN_SAMPLES_PER_LEVEL = 5
_MIN_DISTINCT_TIMES = 10
# No prognostic factor ranks times so well, or misplaces so few of those who do not have the commonest outcome.
_TIME_CORRELATION = 0.95
_MISPLACED_SHARE = 0.05
# Another endpoint's time is the same for everyone who had neither event, which is usually most.
_SAME_TIME_SHARE = 0.5
# Where it is fewer, the two times still rise together.
_FEWER_SAME_TIMES_SHARE = 0.2
_FEWER_SAME_TIMES_CORRELATION = 0.5
# A level that comes from the outcome holds many patients, so only the commonest are tested.
_LEVELS_TESTED = 5
# With so many patients on each side of a cut-off in time, no prognostic factor keeps the two sides apart.
_MIN_PATIENTS_A_SIDE = 20
# A group in which so many should have been censored has none by chance about once in a thousand cohorts.
_MIN_EXPECTED_CENSORED = 7


def refuse_name_of_outcome(covariate: str, label: str | None) -> None:
    """Refuse a covariate that is named for follow-up, in a study of survival or of a `label` that is so named."""
    is_about_follow_up = not label or endpoint_in(label) is not None or names_follow_up(label)
    if is_about_follow_up and names_follow_up(covariate):
        raise _refusal(covariate, "by its name, it comes from follow-up")


def refuse_restated_outcome(column: Column, coded: np.ndarray | None, outcome: Outcome, label: str | None) -> None:
    """Refuse a covariate whose values give the outcome away. `coded` holds its numbers or ranks, if it is ordered.

    Age, sex, stage, grade and size pass however well they predict, unless the `label` is made from them.
    """
    trait = trait_in(column.name)
    if trait and trait != trait_in(label or ""):
        return
    fault = None
    if isinstance(outcome, Survival):
        fault = _restated_survival(column, coded, outcome)
    elif isinstance(outcome, Classes) and _gives_away(column, coded, outcome.labels):
        fault = f"it tells {label!r} for nearly every sample"
    if fault:
        raise _refusal(column.name, fault)


def _refusal(covariate: str, fault: str) -> InputError:
    return InputError(
        f"The covariate {covariate!r} restates the outcome: {fault}. Remove it from `covariates` under [cohort]. "
        "If it was known when the slide was taken, and does not come from the outcome, list it there in "
        f'`known_at_baseline = ["{covariate}"]` too.'
    )


def _restated_survival(column: Column, coded: np.ndarray | None, survival: Survival) -> str | None:
    if rows := [row for row, cell in enumerate(column.cells) if cell and canonical(cell) in _FOLLOW_UP_VALUES]:
        return f"it holds a status at follow-up, such as {column.where(rows[:1])}"
    if coded is not None and _follows_time(coded, survival):
        return "it follows the time to the event or to the last follow-up"
    if _gives_away(column, coded, survival.event):
        return "it tells for nearly every patient whether they had the event"
    levels = np.array([canonical(cell or "") for cell in column.cells])
    known = levels != ""
    for level, _ in Counter(levels[known].tolist()).most_common(_LEVELS_TESTED):
        members = levels == level
        example = column.where([int(members.argmax())])
        if _are_apart(survival.time[members], survival.time[known & ~members]):
            return f"{example} marks those whose time is below, or above, a cut-off"
        if survival.event[members].all() and _expected_censored(members, survival) >= _MIN_EXPECTED_CENSORED:
            return f"{example} marks only patients who had the event, as a cause of death would"
    return None


def _are_apart(times: np.ndarray, other_times: np.ndarray) -> bool:
    """Tell whether one group's times all come before the other's, as those of short and long survivors do."""
    if min(len(times), len(other_times)) < _MIN_PATIENTS_A_SIDE:
        return False
    return bool(times.max() < other_times.min() or other_times.max() < times.min())


def _expected_censored(members: np.ndarray, survival: Survival) -> float:
    """Return how many of a group would be censored if it had been defined at baseline, as in a log-rank test.

    A group with a truly poor prognosis may have no censored patient, but then its times are too short to expect any.
    """
    censored_times = survival.time[~survival.event]

    def at_risk(times: np.ndarray) -> np.ndarray:
        return len(times) - np.searchsorted(np.sort(times), censored_times)

    return float((at_risk(survival.time[members]) / at_risk(survival.time)).sum())


def _follows_time(values: np.ndarray, survival: Survival) -> bool:
    known = ~np.isnan(values)
    if known.sum() < _MIN_SAMPLES or len(set(survival.time[known])) < _MIN_DISTINCT_TIMES:
        return False
    overall = _rank_correlation(values[known], survival.time[known])
    least_share = _FEWER_SAME_TIMES_SHARE if overall >= _FEWER_SAME_TIMES_CORRELATION else _SAME_TIME_SHARE
    if share_of_same_times(values, survival.time) > least_share and len(set(values[known])) >= _MIN_DISTINCT_TIMES:
        return True
    # The year of diagnosis decides how long the censored were followed, but says little of when the others died.
    events = known & survival.event
    if overall < 0 and events.sum() >= _MIN_OF_EACH_OUTCOME:
        return max(overall, _rank_correlation(values[events], survival.time[events])) <= -_TIME_CORRELATION
    return overall >= _TIME_CORRELATION


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Spearman's correlation. `scipy.stats` has it too, but takes longer to import than `check` to run."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(_mid_ranks(first), _mid_ranks(second))[0, 1])


def _mid_ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2


def _gives_away(column: Column, coded: np.ndarray | None, classes: np.ndarray) -> bool:
    """Tell whether the covariate's levels, its being missing, or cut-offs of its numbers tell the classes."""
    if len(classes) < _MIN_SAMPLES or _outside_commonest(classes) < _MIN_OF_EACH_OUTCOME:
        return False
    levels = [canonical(cell or "") for cell in column.cells]
    if _levels_tell(levels, classes) or _levels_tell([level == "" for level in levels], classes):
        return True
    known = np.array([level != "" for level in levels])
    if not known.all() and known.mean() > 1 / 2:
        rows = np.flatnonzero(known)
        known_column = Column(column.name, [column.cells[row] for row in rows], [column.places[row] for row in rows])
        return _gives_away(known_column, None if coded is None else coded[rows], classes[rows])
    return coded is not None and _cut_offs_tell(coded, classes)


def _outside_commonest(classes: np.ndarray) -> int:
    return len(classes) - max(Counter(classes.tolist()).values())


def _levels_tell(levels: list[str] | list[bool], classes: np.ndarray) -> bool:
    rows_by_level = defaultdict(list)
    for row, level in enumerate(levels):
        rows_by_level[level].append(row)
    if len(rows_by_level) * _MIN_SAMPLES_PER_LEVEL > len(levels):
        return False
    misplaced = sum(_outside_commonest(classes[rows]) for rows in rows_by_level.values())
    return misplaced <= _MISPLACED_SHARE * _outside_commonest(classes)


def _cut_offs_tell(values: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether no two classes overlap in their values, as when a label is a score that was cut in two."""
    if np.isnan(values).any():
        return False
    ranges = sorted((values[classes == name].min(), values[classes == name].max()) for name in set(classes.tolist()))
    return all(lower[1] < upper[0] for lower, upper in pairwise(ranges))
