"""A CSV, TSV or Excel table as text, however it was saved or compressed."""

import csv
import statistics
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from python_calamine import CalamineError

from coverslip.errors import InputError
from coverslip.store.table_grids import MAX_CELLS, Grid, Rows, grids_of, require_within
from coverslip.text import fold_text, nearest, some


@dataclass(frozen=True)
class Table:
    name: str
    """The file's, followed by the sheet's if it has several."""
    header: list[str]
    rows: Rows
    lines: list[int]
    """Each row's number as a spreadsheet shows it."""

    def has(self, name: str) -> bool:
        return column_key(name) in self._places

    def column(self, name: str) -> list[str]:
        if not self.has(name):
            raise InputError(
                f"{self.name} has no column {name!r}.{nearest(name, self.header)} It has {some(self.header, 12)}."
            )
        places = self._places[column_key(name)]
        places = [place for place in places if self.header[place] == name] or places
        first, *others = ([row[place] for row in self.rows] for place in places)
        if any(other != first for other in others):
            raise InputError(f"{self.name} has {len(places)} different columns named {name!r}. Rename them.")
        return first

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.name}"

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.header):
            places[column_key(name)].append(place)
        return places


def column_key(name: str) -> str:
    """A column's name as it is compared."""
    return fold_text(name.replace("_", " ").removeprefix("#"))


def read_table(path: Path, expect: Sequence[str] | Callable[[str], object] = ()) -> Table:
    """`expect` names, or recognises, a column of the header. It settles the sheet, the separator and the first row."""
    keys = () if callable(expect) else {column_key(name) for name in expect}
    try:
        grid, start = _find_header(path, expect if callable(expect) else lambda name: column_key(name) in keys)
        return _below(grid.name, grid.read(), start)
    except OSError as error:
        raise InputError(f"{path} cannot be read as a table: {error.strerror or error}.") from error
    except (CalamineError, zipfile.BadZipFile, csv.Error) as error:
        raise InputError(
            f"{path} cannot be read as a table: {error}. Open it in a spreadsheet, and save it as CSV or .xlsx."
        ) from error


def _find_header(path: Path, expected: Callable[[str], object]) -> tuple[Grid, int]:
    """A row that both looks like a header and names what is expected, or failing that one that does either."""
    named, plain = [], []
    for grid in grids_of(path):
        filled = [sum(map(bool, row)) for row in grid.head]
        full = [index for index, count in enumerate(filled) if 2 * count > max(filled)]
        own = [index for index in full if any(map(expected, filter(None, grid.head[index])))]
        usual = statistics.median_low(filled[index] for index in full) if full else 0
        # A data frame's first column has no name, and a title has fewer cells than the rows below it.
        wide = [index for index in full if filled[index] + (not grid.head[index][0]) >= usual]
        first = next((index for index in wide if not _is_comment(grid.head[index])), None)
        if first is not None and first in own:
            return grid, first
        named += [(grid, index) for index in sorted(own, key=lambda index: _is_comment(grid.head[index]))]
        plain += [] if first is None else [(grid, first)]
    if not named + plain:
        raise InputError(f"{path.name} holds no table. It needs a row of column names, with rows of values below.")
    return (named + plain)[0]


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and len(row[0]) > 1


def _below(name: str, rows: Rows, start: int) -> Table:
    header = rows[start]
    below = {line: row for line, row in enumerate(rows[start + 1 :], start + 2) if any(row) and row != header}
    require_within(name, len(below) * len(header), MAX_CELLS, "cells")
    for line, row in below.items():
        if any(row[len(header) :]):
            raise InputError(
                f"Row {line} of {name} has {len(row)} values for {len(header)} columns. Name every column (in R, "
                "write with `row.names = FALSE`), and put quotes around any value that holds the separator."
            )
        row[:] = row[: len(header)] + [""] * (len(header) - len(row))
    return Table(name, header, list(below.values()), list(below))
