"""Covariates in summary: the cohort's table, and all that a saved model keeps of its training patients."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.cohort.covariates import Coding
from coverslip.cohort.values import Column, canonical
from coverslip.text import rounded


@dataclass(frozen=True)
class Trait:
    """A number, or having one level of a covariate, whose mean is then a share."""

    name: str
    mean: float
    variance: float
    text: str

    def difference(self, other: "Trait") -> float:
        """The standardised difference in means."""
        return (self.mean - other.mean) / (np.sqrt((self.variance + other.variance) / 2) or np.nan)


def traits(codings: Sequence[Coding], columns: Mapping[str, Column], rows: np.ndarray) -> list[Trait]:
    found = []
    for coding in codings:
        column = columns[coding.name]
        values = coding.encode(column)[rows, 0]
        known = values[~np.isnan(values)]
        if coding.kind == "number" and len(known):
            low, median, high = map(rounded, np.percentile(known, [25, 50, 75]))
            found.append(Trait(coding.name, known.mean(), known.var(), f"{median} ({low} to {high})"))
        elif coding.kind == "stage":
            found += [
                share(f"{coding.name}: {level:g}", int((known == level).sum()), len(rows)) for level in np.unique(known)
            ]
        else:
            counts = Counter(canonical(column.cells[row] or "") for row in rows)
            found += [share(f"{coding.name}: {level}", counts[level], len(rows)) for level in coding.levels]
        if missing := len(rows) - len(known):
            found.append(share(f"{coding.name}: missing", missing, len(rows)))
    return found


def share(name: str, count: int, total: int) -> Trait:
    part = count / total
    return Trait(name, part, part * (1 - part), f"{count} ({part:.0%})")
