"""Reading classes from a table."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from coverslip.cohort.values import Column, canonical
from coverslip.errors import InputError
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.classes.outcome import SET_SEPARATOR
from coverslip.text import nearest, some

MAX_CLASSES = 200


def read_labels(column: Column, wanted: Sequence[object], coverage: float) -> tuple[Classes, dict[int, str]]:
    """Each sample's class, and the reason for each that has none. A class is spelled as most of its rows spell it."""
    spellings = Counter(" ".join(cell.split()) for cell in column.cells if cell).most_common()
    spelled = {canonical(cell): cell for cell, _ in reversed(spellings)}
    if absent := [str(value) for value in wanted if canonical(value) not in spelled]:
        raise InputError(
            f"No sample has {column.name!r} equal to {absent[0]!r}.{nearest(absent[0], spelled.values())} "
            f"It holds {some(sorted(spelled.values()), 12)}. Correct `classes` under [outcome]."
        )
    names = tuple(spelled[key] for key in sorted({canonical(value) for value in wanted} or spelled))
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"{column.name!r} gives {len(names)} class(es) ({some(names)}), and a study needs 2 to {MAX_CLASSES}. "
            "Check `label` and `classes` under [outcome]."
        )
    if joined := [name for name in names if SET_SEPARATOR in name]:
        raise InputError(f"The label {joined[0]!r} holds {SET_SEPARATOR!r}, which separates classes. Give it one name.")
    return labels_for(column, ClassTarget(names, coverage))


def labels_for(column: Column, target: ClassTarget) -> tuple[Classes, dict[int, str]]:
    index = {canonical(name): place for place, name in enumerate(target.classes)}
    labels = np.array([-1 if cell is None else index.get(canonical(cell), -1) for cell in column.cells])
    reasons = {
        row: f"{column.name} is " + ("missing" if cell is None else f"{cell}, which is not among the classes")
        for row, cell in enumerate(column.cells)
        if labels[row] < 0
    }
    return Classes(labels, target), reasons
