"""Clinical tables, joined by patient."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.values import Column, canonical, is_missing
from coverslip.errors import InputError
from coverslip.store.table_reader import Table, read_table
from coverslip.text import fold_text, nearest, some


@dataclass(frozen=True)
class Exclusion:
    kind: str
    id: str
    reason: str


@dataclass(frozen=True)
class _Indexed:
    table: Table
    rows: dict[str, list[int]]
    """Each patient's rows, by folded id."""


class Clinical:
    """A patient may have many rows in many tables, so long as they agree in the columns that are used."""

    def __init__(self, paths: Sequence[Path], patient: Sequence[str], where: Mapping[str, Sequence[object]]) -> None:
        self.patients: dict[str, str] = {}
        """Each id as it is first spelled, by folded id."""
        self.excluded: list[Exclusion] = []
        self._tables = [self._index(read_table(path, patient), patient) for path in paths]
        self.everyone = frozenset(self.patients)
        for name, values in where.items():
            self._keep_rows(name, values)

    def _index(self, table: Table, names: Sequence[str]) -> _Indexed:
        rows = defaultdict(list)
        for row, patient in enumerate(table.column(next((name for name in names if table.has(name)), names[0]))):
            if is_missing(patient):
                self.excluded.append(Exclusion("patient", _place(table, row), "the row has no patient id"))
            else:
                rows[fold_text(patient)].append(row)
                self.patients.setdefault(fold_text(patient), patient)
        if not rows:
            raise InputError(f"{table.path.name} lists no patients.")
        return _Indexed(table, dict(rows))

    def _keep_rows(self, name: str, values: Sequence[object]) -> None:
        indexed, wanted = self._holding(name)[0], {canonical(value) for value in values}
        cells = indexed.table.column(name)
        for rows in indexed.rows.values():
            rows[:] = [row for row in rows if canonical(cells[row]) in wanted]
        if not any(indexed.rows.values()):
            raise InputError(f"No row has {name!r} equal to {some(values)}. It holds {some(sorted(set(cells)), 12)}.")
        for key in [key for key in self.patients if not indexed.rows.get(key)]:
            self.excluded.append(Exclusion("patient", self.patients.pop(key), f"{name} is not {some(values)}"))

    def _holding(self, name: str) -> list[_Indexed]:
        found = [indexed for indexed in self._tables if indexed.table.has(name)]
        if not found:
            files = " and ".join(indexed.table.path.name for indexed in self._tables)
            header = [own for indexed in self._tables for own in indexed.table.header if own]
            raise InputError(
                f"There is no column {name!r} in {files}.{nearest(name, header)} It has {some(header, 12)}."
            )
        return found

    def listed(self, name: str) -> list[tuple[str, str, str]]:
        """Every value in a column that may differ between a patient's rows, with the patient's key and its place."""
        return [
            (key, cells[row], _place(indexed.table, row))
            for indexed in self._holding(name)
            for cells in [indexed.table.column(name)]
            for key in self.patients
            for row in indexed.rows.get(key, [])
            if not is_missing(cells[row])
        ]

    def column(self, name: str, keys: Sequence[str], slide: str | None = None, slides: Sequence[str] = ()) -> Column:
        """A value for each patient in `keys`. With a `slide` column and an id per key, only its rows count."""
        sources = [
            (own, own.table.column(name), own.table.column(slide) if slide and own.table.has(slide) else None)
            for own in self._holding(name)
        ]
        cells: list[str | None] = []
        places = []
        for index, key in enumerate(keys):
            found: dict[str, tuple[str, str]] = {}
            for indexed, values, slide_ids in sources:
                for row in indexed.rows.get(key, []):
                    if not is_missing(values[row]) and (slide_ids is None or slide_ids[row] == slides[index]):
                        found.setdefault(canonical(values[row]), (values[row], _place(indexed.table, row)))
            if len(found) > 1:
                raise InputError(
                    f"Patient {self.patients[key]} has conflicting values of {name!r}: "
                    f"{some(f'{value!r} in {place}' for value, place in found.values())}. "
                    "Correct them, or choose rows with `where` under [cohort]."
                )
            value, place = next(iter(found.values()), (None, ""))
            cells.append(value)
            places.append(place)
        return Column(name, cells, places)


def _place(table: Table, row: int) -> str:
    return f"row {table.lines[row]} of {table.path.name}"
