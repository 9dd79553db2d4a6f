"""Numbers that are typed with their units, such as `63 y` and `2.5 cm`."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from coverslip.cohort.column_names import trait_in, words
from coverslip.cohort.values import Column, try_numbers
from coverslip.errors import InputError
from coverslip.outcomes.survival.outcome import DAYS_IN
from coverslip.text import fold_text

_SPELLINGS = {
    "years": r"(y|yrs?|years?)([ -]old| of age)?|y[./]?o|jahre?|ans|años|anos|anni|jaar|岁|歳",
    "months": r"(mos?|mths?|months?)([ -]old)?",
    "weeks": r"(w|wks?|weeks?)([ -]old)?",
    "days": r"(d|days?)([ -]old)?",
    "mm": r"mm|millimet(er|re)s?",
    "cm": r"cms?|centimet(er|re)s?",
    "m": r"m",
    "g": r"g|grams?",
    "kg": r"kgs?",
    "lb": r"lbs?",
}
# Each holds the size of units that convert into one another.
_SCALES = (DAYS_IN, {"mm": 1.0, "cm": 10.0, "m": 1000.0}, {"g": 1.0, "kg": 1000.0, "lb": 453.59237})
_WITH_UNIT = re.compile(r"(?P<number>[-+−]?[\d.,]*\d)[ -]?(?P<unit>[^\W\d_].*?)\.?")
# The ends of 1e5 and of 7th.
_NO_UNIT = re.compile(r"e[-+]?\d+|st|nd|rd|th")
# A unit such as ng/mL is taken as typed. A single letter may as well be part of a code, as in 1p or 40x.
_OTHER_UNIT = re.compile(r"\S{2,}")
# Tables that protect privacy give one value for every age over 89. TCGA writes it as 90.
_OLDEST = re.compile(r"(> ?89|(>=?|≥) ?90|90 ?\+|(over|above) (89|90))( ?y\w*)?|90( y\w*)? (or|and) (older|over|above)")
_OLDEST_AGE = "90 years"
# Numbers with a unit share it with the bare ones only if they lie within this factor of the bare ones' range.
_SAME_SCALE = 1.5


@dataclass(frozen=True, eq=False)
class Quantities:
    """A column's numbers, all in one unit."""

    values: np.ndarray
    """NaN where a cell is missing or is a misfit."""
    unit: str | None
    """None if no cell names one."""
    misfits: list[int]
    """The rows that hold no number, or one whose unit does not convert."""


def read_quantities(column: Column, unit: str | None = None) -> Quantities:
    """Return a column's numbers in `unit`, or else in the unit of its name, or else in that of most of its cells."""
    is_age = trait_in(column.name) == "age"
    parts = {cell: _split(cell, is_age=is_age) for cell in set(column.cells) if cell}
    bare_numbers = replace(column, cells=[parts[cell][0] if cell else None for cell in column.cells])
    values, misfits = try_numbers(bare_numbers)
    units = {
        row: cell_unit
        for row, cell in enumerate(column.cells)
        if cell and (cell_unit := parts[cell][1]) and not np.isnan(values[row])
    }
    if not units:
        return Quantities(values, None, misfits)

    named_unit = unit_in(column.name)
    commonest = Counter(units.values()).most_common(1)[0][0]
    if named_unit and _factor(commonest, named_unit) is None:
        named_unit = None
    unit = unit or named_unit or commonest
    if not named_unit:
        misfits += _at_odds_with_bare_numbers(values, units, is_age=is_age)
    for row in np.flatnonzero(~np.isnan(values)).tolist():
        factor = _factor(units.get(row, named_unit or commonest), unit)
        if factor is None:
            misfits.append(row)
        else:
            values[row] *= factor
    values[misfits] = np.nan
    return Quantities(values, unit, sorted(set(misfits)))


def quantities(column: Column, unit: str | None = None) -> np.ndarray:
    """Return the values of `read_quantities`, and refuse a column that has a misfit."""
    reading = read_quantities(column, unit)
    if reading.misfits:
        raise InputError(
            f"{column.name!r} should hold numbers in one unit, but has {column.where(reading.misfits)}. "
            "Correct or empty them."
        )
    return reading.values


def unit_in(name: str) -> str | None:
    """Return the unit that a column's name spells out, as `size_mm` and `days_to_birth` do."""
    return next((unit for word in words(name).split() if len(word) > 1 and (unit := _known_unit(word))), None)


def _known_unit(text: str) -> str | None:
    return next((unit for unit, spelling in _SPELLINGS.items() if re.fullmatch(spelling, text)), None)


def _split(cell: str, *, is_age: bool) -> tuple[str, str | None]:
    """Return a cell's number and its unit, or the cell as it is if it has no unit."""
    text = fold_text(cell)
    if is_age and _OLDEST.fullmatch(text):
        text = _OLDEST_AGE
    typed = _WITH_UNIT.fullmatch(text)
    if not typed or _NO_UNIT.fullmatch(typed["unit"]):
        return cell, None
    if unit := _known_unit(typed["unit"]):
        return typed["number"], unit
    if _OTHER_UNIT.fullmatch(typed["unit"]) and not is_age:
        return typed["number"], typed["unit"]
    return cell, None


def _factor(source: str, target: str) -> float | None:
    if source == target:
        return 1.0
    return next((sizes[source] / sizes[target] for sizes in _SCALES if source in sizes and target in sizes), None)


def _at_odds_with_bare_numbers(values: np.ndarray, units: dict[int, str], *, is_age: bool) -> list[int]:
    """Return the rows that leave the unit of bare numbers in doubt, as `25 mm` does among 2.5 and 3."""
    bare = np.delete(values, list(units))
    bare = bare[~np.isnan(bare)]
    if not len(bare):
        return []
    if is_age:
        return [row for row, unit in units.items() if unit != "years"]
    marked = values[list(units)]
    few, many = sorted([bare, marked], key=len)
    same_scale = many.min() / _SAME_SCALE <= np.median(few) <= many.max() * _SAME_SCALE
    return [] if same_scale and len(set(units.values())) == 1 else list(units)
