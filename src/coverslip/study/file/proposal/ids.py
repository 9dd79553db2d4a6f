"""Which columns name the patients and the slides."""

import re
from collections.abc import Collection, Sequence

from coverslip.cohort.column_names import words
from coverslip.cohort.ids import listed_key, starts_of
from coverslip.cohort.matching import files_by_id
from coverslip.errors import InputError
from coverslip.store.table_reader import Table
from coverslip.study.file.proposal.columns import SEARCHED_COLUMNS, matching, names_in
from coverslip.text import fold_text

PATIENT = r"(bcr )?(patient|pat|pt|case|subject|participant|donor)s? ?(id|barcode|code|number|no|nr)?"
PATIENT += r"|(cases? )?submitter id"
_ANY_ID = r"((study|record) )?id|pid|mrn|barcode"
SLIDE = r".*(slide|file|image|wsi|scan|sample|specimen|block|path\b).*"


def names_an_id(name: str) -> bool:
    return bool(re.fullmatch(f"{PATIENT}|{_ANY_ID}", words(name)))


def id_columns(tables: Sequence[Table], keys: Collection[str]) -> tuple[list[str], str | None]:
    """The columns of patients, in the order that suits all the tables, and that of the slides with these keys."""
    files, starts = files_by_id(keys), {start for key in keys for start in starts_of(key)}
    _, anchor, patient, slide = max((_link(table, files, starts) for table in tables), key=lambda link: link[0])
    ids = _ids(anchor, patient)
    names = dict.fromkeys(patient if table is anchor else _joining(table, ids, anchor) for table in tables)
    # Each table takes the first name that it has, and GDC's `case_id` is not the `case_id` of other tables.
    return sorted(names, key=lambda name: sum(table.has(name) for table in tables)), slide


def _ids(table: Table, name: str) -> set[str]:
    return set(map(fold_text, set(table.column(name)) - {""}))


def _candidates(table: Table) -> list[str]:
    return [name for place, name in enumerate(names_in(table)) if place < SEARCHED_COLUMNS or _rank(name) != 1]


def _rank(name: str) -> int:
    """A column of slides or samples is the last resort, since it would let a patient into two folds."""
    return 3 if matching([name], [PATIENT]) else 2 if names_an_id(name) else 0 if matching([name], [SLIDE]) else 1


def _link(table: Table, files: Collection[str], starts: set[str]) -> tuple[tuple[int, ...], Table, str, str | None]:
    """How well a table reaches the files, and through which columns."""
    ids = {name: _ids(table, name) for name in _candidates(table)}
    if not ids:
        raise InputError(f"{table.name} has no column with a name of its own. Its first row must name them.")
    exact = {name: sum(listed_key(own) in files for own in ids[name]) for name in ids}
    prefixes = {name: len(ids[name] & starts) for name in ids}

    def suits(name: str) -> tuple[int, ...]:
        reaches = prefixes[name] > 1 or (_rank(name) > 1 and any(exact.values()))
        # Ages and counts match numbered files by chance.
        by_chance = _rank(name) == 1 and all(map(str.isdecimal, ids[name]))
        return reaches, 0 if by_chance else _rank(name), prefixes[name], len(ids[name])

    patient = max(ids, key=suits)
    slides = [name for name in ids if name != patient and exact[name] >= max(exact[patient], 1)]
    slides = [name for name in slides if not _rank(name) or exact[name] > 2 * prefixes[patient]]
    slide = max(slides, key=lambda name: exact[name], default=None)
    return (_rank(patient) > 1 and bool(slide), prefixes[patient]), table, patient, slide


def _joining(table: Table, ids: set[str], anchor: Table) -> str:
    shared = {name: len(_ids(table, name) & ids) for name in _candidates(table)}
    stacked = table.header == anchor.header
    if not stacked and not any(shared.values()):
        raise InputError(
            f"No column of {table.name} holds the patient ids of {anchor.name}, such as {min(ids, default='')!r}, so "
            "the tables cannot be joined. Spell the ids alike, or leave that table out."
        )
    return max(shared, key=lambda name: ((stacked or shared[name] > 0) and _rank(name) > 1, shared[name]))
