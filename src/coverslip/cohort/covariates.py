"""Coding clinical variables as numbers. Missing values stay NaN, to be imputed within each fold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from coverslip.cohort.column_names import names_codes, trait_in
from coverslip.cohort.plausibility import find_doubt, require_possible_ages
from coverslip.cohort.quantities import quantities, read_quantities
from coverslip.cohort.stages import StageRanks, first_stage_rank, stage_rank
from coverslip.cohort.values import Column, canonical, try_numbers
from coverslip.errors import InputError
from coverslip.text import some

Kind = Literal["number", "stage", "ordered", "categories"]

MAX_CATEGORIES = 50
_SEXES = (("f", "female", "woman"), ("m", "male", "man"))
_GRADES = ("low", "intermediate", "medium", "high")
# More distinct values than this that are each built around a number are measurements, and not categories.
_MAX_NUMBERED_CATEGORIES = 10
_MEASUREMENT = re.compile(r"([<>≤≥~=]+|about|approx\w*\.?|ca?\.|aged?)? ?[-+]?[.,]?\d.*")
_BAND = re.compile(r"[\d.]+ ?(-|–|to) ?<?[\d.]+\D*")


@dataclass(frozen=True)
class Coding:
    """How a covariate's cells become numbers. A saved model keeps it, to code other cohorts as in training."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """The levels of an ordered covariate in their order, or the categories with the reference first."""
    unit: str | None = None
    """The unit of a number, if the cells of training named one."""
    stage_ranks: StageRanks = 2
    """The version of the rule that ranks a stage."""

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
        if self.kind == "number":
            return f"a number, in {self.unit}" if self.unit else "a number"
        return "ordered by its numeral (sub-stages merged, X missing)"

    def rank_of_stage(self, text: str) -> float | None:
        """Return a stage's rank as it was in training, NaN if it was not assessed, or None if it is no stage."""
        return first_stage_rank(text) if self.stage_ranks == 1 else stage_rank(text, self.name)

    def spelling(self, cell: str) -> str | None:
        """Another cohort's value as this coding knows it, or None if it has no place for it."""
        text = canonical(cell)
        if self.kind in ("number", "stage"):
            return cell if self.kind == "number" or self.rank_of_stage(text) is not None else None
        alike = next((spellings for spellings in _SEXES if text in spellings), ())
        return next((own for own in (text, *alike) if own in self.levels), None)

    def encode(self, column: Column) -> np.ndarray:
        if self.kind == "number":
            return quantities(column, self.unit)[:, None]
        ranks = {level: float(rank) for rank, level in enumerate(self.levels)}
        read = self.rank_of_stage if self.kind == "stage" else ranks.get
        values = [np.nan if cell is None else read(canonical(cell)) for cell in column.cells]
        if unknown := [row for row, value in enumerate(values) if value is None]:
            raise InputError(f"{self.name!r} is coded as {self}, which leaves no place for {column.where(unknown)}.")
        coded = np.array(values, float)[:, None]
        if self.kind != "categories":
            return coded
        return np.where(np.isnan(coded), np.nan, coded == np.arange(1, len(self.levels)))


def choose_coding(column: Column, stated: str | Sequence[object] | None = None) -> Coding:
    """`stated` is a kind, or the levels in order. Otherwise the values decide."""
    counts = Counter(canonical(cell) for cell in column.cells if cell is not None)
    if len(counts) < 2:
        raise InputError(f"The covariate {column.name!r} has {len(counts)} value(s) in this cohort. Remove it.")
    if stated is not None and not isinstance(stated, str):
        return Coding(column.name, "ordered", tuple(canonical(level) for level in stated))
    kind = stated or _kind(column, counts)
    if kind == "number":
        require_possible_ages(column, column.name)
        if stated is None and (doubt := find_doubt(column, column.name)):
            raise InputError(
                f'{doubt.refusal(column)} If they are right, state `coding = {{ "{column.name}" = "number" }}` '
                "under [cohort]."
            )
        return Coding(column.name, "number", unit=read_quantities(column).unit)
    if kind == "stage":
        return Coding(column.name, "stage")
    if stated is None and set(counts) <= set(_GRADES):
        return Coding(column.name, "ordered", tuple(level for level in _GRADES if level in counts))
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"The covariate {column.name!r} has {len(counts)} categories ({some(counts, 3)}), and the limit is "
            f"{MAX_CATEGORIES}. Group them."
        )
    return Coding(column.name, "categories", tuple(sorted(counts, key=lambda level: (-counts[level], level))))


def _kind(column: Column, counts: Counter[str]) -> str:
    """Return the kind that every value fits. A column that nearly fits one is refused, and never made categories."""
    if not try_numbers(column)[1]:
        return "number"
    unranked = {level for level in counts if stage_rank(level, column.name) is None}
    unstaged = [row for row, cell in enumerate(column.cells) if cell and canonical(cell) in unranked]
    if not unstaged:
        return "stage"
    not_numbers = read_quantities(column).misfits
    if not not_numbers:
        return "number"
    few = counts.total() / 4
    is_nearly_a_stage = len(unstaged) < few and len(unstaged) < len(not_numbers)
    if is_nearly_a_stage:
        raise _mostly("stage", column, unstaged)
    if len(not_numbers) < few or _holds_measurements(column.name, counts):
        raise _mostly("number", column, not_numbers)
    if trait_in(column.name) in ("stage", "grade") and _holds_many_stages(counts):
        raise _mostly("stage", column, unstaged)
    return "categories"


def _holds_measurements(name: str, counts: Counter[str]) -> bool:
    if names_codes(name):
        return False
    numbered = [level for level in counts if _MEASUREMENT.fullmatch(level) and not _BAND.fullmatch(level)]
    is_age = trait_in(name) == "age"
    worded_ages = [level for level in counts if is_age and len(re.findall(r"\d+", level)) == 1]
    return max(len(numbered), len(worded_ages)) > _MAX_NUMBERED_CATEGORIES


def _holds_many_stages(counts: Counter[str]) -> bool:
    return sum(stage_rank(level) is not None for level in counts) > _MAX_NUMBERED_CATEGORIES


def _mostly(kind: Kind, column: Column, misfits: list[int]) -> InputError:
    wanted = "Write those as numbers in one unit" if kind == "number" else "Correct those"
    return InputError(
        f"The covariate {column.name!r} is mostly a {kind}, but has {column.where(misfits)}. {wanted}, or empty them. "
        f'If it does hold categories, state `coding = {{ "{column.name}" = "categories" }}` under [cohort].'
    )
