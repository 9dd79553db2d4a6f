"""Clinical tables, joined by patient."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coverslip.cohort.ids import NearIds, listed_key
from coverslip.cohort.reasons import cause_of
from coverslip.cohort.row_filter import RowFilter
from coverslip.cohort.values import Column, canonical, present
from coverslip.errors import InputError
from coverslip.store.table_reader import Table, column_key, read_table
from coverslip.text import fold_text, nearest, some

logger = logging.getLogger(__name__)

_OWN_NAME = re.compile(r"(?:^|(?<=\. ))(?:(?!\. )[^:])+ cannot be used: ")
# At two lines a group, a summary of exclusions then fits on a screen.
_MAX_GROUPS = 12


@dataclass(frozen=True)
class Exclusion:
    kind: str
    id: str
    reason: str


def by_reason(excluded: Iterable[Exclusion]) -> dict[tuple[str, str], list[str]]:
    """Return the ids for each kind and cause, the commonest first.

    A cause leaves out rows, values and files' names. Where there are still too many, the rarest share one group, in
    which each id is followed by its cause.
    """
    groups = defaultdict(list)
    for exclusion in excluded:
        groups[exclusion.kind, _OWN_NAME.sub("", cause_of(exclusion.reason))].append(exclusion.id)
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    summary = dict(ranked[:_MAX_GROUPS])
    for (kind, cause), ids in ranked[_MAX_GROUPS:]:
        summary.setdefault((kind, "of other reasons"), []).extend(f"{name} ({cause})" for name in ids)
    return summary


@dataclass(frozen=True)
class _Indexed:
    table: Table
    rows: dict[str, list[int]]
    """Each patient's rows, by folded id."""
    dropped_rows: dict[int, str] = field(default_factory=dict)
    """The reason for each row that `where` drops."""


