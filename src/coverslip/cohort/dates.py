"""Dates as people and spreadsheets write them. The order of day and month is never guessed."""

import re
from datetime import date
from typing import Literal

import numpy as np

from coverslip.cohort.values import Column
from coverslip.errors import InputError
from coverslip.text import fold_text

DateOrder = Literal["day-first", "month-first", "year-first"]

_FIELDS: dict[DateOrder, tuple[int, int, int]] = {
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: str(number) for number, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_CLOCK = re.compile(r"(,? |t|(?<=[a-z]\d{4}):)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?\d\d)?$")
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\bof\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|[年月日]")
_SERIAL = re.compile(r"(\d{5})([.,]\d+)?")
_SERIAL_ZERO = date(1899, 12, 30).toordinal()
# Systems write years outside these for "no date". Anonymised tables are often moved a century or two ahead.
_YEARS = range(1901, 2300)

Readings = dict[DateOrder | None, int]
"""The day that a cell stands for under each order that fits it. The order is None where the cell leaves no doubt."""


def read_dates(column: Column, whole: Column, order: DateOrder | None) -> np.ndarray:
    """Day numbers, NaN where missing. Unless `order` is stated, all the rows of the table (`whole`) must settle it."""
    readings = {cell: _readings(cell, order) for cell in {*whole.cells, *column.cells} if cell}
    if bad := [row for row, cell in enumerate(column.cells) if cell and not readings[cell] and cell != "NaT"]:
        raise InputError(
            f"{column.name!r} should hold whole dates{f', {order}' if order else ''}, but has {column.where(bad)}. "
            "Write them as 2024-01-31, or empty them."
        )
    known = {row: readings[cell] for row, cell in enumerate(whole.cells) if cell and readings[cell]}
    _refuse_half_converted(whole, known)
    order = order or _settled_order(whole, {row: own for row, own in known.items() if None not in own})
    days = (readings[cell] if cell else {} for cell in column.cells)
    return np.array([own.get(None, own.get(order, np.nan)) for own in days], float)


def looks_like_date(cell: str) -> bool:
    """A bare number does not, though in a column of dates it is read as a spreadsheet's count of days."""
    return not _SERIAL.fullmatch(cell) and bool(_readings(cell, None))


def _readings(cell: str, stated: DateOrder | None) -> Readings:
    text = _CLOCK.sub("", fold_text(cell).removeprefix("'"))
    if serial := _SERIAL.fullmatch(text):
        day = _SERIAL_ZERO + int(serial[1])
        return {None: day} if date.fromordinal(day).year in _YEARS and serial[1] != "99999" else {}
    packed = re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\.0)?", text)
    parts = list(packed.groups()[:3]) if packed else re.findall(r"\d+|[^-–/.,'\s\d]+", _FILLER.sub(" ", text))
    named = [place for place, part in enumerate(parts) if part in _MONTHS]
    parts = [_MONTHS.get(part, part) for part in parts]
    if len(parts) != 3 or not all(part.isdecimal() and len(part) <= 4 for part in parts) or named not in ([], [0], [1]):
        return {}
    if len(parts[0]) == 4 or named:
        first = len(parts[0]) == 4 or (stated == "year-first" and len(parts[2]) < 4)
        found = _day(parts, "month-first" if named == [0] else "year-first" if first else "day-first")
        return {None: found} if found else {}
    orders: list[DateOrder] = [stated] if stated else ["day-first", "month-first"]
    if not stated and re.fullmatch(r"\d\d-\d\d-\d\d", text):
        orders.append("year-first")
    return {order: found for order in orders if (found := _day(parts, order))}


def _day(parts: list[str], order: DateOrder) -> int | None:
    year, month, day = (int(parts[place]) for place in _FIELDS[order])
    if len(parts[_FIELDS[order][0]]) == 2:
        year += 1900 if year >= 69 else 2000
    try:
        return date(year, month, day).toordinal() if year in _YEARS else None
    except ValueError:
        return None


def _settled_order(column: Column, open_rows: dict[int, Readings]) -> DateOrder:
    orders = [order for order in _FIELDS if all(order in own for own in open_rows.values())]
    if not orders:
        against = {next(row for row, own in open_rows.items() if order not in own) for order in list(_FIELDS)[:2]}
        raise InputError(
            f"{column.name!r} mixes orders of day and month: {column.where(sorted(against))}. "
            "Write all its dates as 2024-01-31."
        )
    if doubtful := [row for row, own in open_rows.items() if len({own[order] for order in orders}) > 1]:
        raise InputError(
            f"The dates in {column.name!r} could be {' or '.join(orders)}: {column.where(doubtful)}. "
            f'State which under [outcome], as in `date_order = "{orders[0]}"`.'
        )
    return orders[0]


def _refuse_half_converted(column: Column, rows: dict[int, Readings]) -> None:
    """A spreadsheet set to the other order converts the dates that it can, wrongly, and leaves the rest as text."""
    days = {row: date.fromordinal(next(iter(own.values()))).day for row, own in rows.items()}
    converted, left = [row for row in rows if None in rows[row]], [row for row in rows if None not in rows[row]]
    if len(converted) >= 3 and len(left) >= 2 and all((days[row] > 12) == (None not in rows[row]) for row in rows):
        raise InputError(
            f"In {column.name!r}, a spreadsheet seems to have swapped day and month in {column.where(converted[:2])}, "
            f"since it left every date after the 12th as text: {column.where(left[:2])}. Import the column again."
        )
