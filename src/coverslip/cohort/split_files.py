"""Folds from the user's own files, checked before use."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.files import slide_key
from coverslip.cohort.values import canonical
from coverslip.errors import InputError
from coverslip.store.table_reader import Table, read_table
from coverslip.text import some

_SIDES = ("train", "val", "test")
_ID_COLUMNS = ("patient", "case_id", "patient_id", "slide", "slide_id")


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
    ids = {own: slide_key(own) for fold in folds for own in fold.train | fold.scored}
    faults = []
    if unknown := sorted(own for own, key in ids.items() if key not in patient_of):
        faults.append(f"{len(unknown)} id(s) are not in the table ({some(unknown, 3)})")
    patient = {own: patient_of.get(key, own) for own, key in ids.items()}
    folds = [ListedFold(f.source, {patient[own] for own in f.train}, {patient[own] for own in f.scored}) for f in folds]
    if faults := faults + _faults(folds):
        raise InputError(
            f"The folds in {path} cannot be used: {'; '.join(faults)}. "
            "Each patient must be scored in exactly one fold. Correct the files, or remove `splits` from [validation]."
        )
    return folds


def _faults(folds: list[ListedFold]) -> list[str]:
    scored = Counter(patient for fold in folds for patient in fold.scored)
    found = {f"are on both sides of {fold.source}": fold.train & fold.scored for fold in folds}
    found["are scored more than once"] = {patient for patient, times in scored.items() if times > 1}
    found["are never scored"] = {patient for fold in folds for patient in fold.train} - set(scored)
    return [f"{len(who)} patient(s) {fault} ({some(sorted(who), 3)})" for fault, who in found.items() if who]


def _fold(source: str, sides: Mapping[str, set[str]]) -> ListedFold:
    """A test column is scored if there is one, and then `val` trains, since early stopping makes its own split."""
    train, val, test = (sides.get(side, set()) - {""} for side in _SIDES)
    if not train or not (val or test):
        raise InputError(f"{source} needs ids under `train`, and under `val` or `test`.")
    return ListedFold(source, train | (val - test), test) if test else ListedFold(source, train, val)


def _from_folder(folder: Path) -> list[ListedFold]:
    """One file per fold with columns of ids, as CLAM and its descendants write them."""
    files = [path for path in folder.iterdir() if path.suffix.lower() in (".csv", ".tsv")]
    files = [path for path in files if not path.stem.endswith(("_bool", "_descriptor")) and path.name[0] != "."]
    files.sort(key=lambda path: ([int(number) for number in re.findall(r"\d+", path.stem)], path.name))
    tables = [read_table(path, _SIDES) for path in files]
    return [_fold(t.path.name, {side: set(t.column(side)) for side in _SIDES if t.has(side)}) for t in tables]


def _from_table(table: Table, id_columns: list[str]) -> list[ListedFold]:
    """One file: a `fold` column, or columns `fold_0`, `fold_1`... that say train, val or test."""
    ids = table.column(next((name for name in id_columns if table.has(name)), id_columns[0]))
    if per_fold := [name for name in table.header if re.fullmatch(r"fold[_ ]?\d+", name, re.IGNORECASE)]:
        return [_fold(name, _grouped(ids, table.column(name))) for name in per_fold]
    members = _grouped(ids, table.column("fold"))
    members.pop("", None)
    everyone = set().union(*members.values())
    names = sorted(members, key=lambda name: (len(name), name))
    return [ListedFold(f"fold {name}", everyone - members[name], members[name]) for name in names]


def _grouped(ids: list[str], labels: list[str]) -> dict[str, set[str]]:
    groups: dict[str, set[str]] = {}
    for own, label in zip(ids, labels, strict=True):
        groups.setdefault(canonical(label), set()).add(own)
    return groups