class Clinical:
    """A patient may have many rows in many tables, so long as they agree in the columns that are used."""

    def __init__(self, tables: Sequence[Path | Table], patient: Sequence[str], where: Mapping[str, object]) -> None:
        """`where` gives each column's `RowFilter`, or just the values to keep."""
        self.patients: dict[str, str] = {}
        """Each id as it is first spelled, by folded id."""
        self.excluded: list[Exclusion] = []
        self.dropped: dict[str, str] = {}
        """The reason for each patient whom `where` drops, by folded id."""
        self._warned: set[str] = set()
        self._restated: dict[str, tuple[str, Mapping[str, str | None]]] = {}
        self._values: dict[str, set[str]] = defaultdict(set)
        self._tables = [self._index(read_table(t, patient) if isinstance(t, Path) else t, patient) for t in tables]
        self.everyone = frozenset(self.patients)
        self._warn_of_near_ids()
        for name, rule in where.items():
            self._keep_rows(name, RowFilter.model_validate(rule))

    def warn(self, text: str) -> None:
        """Once, though a study reads its columns again whenever it loses a slide."""
        if text not in self._warned:
            self._warned.add(text)
            logger.warning("%s", text)

    def _index(self, table: Table, names: Sequence[str]) -> _Indexed:
        rows = defaultdict(list)
        for row, patient in enumerate(present(table.column(next(filter(table.has, names), names[0])))):
            if patient is None:
                self.excluded.append(Exclusion("patient", table.place(row), "the row has no patient id"))
            else:
                rows[fold_text(patient)].append(row)
                self.patients.setdefault(fold_text(patient), patient)
        if not rows:
            raise InputError(f"{table.name} lists no patients.")
        return _Indexed(table, dict(rows))

    def _warn_of_near_ids(self) -> None:
        first, *others = self._tables
        for other in others:
            near = NearIds(self.patients[key] for key in first.rows if key not in other.rows)
            unjoined = [self.patients[key] for key in other.rows if key not in first.rows]
            if pairs := [f"{found!r} and {own!r}" for own in unjoined if (found := near.find(own))]:
                self.warn(
                    f"Ids are text, so these of {first.table.name} and {other.table.name} are different patients: "
                    f"{some(pairs, 3)}. If they are the same, spell them alike."
                )

    def _keep_rows(self, name: str, rule: RowFilter) -> None:
        self.require_values(name, [*rule.only, *rule.exclude], "`where` under [cohort]")
        reason = f"`where` wants {name} to be {rule}"
        holding = self._holding(name)
        unlisted = self.patients.keys() - {key for own in holding for key, rows in own.rows.items() if rows}
        kept = unlisted if rule.passes(Column(name, [None], [""]))[0] else set()
        for indexed in holding:
            cells, rows = present(indexed.table.column(name)), [row for own in indexed.rows.values() for row in own]
            column = Column(name, [cells[row] for row in rows], [indexed.table.place(row) for row in rows])
            passed = dict(zip(rows, rule.passes(column), strict=True))
            indexed.dropped_rows.update({row: reason for row in rows if not passed[row]})
            for key, own in indexed.rows.items():
                own[:] = filter(passed.get, own)
                kept |= {key} if own else set()
        for key in [key for key in self.patients if key not in kept]:
            self.excluded.append(Exclusion("patient", self.patients.pop(key), reason))
            self.dropped[key] = reason
        if not self.patients:
            raise InputError(f"No patient is left once {name!r} must be {rule}. Correct `where` under [cohort].")

    def restate(self, name: str, source: str, values: Mapping[str, str | None]) -> None:
        """From now on, `column(name)` reads the column `source`, with these values in place of its own."""
        self._restated[name] = source, values

    def take_as_values(self, name: str, values: Iterable[object]) -> None:
        """From now on, read these as values of a column, though they are words for a missing one, such as `NA`."""
        self._values[column_key(name)] |= {canonical(value) for value in values} - {""}

    def _cells(self, table: Table, name: str) -> list[str | None]:
        return present(table.column(name), self._values[column_key(name)])

    @property
    def names(self) -> list[str]:
        """The names of all the tables' columns."""
        return list(dict.fromkeys(name for indexed in self._tables for name in indexed.table.header if name))

    def spellings(self, name: str) -> set[str]:
        """Return a column's distinct cells as they are typed, missing or not, for the patients in the study."""
        cells = [(indexed, indexed.table.column(name)) for indexed in self._holding(name)]
        return {column[row] for indexed, column in cells for key in self.patients for row in indexed.rows.get(key, [])}

    def is_typed_elsewhere(self, name: str, cell: str) -> bool:
        """Tell whether a cell of this text is in another column too, of a table that has this column."""
        tables = [indexed.table for indexed in self._holding(name)]
        return any(sum(row.count(cell) for row in table.rows) > table.column(name).count(cell) for table in tables)

    def has(self, name: str) -> bool:
        return any(indexed.table.has(name) for indexed in self._tables)

    def _holding(self, name: str) -> list[_Indexed]:
        found = [indexed for indexed in self._tables if indexed.table.has(name)]
        if not found:
            files = " and ".join(indexed.table.name for indexed in self._tables)
            header = [own for indexed in self._tables for own in indexed.table.header if own]
            sheets = " To read another sheet, name it after the # in `table`." * ("#" in files)
            raise InputError(
                f"There is no column {name!r} in {files}.{nearest(name, header)} It has {some(header, 12)}.{sheets}"
            )
        return found

    def whole(self, name: str) -> Column:
        """Every row of a column, whether or not its patient is in the study."""
        tables = [indexed.table for indexed in self._holding(name)]
        cells = [cell for table in tables for cell in self._cells(table, name)]
        return Column(name, cells, [table.place(row) for table in tables for row in range(len(table.rows))])

    def require_values(self, name: str, values: Sequence[object], setting: str) -> None:
        """A value that no row has is a misspelling, which would otherwise choose nobody in silence."""
        held = sorted({cell for cell in self.whole(name).cells if cell})
        known = {"", *map(canonical, held)}
        if absent := [str(value) for value in values if canonical(value) not in known]:
            raise InputError(
                f"No row has {name!r} equal to {absent[0]!r}.{nearest(absent[0], held)} It holds {some(held, 12)}. "
                f"Correct {setting}."
            )

    def saying(self, name: str, words: set[str]) -> set[str]:
        """The patients who have one of these words in a column, even if it counts as missing."""
        found = [(own.rows, own.table.column(name)) for own in self._holding(name)]
        return {key for rows, cells in found for key in rows for row in rows[key] if canonical(cells[row]) in words}

    def listed(self, name: str) -> list[tuple[str, str, str]]:
        """Every value in a column that may differ between a patient's rows, with the patient's key and its place."""
        return [
            (key, cell, indexed.table.place(row))
            for indexed in self._holding(name)
            for cells in [self._cells(indexed.table, name)]
            for key in self.patients
            for row in indexed.rows.get(key, [])
            if (cell := cells[row])
        ]

    def listed_but_dropped(self, name: str) -> list[tuple[str, str]]:
        """Return a column's values in the rows that `where` drops, itself or with their patient, and each reason."""
        values = []
        for indexed in self._holding(name):
            cells = present(indexed.table.column(name))
            reasons = {row: reason for key, reason in self.dropped.items() for row in indexed.rows.get(key, [])}
            reasons |= indexed.dropped_rows
            values += [(cell, reason) for row, reason in reasons.items() if (cell := cells[row])]
        return values

    def column(self, name: str, keys: Sequence[str], slide: str | None = None, slides: Sequence[str] = ()) -> Column:
        """A value for each patient in `keys`. With a `slide` column and an id per key, only its rows count."""
        name, restated = self._restated.get(name, (name, {}))
        sources = [
            (
                indexed,
                self._cells(indexed.table, name),
                indexed.table.column(slide) if slide and indexed.table.has(slide) else None,
            )
            for indexed in self._holding(name)
        ]
        cells: list[str | None] = []
        places = []
        for index, key in enumerate(keys):
            found: dict[str, tuple[str, str]] = {}
            for indexed, values, ids in sources:
                for row in indexed.rows.get(key, []):
                    if (cell := values[row]) and (ids is None or listed_key(ids[row]) == listed_key(slides[index])):
                        found.setdefault(canonical(cell), (cell, indexed.table.place(row)))
            if len(found) > 1:
                raise InputError(
                    f"Patient {self.patients[key]} has conflicting values of {name!r}: "
                    f"{some(f'{value!r} in {place}' for value, place in found.values())}. "
                    "Correct them, or choose rows with `where` under [cohort]."
                )
            value, place = next(iter(found.values()), (None, ""))
            cells.append(value and restated.get(value, value))
            places.append(place)
        return Column(name, cells, places)
