"""Folds from the user's own files, checked before use."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.ids import NearIds
from coverslip.cohort.split_ids import IdKind, KnownSlides, patients_by_id
from coverslip.cohort.values import canonical, present
from coverslip.errors import InputError
from coverslip.store.table_reader import Table, read_table
from coverslip.text import some

_SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SIDES |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_ID_COLUMNS = {
    **dict.fromkeys(("patient", "case_id", "patient_id"), IdKind.PATIENT),
    **dict.fromkeys(("slide", "slide_id"), IdKind.SLIDE),
    **dict.fromkeys(("sample_id", "id"), None),
}
_TABLE_NAME = re.compile(r"(?P<stem>.+)\.(csv|tsv|xlsx)(\.gz|\.zip)?", re.IGNORECASE)
_NO_SPLIT = re.compile(r"[.~].*|.*_(bool|descriptor)|summary(_.*)?", re.IGNORECASE)
"""The names of hidden files, and of the other tables that CLAM writes beside its splits."""


@dataclass(frozen=True)
class ListedFold:
    """One of the user's splits. Those of a study may overlap, and need not score everyone."""

    source: str
    train: set[str]
    scored: set[str]


def read_splits(
    path: Path, patient_columns: list[str], patient_of: Mapping[str, str], slides: KnownSlides | None = None
) -> list[ListedFold]:
    """Return the folds of patients that a folder or a file describes.

    `patient_columns` are the study's names for the column of patients, and `patient_of` gives the patient for the key
    of every known id. Raises `InputError` if an id is unknown, or if a patient is on both sides of a fold.
    """
    slides = slides or KnownSlides()
    folds, kind = (_from_folder(path), None) if path.is_dir() else _from_file(path, patient_columns)
    if len(folds) < 2:
        raise InputError(
            f"{path} describes {len(folds)} fold(s). Give two or more, or use `holdout` under [validation]."
        )
    ids = {name for fold in folds for name in fold.train | fold.scored}
    patients = patients_by_id(ids, kind, patient_of, slides)
    if unknown := sorted(ids - set(patients)):
        near = NearIds([*slides.patient_of, *patient_of])
        raise InputError(
            f"The folds in {path} cannot be used: {len(unknown)} id(s) are not in the table: "
            f"{some((name + near.hint(name) for name in unknown), 3)}. "
            "Correct the files, or remove `splits` from [validation]."
        )
    folds = [
        ListedFold(fold.source, {patients[name] for name in fold.train}, {patients[name] for name in fold.scored})
        for fold in folds
    ]
    _require_separate_sides(path, folds)
    return folds


def _require_separate_sides(path: Path, folds: list[ListedFold]) -> None:
    faults = [
        f"{len(shared)} patient(s) are on both sides of {fold.source} ({some(sorted(shared), 3)})"
        for fold in folds
        if (shared := fold.train & fold.scored)
    ]
    if faults:
        raise InputError(
            f"The folds in {path} cannot be used: {some(faults, 3)}. A model would be scored on patients whom it was "
            "trained on. Put all of a patient's slides on one side of each fold, or remove `splits` from [validation]."
        )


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
        raise InputError(
            f"{source} needs ids under `train`, and under `val` or `test`. Add them, or take it out of `splits`."
        )
    if not test:
        return ListedFold(source, train, val)
    # Some tools copy `test` into `val`, where the id 7 may be written as 7.0.
    tested = set(map(canonical, test))
    return ListedFold(source, train | {name for name in val if canonical(name) not in tested}, test)


def _from_folder(folder: Path) -> list[ListedFold]:
    """One file per fold with columns of ids, as CLAM and its descendants write them."""
    return [
        _fold(table.name, ((own, side) for side in filter(table.has, _SIDES) for own in present(table.column(side))))
        for table in (read_table(path, list(_SIDES)) for path in _split_files(folder))
    ]


def _split_files(folder: Path) -> list[Path]:
    """Return the files of a folder that each hold a split, in the order of their numbers."""
    by_stem: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        name = _TABLE_NAME.fullmatch(path.name)
        if not name or _NO_SPLIT.fullmatch(name["stem"]):
            continue
        if other := by_stem.get(name["stem"]):
            raise InputError(f"{other.name} and {path.name} in `splits` are two files for one split. Remove one.")
        by_stem[name["stem"]] = path
    stems = sorted(by_stem, key=lambda stem: [int(number) for number in re.findall(r"\d+", stem)])
    return [by_stem[stem] for stem in stems]


def _from_file(path: Path, patient_columns: list[str]) -> tuple[list[ListedFold], IdKind | None]:
    """Return the folds of ids in one file, and what the name of its column of ids says that they are."""
    kinds: dict[str, IdKind | None] = dict.fromkeys(patient_columns, IdKind.PATIENT)
    kinds |= {name: kind for name, kind in _ID_COLUMNS.items() if name not in kinds}
    table = read_table(path, list(kinds))
    if table.has("train") and not any(map(table.has, kinds)):
        raise InputError(f"{path.name} holds a single split. Set `splits` to the folder that holds them all.")
    id_column = next(filter(table.has, kinds), next(iter(kinds)))
    return _from_table(table, id_column), kinds[id_column]


def _from_table(table: Table, id_column: str) -> list[ListedFold]:
    """One file: columns `fold_0`, `fold_1`... that give each id's side, or a `fold` column, with or without sides."""
    ids = present(table.column(id_column))
    if per_fold := [name for name in table.header if re.fullmatch(r"(fold|splits?)[-_ ]?\d+", name, re.IGNORECASE)]:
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
    _require_one_fold_each(table, members)
    return [ListedFold(f"fold {name}", everyone - members[name], members[name]) for name in names]


def _require_one_fold_each(table: Table, members: Mapping[str, set[str]]) -> None:
    """Refuse an id with rows in two folds. Where no sides are given, each fold trains on the rows of all the others."""
    fold_counts = Counter(name for ids in members.values() for name in ids)
    if repeated := sorted(name for name, count in fold_counts.items() if count > 1):
        raise InputError(
            f"In {table.name}, {len(repeated)} id(s) are in more than one fold ({some(repeated, 3)}), which puts them "
            "on both sides. Give each patient one fold. If the folds are repeated draws, list each one's training "
            "patients too, with a column `split` that says train, val or test."
        )
