"""Reading classes from a table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.column_names import names_codes, trait_in, words
from coverslip.cohort.quantities import read_quantities, unit_in
from coverslip.cohort.reasons import detailed
from coverslip.cohort.stages import stage_rank
from coverslip.cohort.values import Column, canonical
from coverslip.errors import InputError
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.classes.outcome import SET_SEPARATOR
from coverslip.text import nearest, some

MAX_CLASSES = 200
# More distinct numbers than this are a measurement, unless they are the codes 0, 1, 2 and so on.
_MAX_NUMBERED_CLASSES = 10
_NAMES_A_MEASUREMENT = re.compile(r"\b(count|number|nodes|time|percent\w*|fraction)\b")
_NOT_ASSESSED = re.compile(
    r"\[?(not|can ?not be) (assess(ed|able)|determined|done|evalua(ble|ted)|graded|performed|recorded|tested)\]?"
    r"|performed but not available"
)
_X_CATEGORY = re.compile(r"[rlv]x|pnx")
_FLAGS = ("true", "false", "yes", "no", "positive", "negative")
# The largest code is at most this many times the number of codes, since a cohort may lack a few.
_CODE_SPREAD = 1.25


def read_labels(column: Column, wanted: Sequence[object], coverage: float) -> tuple[Classes, dict[int, str]]:
    """Each sample's class, and the reason for each that has none. A class is spelled as most of its rows spell it."""
    spelled = _spelled(column)
    _require_held(column, wanted)
    if not wanted:
        refuse_measurements(column)
    keys = {canonical(value) for value in wanted} or spelled.keys() - unassessed(spelled)
    names = tuple(spelled[key] for key in sorted(keys))
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"{column.name!r} gives {len(names)} class(es) ({some(names)}), and a study needs 2 to {MAX_CLASSES}. "
            "Check `label` and `classes` under [outcome]."
        )
    if joined := [name for name in names if SET_SEPARATOR in name]:
        raise InputError(f"The label {joined[0]!r} holds {SET_SEPARATOR!r}, which separates classes. Give it one name.")
    return labels_for(column, ClassTarget(names, coverage))


def labels_for(column: Column, target: ClassTarget, wanted: Sequence[object] = ()) -> tuple[Classes, dict[int, str]]:
    """Return each sample's class among the target's, and the reason for each that has none or an unwanted one."""
    index = {canonical(name): place for place, name in enumerate(target.classes)}
    # A cohort may lack one of the target's classes. Any other value that it lacks is misspelled.
    _require_held(column, [value for value in wanted if canonical(value) not in index])
    wanted_keys = {canonical(value) for value in wanted}
    if wanted:
        index = {key: place for key, place in index.items() if key in wanted_keys}
    labels = np.array([-1 if cell is None else index.get(canonical(cell), -1) for cell in column.cells])
    unassessed_keys = unassessed(_spelled(column))
    reasons = {}
    for row in np.flatnonzero(labels < 0).tolist():
        cell = column.cells[row]
        if cell is None:
            reasons[row] = f"{column.name} is missing"
        elif canonical(cell) in unassessed_keys:
            reasons[row] = f"{column.name} is {canonical(cell).upper()}, which means that it was not assessed"
        else:
            reason = f"{column.name} is {cell}, which is not among the classes"
            reasons[row] = detailed(reason, cause=f"{column.name} is not among the classes")
    return Classes(labels, target), reasons


def unassessed(labels: Collection[str]) -> set[str]:
    """Return the canonical labels that say that there is none, such as `GX`, `pNX` and `not assessed`."""
    ranks = {label: stage_rank(label) for label in labels}
    has_stages = any(rank is not None and not np.isnan(rank) for rank in ranks.values())
    # A bare X is a class like any other, unless it stands among stages.
    crossed = {label for label, rank in ranks.items() if rank is not None and np.isnan(rank)}
    if not has_stages:
        crossed &= {"gx", "grade x", "stage x"}
    coded = {label for label in labels if _X_CATEGORY.fullmatch(label) and f"{label[:-1]}0" in labels}
    return crossed | coded | {label for label in labels if _NOT_ASSESSED.fullmatch(label)}


def refuse_measurements(column: Column) -> None:
    """Refuse a column of measurements, such as ages, each of whose values would become a class."""
    if names_codes(column.name):
        return
    values = read_quantities(column).values
    numbers = np.unique(values[~np.isnan(values)])
    if len(numbers) <= _MAX_NUMBERED_CLASSES:
        return
    name = column.name
    is_named_so = trait_in(name) in ("age", "size") or unit_in(name) or _NAMES_A_MEASUREMENT.search(words(name))
    are_codes = (numbers % 1 == 0).all() and numbers[0] >= 0 and numbers[-1] <= _CODE_SPREAD * len(numbers)
    if is_named_so or not are_codes:
        raise InputError(
            f"{name!r} holds {len(numbers)} different numbers, from {numbers[0]:g} to {numbers[-1]:g}, so it is a "
            "measurement and not a class. Add a column that groups them, and make that the label. If the numbers are "
            "codes for classes, list them in `classes` under [outcome]."
        )


def refuse_doubtful_labels(clinical: Clinical, name: str) -> None:
    """Refuse a word that may be a class or a missing value, where the table does not show which."""
    spellings = clinical.spellings(name)
    held = {cell for cell in clinical.whole(name).cells if cell}
    labels = sorted(cell for cell in spellings & held if canonical(cell) != "none")
    for cell in sorted(spellings):
        if _is_doubtful(cell, labels, name, clinical):
            classes = some((f'"{label}"' for label in labels), MAX_CLASSES)
            raise InputError(
                f"In {name!r}, {cell!r} may be a class or may mean that the label is missing. Under [outcome], set "
                f'`classes = [{classes}, "{cell}"]` if it is a class, or `classes = [{classes}]` if it is not.'
            )


def _is_doubtful(cell: str, labels: list[str], name: str, clinical: Clinical) -> bool:
    word = canonical(cell)
    if cell in labels or word not in ("null", "none", "na"):
        return False
    if word == "none":
        # Python writes None for a missing value. Beside words such as Focal and Extensive, it is a class.
        return cell == "None" and all(canonical(label) in _FLAGS or label.isdecimal() for label in labels)
    if word == "null" and "p53" in words(name).split():
        return True
    if clinical.is_typed_elsewhere(name, cell):
        return False
    if word == "null":
        return cell != "NULL"
    # Among codes such as AD and SQ, NA may be one more.
    return cell == "NA" and all(re.fullmatch(r"[A-Z]{2}", label) for label in labels)


def _spelled(column: Column) -> dict[str, str]:
    """Return each canonical label with its commonest spelling."""
    spellings = Counter(" ".join(cell.split()) for cell in column.cells if cell).most_common()
    return {canonical(cell): cell for cell, _ in reversed(spellings)}


def _require_held(column: Column, wanted: Sequence[object]) -> None:
    spelled = _spelled(column)
    if absent := [str(value) for value in wanted if canonical(value) not in spelled]:
        raise InputError(
            f"No sample has {column.name!r} equal to {absent[0]!r}.{nearest(absent[0], spelled.values())} "
            f"It holds {some(sorted(spelled.values()), 12)}. Correct `classes` under [outcome]."
        )
