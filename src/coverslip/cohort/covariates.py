"""Coding clinical variables as numbers. Missing values stay NaN, to be imputed within each fold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from coverslip.cohort.values import Column, canonical, numbers, try_numbers
from coverslip.errors import InputError
from coverslip.text import some

Kind = Literal["number", "stage", "ordered", "categories"]

MAX_CATEGORIES = 50
_ROMAN = {"0": 0, "i": 1, "ii": 2, "iii": 3, "iv": 4}
# Stage IIIB, pT2a, N1mi, G3: the numeral counts and the sub-stage does not. X means that it was not assessed.
_STAGE = re.compile(r"(?:stage ?|grade ?|g|[ycpr]{0,2}[tnm])?(iv|i{1,3}|[0-4]|x)(?:[a-d]\d?|is|s|mi| ?\(.*\))?")
_UNNUMBERED = {"tis": 0.0, "ta": 0.0, "stage tis": 0.0, "i/ii nos": 1.5, "low grade": 1.0, "high grade": 3.0}
_CODES_FOR_MISSING = (-9999, -999, -99, -9, 999, 9999, 99999)
_SEXES = (("f", "female", "woman"), ("m", "male", "man"))
_GRADES = ("low", "intermediate", "medium", "high")


@dataclass(frozen=True)
class Coding:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """In order, or for categories with the reference first."""

    @property
    def terms(self) -> list[str]:
        """The names of its columns."""
        if self.kind != "categories":
            return [self.name]
        return [f"{self.name}: {level} vs {self.levels[0]}" for level in self.levels[1:]]

    def __str__(self) -> str:
        if self.kind == "categories":
            return f"categories ({some(self.levels[1:])} against {self.levels[0]})"
        if self.kind == "ordered":
            return f"ordered ({' < '.join(self.levels)})"
        return "a number" if self.kind == "number" else "ordered by its numeral (sub-stages merged, X missing)"

    def spelling(self, cell: str) -> str | None:
        """Another cohort's value as this coding knows it, or None if it has no place for it."""
        text = canonical(cell)
        if self.kind in ("number", "stage"):
            return cell if self.kind == "number" or _stage(text) is not None else None
        alike = next((words for words in _SEXES if text in words), ())
        return next((own for own in (text, *alike) if own in self.levels), None)

    def encode(self, column: Column) -> np.ndarray:
        if self.kind == "number":
            return numbers(column)[:, None]
        ranks = {level: float(rank) for rank, level in enumerate(self.levels)}
        read = _stage if self.kind == "stage" else ranks.get
        values = [np.nan if cell is None else read(canonical(cell)) for cell in column.cells]
        if unknown := [row for row, value in enumerate(values) if value is None]:
            raise InputError(f"{self.name!r} is coded as {self}, which leaves no place for {column.where(unknown)}.")
        coded = np.array(values, float)[:, None]
        if self.kind != "categories":
            return coded
        return np.where(np.isnan(coded), np.nan, coded == np.arange(1, len(self.levels)))


def _stage(text: str) -> float | None:
    if text in _UNNUMBERED:
        return _UNNUMBERED[text]
    if not (found := _STAGE.fullmatch(text)):
        return None
    return np.nan if found[1] == "x" else float(_ROMAN.get(found[1], found[1]))


def choose_coding(column: Column, stated: str | Sequence[object] | None = None) -> Coding:
    """`stated` is a kind, or the levels in order. Otherwise the values decide."""
    counts = Counter(canonical(cell) for cell in column.cells if cell is not None)
    if len(counts) < 2:
        raise InputError(f"The covariate {column.name!r} has {len(counts)} value(s) in this cohort. Remove it.")
    if stated is not None and not isinstance(stated, str):
        return Coding(column.name, "ordered", tuple(canonical(level) for level in stated))
    kind = stated or _kind(column, counts)
    if kind == "number":
        if stated is None:
            _refuse_codes_for_missing(column)
        return Coding(column.name, "number")
    if kind == "stage":
        return Coding(column.name, "stage")
    if stated is None and set(counts) <= set(_GRADES):
        return Coding(column.name, "ordered", tuple(level for level in _GRADES if level in counts))
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"The covariate {column.name!r} has {len(counts)} categories ({some(counts, 3)}), and the limit is "
            f"{MAX_CATEGORIES}. Group them, or if they are numbers, leave out their units."
        )
    return Coding(column.name, "categories", tuple(sorted(counts, key=lambda level: (-counts[level], level))))


def _kind(column: Column, counts: Counter[str]) -> str:
    _, others = try_numbers(column)
    unstaged = [row for row, cell in enumerate(column.cells) if cell and _stage(canonical(cell)) is None]
    for kind, misfits in (("number", others), ("stage", unstaged)):
        if not misfits:
            return kind
    for kind, misfits in (("number", others), ("stage", unstaged)):
        if len(misfits) < counts.total() / 4:
            raise InputError(
                f"The covariate {column.name!r} is mostly a {kind}, but has {column.where(misfits)}. Correct or empty "
                f'those, or state `coding = {{ "{column.name}" = "categories" }}` under [cohort].'
            )
    return "categories"


def _refuse_codes_for_missing(column: Column) -> None:
    values = numbers(column)
    coded = np.isin(values, _CODES_FOR_MISSING)
    others = values[~coded & ~np.isnan(values)]
    apart = (np.abs(values) > 4 * np.abs(others).max(initial=0)) | ((values < 0) & (others >= 0).all())
    if rows := np.flatnonzero(coded & apart).tolist():
        raise InputError(
            f"The covariate {column.name!r} has {column.where(rows)}, which looks like a code for a missing value. "
            f'Empty those cells, or state `coding = {{ "{column.name}" = "number" }}` under [cohort] to use them.'
        )
