"""A CSV, TSV or Excel table as text, however it was saved."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook

from coverslip.errors import InputError
from coverslip.text import fold_text, nearest

MAX_TABLE_BYTES = 256 << 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_HEAD_ROWS = 50

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: Rows
    lines: list[int]
    """Each row's number as a spreadsheet shows it."""

    def has(self, name: str) -> bool:
        return bool(self._places(name))

    def column(self, name: str) -> list[str]:
        places = self._places(name)
        if not places:
            raise InputError(f"{self.path.name} has no column {name!r}.{nearest(name, self.header)}")
        first, *others = ([row[place] for row in self.rows] for place in places)
        if any(other != first for other in others):
            raise InputError(f"{self.path.name} has {len(places)} different columns named {name!r}. Rename them.")
        return first

    def _places(self, name: str) -> list[int]:
        return [place for place, own in enumerate(self.header) if _column_key(own) == _column_key(name)]


def _column_key(name: str) -> str:
    return fold_text(name.replace("_", " "))


def read_table(path: Path, expect: Sequence[str] = ()) -> Table:
    """The header is the first row that names one of `expect`, or else the first full row that is no comment."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path.name} is over {MAX_TABLE_BYTES >> 20} MB. Keep only the rows and columns needed.")
        sheets = _sheets(path) if path.suffix.lower() in _WORKBOOKS else [_delimited(path)]
    except (OSError, CalamineError, csv.Error) as error:
        raise InputError(f"{path} cannot be read as a table: {getattr(error, 'strerror', None) or error}.") from error
    keys = {_column_key(name) for name in expect}
    for rows in sheets:
        for index, row in enumerate(rows[:_HEAD_ROWS]):
            if keys & {_column_key(cell) for cell in row} and 2 * _filled(row) > _filled_in_most(rows):
                return _below(path, rows, index)
    for rows in sheets:
        for index, row in enumerate(rows[:_HEAD_ROWS]):
            if 2 * _filled(row) > _filled_in_most(rows) and not (row[0].startswith("#") and len(row[0]) > 1):
                return _below(path, rows, index)
    raise InputError(f"{path.name} holds no table. It needs a row of column names, with rows of values below.")


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _filled_in_most(rows: Rows) -> int:
    return max(map(_filled, rows[:_HEAD_ROWS]), default=0)


def _below(path: Path, rows: Rows, start: int) -> Table:
    header = rows[start]
    kept, lines = [], []
    for line, row in enumerate(rows[start + 1 :], start + 2):
        if any(row[len(header) :]):
            raise InputError(
                f"Row {line} of {path.name} has {len(row)} values for {len(header)} columns. "
                "Put quotes around any value that holds the separator."
            )
        if any(row) and row != header:
            kept.append(row + [""] * (len(header) - len(row)))
            lines.append(line)
    return Table(path, header, kept, lines)


def _sheets(path: Path) -> list[Rows]:
    def text(cell: object) -> str:
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()

    with CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    return [[[text(cell) for cell in row] for row in sheet] for sheet in sheets]


def _delimited(path: Path) -> Rows:
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if decoded is None:
        raise InputError(f"{path.name} is not text that can be read. Save it as CSV (UTF-8) or as an Excel workbook.")
    text = str(decoded)

    def rows(separator: str) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in itertools.islice(rows(separator), _HEAD_ROWS) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return [[cell.strip() for cell in row] for row in rows(max(",\t;|", key=regularity))]
