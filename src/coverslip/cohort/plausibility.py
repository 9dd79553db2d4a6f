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
_ADULT_DAYS = _ADULT_YEARS * DAYS_IN["years"]
# Years are multiplied by one of these in months, in days, or when they lose one decimal or two.
_SCALES = (12, DAYS_IN["years"], 10, 100)
# Between these lie few ages in years, and few that have lost a decimal point.
_GAP_START = 95
_GAP_END = 250
# So many ages below that gap, and so many times those within it, are no accident of a small cohort.
_CLUSTER_SIZE = 3
_CLUSTER_RATIO = 8
# Children's ages in months run on past MAX_AGE_YEARS, but end by this.
_CHILDHOOD_MONTHS = 360
# They jump there by at most the first ratio. If many are infants, the older ones are sparse, and the second holds.
_NEXT_AGE_RATIO = 1.25
_NEXT_SPARSE_AGE_RATIO = 2.5
_INFANCY_MONTHS = 30
# Three in four patients of an adult cohort are older than this.
_MOSTLY_ADULT_YEARS = 30
# GDC's column is in days, although its name does not say so.
_GDC_AGE = re.compile(r"(diagnoses )?age at diagnosis")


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
        unit = reading.unit or unit_in(column.name)
        if not unit and not _GDC_AGE.fullmatch(words(column.name)):
            cause = "may be an adult's age that has lost its decimal point, or a young patient's age in days"
            suspects[cause] = _in_hundredths(values)
        cause = "does not fit the other ages. It may have lost its decimal point, or be in another unit"
        suspects[cause] = _odd_ages(values, unit)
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


def _in_hundredths(ages: np.ndarray) -> np.ndarray:
    """Mark a column that reads as adults' ages with two decimals and no point, such as 6325 for 63.25."""
    known = ages[~np.isnan(ages)]
    return (ages > MAX_AGE_YEARS) & (len(known) > 0 and _are_adults(known / 100))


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
    if len(as_years) < len(beyond):
        return _among_large_ages(ages)
    has_infants = np.percentile(as_years, 25) < _INFANCY_MONTHS
    runs_on = beyond.min() <= as_years.max() * (_NEXT_SPARSE_AGE_RATIO if has_infants else _NEXT_AGE_RATIO)
    are_months = runs_on and beyond.max() <= _CHILDHOOD_MONTHS
    return (ages > MAX_AGE_YEARS) & (not are_months)


def _among_large_ages(ages: np.ndarray) -> np.ndarray:
    """Mark the ages on another scale than the rest, where most are too large to be years.

    Children's ages in days are spread evenly over all these scales, so only a cluster or a stray value is marked.
    """
    beyond = ages[ages > MAX_AGE_YEARS]
    could_be_years = (ages >= _ADULT_YEARS) & (ages <= MAX_AGE_YEARS)
    are_adults = any(_are_adults(beyond / scale) for scale in _SCALES) or beyond.min() >= _ADULT_DAYS
    if are_adults and could_be_years.any():
        return could_be_years
    # The second scale is that of tenths of a year, and nearly that of months.
    for scale in (1, 10):
        if _cluster_as_adults(ages / scale):
            smaller = (ages > 0) & (ages <= MAX_AGE_YEARS * scale)
            larger = ages > MAX_AGE_YEARS * scale
            return min(smaller, larger, key=np.count_nonzero)
    return np.zeros(len(ages), bool)


def _are_adults(years: np.ndarray) -> bool:
    return bool(np.percentile(years, 25) >= _MOSTLY_ADULT_YEARS and years.max() <= MAX_AGE_YEARS)


def _cluster_as_adults(years: np.ndarray) -> bool:
    """Tell whether some values are the usual ages of adults, and a nearly empty stretch parts them from larger ones."""
    usual = np.count_nonzero((years >= _MOSTLY_ADULT_YEARS) & (years < _GAP_START))
    in_gap = np.count_nonzero((years >= _GAP_START) & (years < _GAP_END))
    is_cluster = usual >= _CLUSTER_SIZE and usual >= _CLUSTER_RATIO * in_gap
    return bool(is_cluster and (years >= _GAP_END).any())
