"""Refusing a covariate whose numbers cannot be what its name says. Each would weaken the clinical baseline."""

import re
from dataclasses import dataclass

import numpy as np

from coverslip.cohort.column_names import trait_in, words
from coverslip.cohort.quantities import read_quantities, unit_in
from coverslip.cohort.values import Column
from coverslip.errors import InputError
from coverslip.outcomes.survival.outcome import DAYS_IN

MAX_AGE_YEARS = 120
_CODES_FOR_MISSING = (-9999, -999, -99, -9, 999, 9999, 99999)
# One of these is a true value unless it is this many times the largest of the rest.
_CODE_RATIO = 4
# The most that each can be, in any of its usual units.
_CEILINGS = {
    r"bmi|body mass index": 200,
    r"(ki ?67|purity|cellularity)( index| percent\w*| pct)?": 100,
    r"((tumou?r|lesion) (size|diameter)|size|diameter|breslow( depth| thickness)?)( in)?( [cm]m)?": 1000,
    r"ecog( ps| score| performance status)?": 5,
    r"(karnofsky|kps)( performance)?( score| status)?": 100,
}
# With one of these words, a column is computed from the age, or is the age of something other than the patient.
_NO_PLAIN_AGE = re.compile(
    r"\b(squared?|sq|age2|2|cubed|x|by|times|interaction|diff\w*|gap|accel\w*|block|slide|sample)\b"
)
# A column with at least this share of each sign has been centred.
_CENTRED_SHARE = 0.2
_ADULT_YEARS = 15
# Ages in one unit leave no gap as wide as this ratio. A lost decimal point, or a second unit, does.
_GAP_RATIO = 2.5
# So many ages below a gap are no accident of a small cohort.
_CLUSTER_SIZE = 3
# Children's ages in months run on past MAX_AGE_YEARS, but end by this.
_CHILDHOOD_MONTHS = 360
# Nor do they jump there by more than this, unless most are infants, and the older ones few and far between.
_NEXT_AGE_RATIO = 1.25
_INFANCY_MONTHS = 30


@dataclass(frozen=True)
class Doubt:
    """Numbers that are probably wrong, though they could be right."""

    rows: list[int]
    cause: str

    def refusal(self, column: Column) -> str:
        return (
            f"The covariate {column.name!r} has {column.where(self.rows)}, which {self.cause}. "
            "Correct or empty those cells."
        )


def require_possible_ages(column: Column, covariate: str) -> None:
    """Refuse ages that nobody reaches, if `covariate`, the name under which the column is used, is that of an age."""
    reading = read_quantities(column)
    sizes = np.abs(reading.values)
    rows = _rows(sizes > _oldest(reading.unit or unit_in(column.name)))
    if rows and _is_plain_age(covariate):
        # Where most of the ages are impossible, the largest show the cause best.
        rows.sort(key=lambda row: -sizes[row])
        cause = "cannot be an age. It may have lost its decimal point, or be a code for a missing value"
        raise InputError(Doubt(rows, cause).refusal(column))


def find_doubt(column: Column, covariate: str, trusted: np.ndarray | None = None) -> Doubt | None:
    """Return the first doubt about a column that is used under the name `covariate`. `trusted` marks rows to spare."""
    reading = read_quantities(column)
    values = reading.values
    suspects = {
        "looks like a code for a missing value": _codes_for_missing(values),
        "is outside the range of such a measurement. It may have lost its decimal point": _too_large(values, covariate),
    }
    if _is_plain_age(covariate):
        cause = "does not fit the other ages. It may have lost its decimal point, or be in another unit"
        suspects[cause] = _odd_ages(values, reading.unit or unit_in(column.name))
    for cause, suspect in suspects.items():
        if rows := _rows(suspect if trusted is None else suspect & ~trusted):
            return Doubt(rows, cause)
    return None


def _is_plain_age(name: str) -> bool:
    return trait_in(name) == "age" and not _NO_PLAIN_AGE.search(words(name))


def _rows(mask: np.ndarray) -> list[int]:
    return list(np.flatnonzero(mask).tolist())


def _oldest(unit: str | None) -> float:
    """Return the greatest age in a unit. With none, ages may be in days."""
    return MAX_AGE_YEARS * DAYS_IN["years"] / DAYS_IN.get(unit or "days", 1.0)


def _codes_for_missing(values: np.ndarray) -> np.ndarray:
    coded = np.isin(values, _CODES_FOR_MISSING)
    others = values[~coded & ~np.isnan(values)]
    if not len(others):
        return np.zeros(len(values), bool)
    far_off = np.abs(values) > _CODE_RATIO * np.abs(others).max()
    lone_negative = (values < 0) & (others >= 0).all()
    return coded & (far_off | lone_negative)


def _is_centred(values: np.ndarray) -> bool:
    return bool(min((values < 0).sum(), (values > 0).sum()) >= _CENTRED_SHARE * (~np.isnan(values)).sum())


def _too_large(values: np.ndarray, name: str) -> np.ndarray:
    ceiling = next((most for pattern, most in _CEILINGS.items() if re.fullmatch(pattern, words(name))), None)
    return values > (ceiling or np.inf)


def _odd_ages(values: np.ndarray, unit: str | None) -> np.ndarray:
    """Mark the ages that have another sign or scale than the rest. Days to birth are all negative."""
    sizes = np.abs(values)
    positive_sizes = sizes[sizes > 0]
    odd = np.zeros(len(values), bool)
    if not len(positive_sizes):
        return odd
    if np.median(positive_sizes) >= _ADULT_YEARS and not _is_centred(values):
        odd |= values * np.sign(np.nanmedian(values)) < 0
    is_adult_cohort = positive_sizes.min() >= _ADULT_YEARS * DAYS_IN["years"] / DAYS_IN.get(unit or "years", 1.0)
    if is_adult_cohort and len(positive_sizes) > len(values) / 2 and _spans_adults(positive_sizes):
        odd |= values == 0
    return odd if unit in DAYS_IN else odd | _on_another_scale(sizes)


def _spans_adults(ages: np.ndarray) -> bool:
    """Tell whether the oldest is at most as many times the youngest as among adults, in whatever unit."""
    return bool(ages.max() <= ages.min() * MAX_AGE_YEARS / _ADULT_YEARS)


def _on_another_scale(ages: np.ndarray) -> np.ndarray:
    """Mark the ages that are not in the unit of the rest, where nothing says if that is years, months or days."""
    as_years = ages[ages <= MAX_AGE_YEARS]
    beyond = ages[ages > MAX_AGE_YEARS]
    if not len(beyond):
        return np.zeros(len(ages), bool)
    if len(as_years) >= len(beyond):
        has_infants = np.percentile(as_years, 25) < _INFANCY_MONTHS
        runs_on = beyond.min() <= as_years.max() * (_GAP_RATIO if has_infants else _NEXT_AGE_RATIO)
        are_months = runs_on and beyond.max() <= _CHILDHOOD_MONTHS
        return (ages > MAX_AGE_YEARS) & (not are_months)
    ordered = np.sort(ages[ages >= _ADULT_YEARS])
    for place in np.flatnonzero(ordered[1:] >= _GAP_RATIO * ordered[:-1]) + 1:
        below, above = np.split(ordered, [place])
        is_lone_age_in_years = below.max() <= MAX_AGE_YEARS and _spans_adults(above)
        if is_lone_age_in_years:
            return (ages >= _ADULT_YEARS) & (ages <= below.max())
        if len(below) >= _CLUSTER_SIZE and _spans_adults(below):
            return ages >= above.min()
    return np.zeros(len(ages), bool)
