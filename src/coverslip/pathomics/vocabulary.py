"""Names and meanings of features, composed from their parts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coverslip.pathomics.tile import Tile


class Term(NamedTuple):
    """A name and what it means, in lower case so that it can stand inside a longer meaning."""

    name: str
    meaning: str


class Feature(NamedTuple):
    """One column of the feature matrix."""

    name: str
    family: str
    meaning: str


@dataclass(frozen=True)
class Family:
    """`measure` returns one value per term, in the order of `terms` once flattened."""

    name: str
    terms: Callable[[], list[Term]]
    measure: Callable[[Tile], np.ndarray]


def terms(**meanings: str) -> list[Term]:
    """Terms from `name=meaning`."""
    return [Term(name, meaning) for name, meaning in meanings.items()]


def compose(quantities: Iterable[Term], operations: Iterable[Term], wording: str) -> list[Term]:
    """Each operation on each quantity. `wording` places the `{quantity}` and the `{operation}` in the meaning."""
    operations = list(operations)
    return [
        Term(f"{quantity.name}.{name}", wording.format(quantity=quantity.meaning, operation=meaning))
        for quantity in quantities
        for name, meaning in operations
    ]


def within(setting: Term, members: Iterable[Term]) -> list[Term]:
    """The terms under one setting, such as a distance."""
    return compose([setting], members, "{operation}; {quantity}")
