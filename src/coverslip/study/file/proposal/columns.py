"""The tables' columns, by what they are called and what they hold."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.column_names import words
from coverslip.cohort.values import Column, canonical
from coverslip.store.table_reader import Table
from coverslip.text import some

SEARCHED_COLUMNS = 200
"""Beyond these, as in a table of genes, a column is found only by its name."""


@dataclass(frozen=True)
class Line:
    """A key of the study file. One that is not `sure` is written as a comment, for the user to decide."""

    key: str
    value: Any
    comment: str = ""
    sure: bool = True


def names_in(table: Table) -> list[str]:
    """The columns that a study could name."""
    return [name for name, count in Counter(table.header).items() if name and count == 1]


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Those whose words fit a pattern, earlier patterns first."""
    spelled = {name: words(name) for name in names}
    return list(dict.fromkeys(name for own in patterns for name in spelled if re.fullmatch(own, spelled[name])))


@dataclass(frozen=True)
class Columns:
    """Only the `patients` who have files count, since one table often holds many cancers."""

    clinical: Clinical
    by_table: list[list[str]]
    patients: frozenset[str]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.by_table for name in own))

    def named(self, *patterns: str) -> list[str]:
        return [name for name in matching(self.names, patterns) if self.column(name).cells]

    def column(self, name: str) -> Column:
        """Each patient's different values."""
        found = self._by_patient(name).values()
        return Column(name, [cell for cell, _ in found], [place for _, place in found])

    def differs_within_patients(self, name: str) -> bool:
        found = self._by_patient(name)
        return len(found) > len({patient for patient, _ in found})

    def counts(self, name: str) -> dict[str, int]:
        """How many patients have each value, commonest first."""
        found = self._by_patient(name)
        spelled = {value: cell for (_, value), (cell, _) in reversed(found.items())}
        return {spelled[value]: count for value, count in Counter(value for _, value in found).most_common()}

    def summary(self, name: str) -> str:
        return some(f"{value} ({count})" for value, count in self.counts(name).items())

    def _by_patient(self, name: str) -> dict[tuple[str, str], tuple[str, str]]:
        listed = self.clinical.listed(name)
        return {(key, canonical(cell)): (cell, place) for key, cell, place in listed if key in self.patients}
