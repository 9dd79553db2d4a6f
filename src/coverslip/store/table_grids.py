"""The grids of text that a table file may stand for: a workbook's sheets, or a text file under each separator."""

import contextlib
import csv
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charset_normalizer
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from coverslip.errors import InputError
from coverslip.store.table_archives import ARCHIVE_SUFFIXES, unpack
from coverslip.text import fold_text, some

MAX_MEGABYTES, MAX_UNPACKED_MEGABYTES, MAX_ROWS, MAX_CELLS = 256, 1000, 2_000_000, 50_000_000
HEAD_ROWS = 50
_SEPARATORS = "\t;,|"
_WORKBOOK_SUFFIXES = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
_ANY_SUFFIX = "|".join(map(re.escape, _WORKBOOK_SUFFIXES + ARCHIVE_SUFFIXES))
_NAMED_SHEET = re.compile(rf"(?P<file>.*({_ANY_SUFFIX}))#(?P<sheet>.+)", re.IGNORECASE)
_INVISIBLE = re.compile("[\0\x1a\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")

Rows = list[list[str]]


@dataclass(frozen=True)
class Grid:
    name: str
    head: Rows
    read: Callable[[], Rows]


def grids_of(path: Path) -> Iterator[Grid]:
    """The likeliest first. `book.xlsx#Patients` names one sheet."""
    named = _NAMED_SHEET.fullmatch(path.name)
    file = path.with_name(named["file"]) if named else path
    require_within(file.name, file.stat().st_size / 1e6, MAX_MEGABYTES, "MB")
    if file.suffix.lower() in ARCHIVE_SUFFIXES:
        inner_name, content = unpack(file, MAX_MEGABYTES)
    else:
        inner_name = file.name
        content = file.read_bytes()
    suffix = Path(inner_name).suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        return _sheets(file.name, content, named["sheet"] if named else None, merges=suffix != ".ods")
    return _separated(file.name, content)


def require_within(name: str, amount: float, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(
            f"{name} has {amount:,.0f} {unit}, and the limit is {limit:,}. Keep only the rows and columns needed."
        )


def _clean(cell: str) -> str:
    return (cell if cell.isprintable() else _INVISIBLE.sub("", cell)).strip()


def _sheets(file_name: str, content: bytes, wanted: str | None, *, merges: bool) -> Iterator[Grid]:
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_within(file_name, size / 1e6, MAX_UNPACKED_MEGABYTES, "MB once unpacked")
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
        names = [own.name for own in sheets if own.visible == SheetVisibleEnum.Visible]
        if wanted and not (names := [own.name for own in sheets if fold_text(own.name) == fold_text(wanted)]):
            raise InputError(f"{file_name} has no sheet {wanted!r}. It has {some((tab.name for tab in sheets), 12)}.")
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            title = f"{file_name}#{name}" if len(sheets) > 1 else file_name
            yield Grid(title, _sheet_text(sheet, HEAD_ROWS), partial(_whole_sheet, title, sheet, merges))


def _sheet_text(sheet: CalamineSheet, rows: int | None = None) -> Rows:
    def text(cell: object) -> str:
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else _clean(str(cell))

    return [[text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=rows)]


def _whole_sheet(name: str, sheet: CalamineSheet, merges: bool) -> Rows:
    """A cell that is merged down a column, such as a patient's id beside their slides, holds for all its rows."""
    require_within(name, (sheet.total_height + 1) * (sheet.total_width + 1), MAX_CELLS, "cells")
    rows = _sheet_text(sheet)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _separated(name: str, content: bytes) -> Iterator[Grid]:
    possible = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # The library ranks by how much a reading looks like prose, so one invisible character can put UTF-8 second.
    decoded = min(possible, key=lambda own: own.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError(f"{name} is not text that can be read. Save it as CSV (UTF-8) or as an Excel workbook.")
    text = str(decoded)
    require_within(name, max(text.count("\n"), text.count("\r")), MAX_ROWS, "rows")
    require_within(name, max(map(text.count, _SEPARATORS)), MAX_CELLS, "cells")
    lines, grids = list(io.StringIO(text, newline="")), []
    for separator in _SEPARATORS:
        # Under the wrong separator, a row of a wide table is one cell, and too long for the csv module.
        with contextlib.suppress(csv.Error):
            head = csv.reader(lines[:HEAD_ROWS], delimiter=separator, skipinitialspace=True)
            read = partial(_whole_text, name, lines, separator)
            grids.append(Grid(name, [list(map(_clean, row)) for row in head], read))
    yield from sorted(grids, key=_regularity, reverse=True)


def _regularity(grid: Grid) -> tuple[int, int]:
    widths = Counter(len(row) for row in grid.head if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _whole_text(name: str, lines: list[str], separator: str) -> Rows:
    # A quote that is never closed swallows this last line too, which gives it away.
    reader = csv.reader(itertools.chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    start = width = 0
    for row in reader:
        spanned = lines[start : reader.line_num]
        whole_rows = sum(line.count(separator) + 1 == width for line in spanned) if len(spanned) > 1 else 0
        if (row and reader.line_num > len(lines)) or (width > 2 and whole_rows > 1):
            raise InputError(
                f"Row {len(rows) + 1} of {name} opens a quote that runs on into the rows below. Close or remove it."
            )
        rows.append(list(map(_clean, row)))
        start, width = reader.line_num, max(width, len(row))
    return rows
