"""Folds from the user's own files, checked before use."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.files import slide_key
from coverslip.cohort.ids import NearIds, listed_key
from coverslip.cohort.values import canonical, present
from coverslip.errors import InputError
from coverslip.store.table_reader import Table, read_table
from coverslip.text import some

_SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SIDES |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_ID_COLUMNS = ("patient", "case_id", "patient_id", "slide", "slide_id", "sample_id", "id")


@dataclass(frozen=True)
class ListedFold:
    source: str
    train: set[str]
    scored: set[str]


def read_splits(path: Path, patient_columns: list[str], patient_of: Mapping[str, str]) -> list[ListedFold]:
    """Folds of patients. `patient_of` gives the patient for the key of every known patient and slide id."""
    expect = [*patient_columns, *_ID_COLUMNS]
    folds = _from_folder(path) if path.is_dir() else _from_table(read_table(path, expect), expect)
    if len(folds) < 2:
        raise InputError(
            f"{path} describes {len(folds)} fold(s). Give two or more, or use `holdout` under [validation]."
        )
    ids = {own: _key(own, patient_of) for fold in folds for own in fold.train | fold.scored}
    faults = []
    if unknown := sorted(own for own, key in ids.items() if key not in patient_of):
        near = NearIds(patient_of)
        faults.append(
            f"{len(unknown)} id(s) are not in the table: {some((own + near.hint(own) for own in unknown), 3)}"
        )
    patient = {own: patient_of.get(key, own) for own, key in ids.items()}
    folds = [ListedFold(f.source, {patient[own] for own in f.train}, {patient[own] for own in f.scored}) for f in folds]
    if faults := faults + _faults(folds):
        raise InputError(
            f"The folds in {path} cannot be used: {'; '.join(faults)}. "
            "Each patient must be scored in exactly one fold. Correct the files, or remove `splits` from [validation]."
        )
    return folds


def _key(own: str, known: Mapping[str, str]) -> str:
    """pandas writes the id 7 as 7.0 in a column that it pads, as it does the shorter sides of a fold."""
    return next((key for key in (slide_key(own), listed_key(own), canonical(own)) if key in known), own)


def _faults(folds: list[ListedFold]) -> list[str]:
    scored = Counter(patient for fold in folds for patient in fold.scored)
    found = {f"are on both sides of {fold.source}": fold.train & fold.scored for fold in folds}
    found["are scored more than once"] = {patient for patient, times in scored.items() if times > 1}
    found["are never scored"] = {patient for fold in folds for patient in fold.train} - set(scored)
    return [f"{len(who)} patient(s) {fault} ({some(sorted(who), 3)})" for fault, who in found.items() if who]


def _fold(source: str, members: Iterable[tuple[str | None, str | None]]) -> ListedFold:
    """From ids and their sides. `test` is scored if it has ids, and then `val` trains: early stopping has its own."""
    sides: dict[str, set[str]] = {"train": set(), "val": set(), "test": set()}
    for own, side in members:
        if own and side:
            if canonical(side) not in _SIDES:
                raise InputError(f"{source} puts {own} in {side!r}. Write train, val or test, or leave it empty.")
            sides[_SIDES[canonical(side)]].add(own)
    train, val, test = sides.values()
    if not train or not (val or test):
        raise InputError(f"{source} needs ids under `train`, and under `val` or `test`.")
    return ListedFold(source, train | (val - test), test) if test else ListedFold(source, train, val)


def _from_folder(folder: Path) -> list[ListedFold]:
    """One file per fold with columns of ids, as CLAM and its descendants write them."""
    files = [path for path in folder.iterdir() if path.suffix.lower() in (".csv", ".tsv", ".xlsx")]
    files = [path for path in files if not path.stem.endswith(("_bool", "_descriptor")) and path.name[0] not in ".~"]
    files.sort(key=lambda path: ([int(number) for number in re.findall(r"\d+", path.stem)], path.name))
    return [
        _fold(table.name, ((own, side) for side in filter(table.has, _SIDES) for own in present(table.column(side))))
        for table in (read_table(path, list(_SIDES)) for path in files)
    ]


def _from_table(table: Table, id_columns: list[str]) -> list[ListedFold]:
    """One file: columns `fold_0`, `fold_1`... that give each id's side, or a `fold` column, with or without sides."""
    ids = present(table.column(next(filter(table.has, id_columns), id_columns[0])))
    if per_fold := [name for name in table.header if re.fullmatch(r"(fold|split)[-_ ]?\d+", name, re.IGNORECASE)]:
        return [
            _fold(f"{name} of {table.name}", zip(ids, present(table.column(name)), strict=True)) for name in per_fold
        ]
    rows = defaultdict(list)
    for row, fold in enumerate(present(table.column("fold"))):
        if fold and ids[row]:
            rows[canonical(fold)].append(row)
    numbered = any(name.isdecimal() for name in rows)
    if stray := [name for name in rows if name in _SIDES or (numbered and not name.isdecimal())]:
        raise InputError(
            f"The fold is {stray[0]!r} in {table.place(rows[stray[0]][0])}. Number the folds from 0 or 1. For patients "
            "who are scored once and never trained on, leave it empty and use `holdout` under [validation]."
        )
    names = sorted(rows, key=lambda name: (len(name), name))
    members = {name: {ids[row] or "" for row in rows[name]} for name in names}
    everyone = set().union(*members.values())
    sides = next(filter(table.has, ("split", "set", "subset")), None)
    if sides and sum(map(len, members.values())) > len(everyone):
        cells = present(table.column(sides))
        return [_fold(f"fold {name}", ((ids[row], cells[row]) for row in rows[name])) for name in names]
    return [ListedFold(f"fold {name}", everyone - members[name], members[name]) for name in names]
