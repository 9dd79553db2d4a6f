"""Splits that are repeated draws, which may score a patient several times or never, as `check` and reports tell it."""

import numpy as np

from coverslip.study.planning.plan import Plan
from coverslip.text import some

NEVER_SCORED = "never scored: `splits` has them only in training sets"
_MOST_LISTED = 200
"""Beyond this, a list of ids would bury the rest of what `check` says."""


def times_scored(plan: Plan) -> np.ndarray:
    """Return how many splits score each sample of the cohort. The final split scores the hold-out set."""
    rows = np.concatenate([split.scored for split in plan.splits])
    return np.bincount(rows, minlength=len(plan.cohort.samples))


def never_scored_rows(plan: Plan) -> np.ndarray:
    """Return the rows of the samples that models train on, but that no split scores."""
    if not plan.listed:
        return np.empty(0, int)
    return np.flatnonzero(times_scored(plan) == 0)


def never_scored_patients(plan: Plan) -> list[str]:
    """Return the ids of the patients whom models train on, but whom no split scores."""
    return np.unique(plan.cohort.samples.patients[never_scored_rows(plan)]).tolist()


def draw_facts(plan: Plan) -> dict[str, str]:
    """Return who is scored repeatedly and who never, by title. Ordinary folds have no such facts."""
    facts = {}
    times = times_scored(plan)
    if repeated := set(plan.cohort.samples.patients[times > 1]):
        facts["Repeated draws"] = (
            f"the folds overlap: {len(repeated)} patient(s) are scored more than once, up to {times.max()} times. "
            "Each counts as one patient"
        )
    if never_scored := never_scored_patients(plan):
        facts["Never scored"] = f"{len(never_scored)} patient(s), who only train: {some(never_scored, _MOST_LISTED)}"
    return facts


def draw_cautions(plan: Plan) -> list[str]:
    """Return a caution if the results describe only a part of the cohort."""
    never_scored = never_scored_patients(plan)
    if not never_scored:
        return []
    total = len(set(plan.cohort.samples.patients))
    return [
        f"{len(never_scored)} of the {total} patients are never scored, since `splits` has them only in training "
        f"sets. The results describe the other {total - len(never_scored)}. To score everyone, remove `splits` from "
        "[validation]."
    ]
