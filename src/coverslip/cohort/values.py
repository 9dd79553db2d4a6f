"""What the text in a table's cells means."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.errors import InputError
from coverslip.text import fold_text, some

_MISSING = re.compile(
    r"'?[-–—.?]*|#?n[/.]?a\.?|<na>|nan|null|\\n|missing|#(div/0|value|ref|num|null|name)[!?]"
    r"|\[?(unknown|discrepancy|not (reported|available|applicable|evaluated|known|allowed to collect))\]?"
)
# Beside one of these staining patterns, `null` is another: the complete absence of p53.
_STAINING_PATTERN = re.compile(r"over-? ?express|cytoplasmic|aberrant|diffuse(ly)? (strong|positive)")
_NUMBER = re.compile(r"[-+]?(\d{1,30}(\.\d*)?|\.\d+)(e[-+]?0?\d{1,2})?")
_DECORATION = re.compile(r"^'|(?<=\d)[ '’](?=\d{3}(?!\d))|(?<=^[-+]) | ?%$")
_NEEDLESS_END = re.compile(r"^([-+]?\d+)[.,]0{1,2}$|(?<=[^\W\d])\.$")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?") for mark, other in (".,", ",.")}


@dataclass(frozen=True)
class Column:
    """One value per sample, as typed, or None where it is missing."""

    name: str
    cells: list[str | None]
    places: list[str]
    """Where each came from, such as "row 12 of clinical.csv"."""

    def where(self, rows: Sequence[int]) -> str:
        return some(f"{self.cells[row]!r} in {self.places[row]}" for row in rows)


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(fold_text(text)))


def present(cells: Sequence[str], values: Collection[str] = ()) -> list[str | None]:
    """Return a whole column, with None for what is missing. `values` are canonical words that never are.

    Beside a `+`, a dash means negative. Among p53's staining patterns, `null` is one.
    """
    distinct = set(cells)
    missing = {cell for cell in distinct if is_missing(cell) and canonical(cell) not in values}
    if distinct & {"+", "++", "+++"}:
        missing -= {"-", "–"}
    nulls = {cell for cell in missing if canonical(cell) == "null"}
    if nulls and any(_STAINING_PATTERN.search(fold_text(cell)) for cell in distinct):
        # A database may have written NULL for the missing ones among them.
        missing -= nulls - {"NULL"} or nulls
    return [None if cell in missing else cell for cell in cells]


def canonical(value: object) -> str:
    """A status or a category as it is compared, so that `Dead.` is `dead`, and `1.0` is `1`."""
    return _NEEDLESS_END.sub(r"\1", fold_text(str(value)))


def try_numbers(column: Column) -> tuple[np.ndarray, list[int]]:
    """The column's numbers, NaN where missing, and the rows that hold something else."""
    cells = {
        row: _DECORATION.sub("", fold_text(cell).replace("−", "-")) for row, cell in enumerate(column.cells) if cell
    }
    grouping = _grouping_mark(column, cells)
    numbers, others = np.full(len(column.cells), np.nan), []
    for row, cell in cells.items():
        plain = cell.replace(grouping, "") if grouping and _GROUPED[grouping].fullmatch(cell) else cell
        if _NUMBER.fullmatch(plain := plain.replace(",", ".")):
            numbers[row] = float(plain)
        else:
            others.append(row)
    return numbers, others


def numbers(column: Column) -> np.ndarray:
    found, others = try_numbers(column)
    if others:
        raise InputError(f"{column.name!r} should hold numbers, but has {column.where(others)}. Correct or empty them.")
    return found


def _grouping_mark(column: Column, cells: dict[int, str]) -> str | None:
    """The mark that separates thousands in this column, if one does. The whole column decides, never one cell."""
    for mark, other in (".,", ",."):
        marked = [row for row, cell in cells.items() if mark in cell and any(map(str.isdigit, cell))]
        if not marked or not all(_GROUPED[mark].fullmatch(cells[row]) for row in marked):
            continue
        if any(other in cell or cell.count(mark) > 1 for cell in cells.values() if _is_numeric(cell)):
            return mark
        if mark == "," or len(marked) < len(cells):
            raise InputError(
                f"In {column.name!r}, {mark!r} could mark thousands or decimals: {column.where(marked)}. "
                "Save the column without thousands separators, or with another number of decimals."
            )
    return None


def _is_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+", cell))
