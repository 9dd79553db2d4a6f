"""Case retrieval: each sample's nearest cases among other patients, and how often they share its class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from coverslip.outcomes.classes import metrics

_QUERIES_AT_ONCE = 256
_CURVE_COLUMNS = ["class", "rank", "recall", "precision"]
_SUMMARY_COLUMNS = ["class", "queries", "prevalence", "mean_average_precision", "auprc", "nearest_agrees"]


@dataclass(frozen=True, eq=False)
class Retrieval:
    nearest: pd.DataFrame
    """`query`, `rank`, `match`, `distance` and, where there are labels, `query_class` and `match_class`."""
    curves: pd.DataFrame
    """`class`, `rank`, and the mean `recall` and `precision` of that class's queries at that rank."""
    summary: pd.DataFrame
    """A row for each class that two patients have.

    `prevalence` is the class's share of the cases open to its `queries`, which is the precision of chance. `auprc` is
    the area under the mean curve. `nearest_agrees` is the share of queries whose nearest case is of their class.
    """


def retrieve(
    features: np.ndarray, ids: np.ndarray, patients: np.ndarray, labels: np.ndarray | None = None, *, count: int = 5
) -> Retrieval:
    """By Euclidean distance between the rows of `features`, which are finite and scaled as the caller sees fit."""
    nearest, by_class = [], dict[object, _Queries]()
    for query, others, distances in _rankings(features, patients):
        nearest += [(query, *own) for own in zip(range(1, count + 1), others, distances, strict=False)]
        if labels is not None and (relevant := labels[others] == labels[query]).any():
            if labels[query] not in by_class:
                by_class[labels[query]] = _Queries(len(ids) - 1)
            by_class[labels[query]].add(relevant, distances)
    table = pd.DataFrame(nearest, columns=["query", "rank", "match", "distance"])
    for name in ("query", "match"):
        rows = table[name].to_numpy(int)
        table[name] = ids[rows]
        if labels is not None:
            table[f"{name}_class"] = labels[rows]
    classes = sorted(by_class.items())
    curves = [(name, rank, *point) for name, own in classes for rank, point in enumerate(own.curve.T, 1)]
    summary = [(name, *own.summary) for name, own in classes]
    return Retrieval(
        table, pd.DataFrame(curves, columns=_CURVE_COLUMNS), pd.DataFrame(summary, columns=_SUMMARY_COLUMNS)
    )


def _rankings(features: np.ndarray, patients: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each row, with other patients' rows and their distances, the nearest first."""
    features, owners = features.astype(float), np.unique(patients, return_inverse=True)[1]
    for start in range(0, len(features), _QUERIES_AT_ONCE):
        for query, distances in enumerate(cdist(features[start : start + _QUERIES_AT_ONCE], features), start):
            order = np.argsort(distances, kind="stable")
            others = order[owners[order] != owners[query]]
            yield query, others, distances[others]


class _Queries:
    """The running totals of one class's queries."""

    def __init__(self, ranks: int) -> None:
        self._ranks = np.arange(1, ranks + 1)
        self._curve, self._totals, self._count = np.zeros((2, ranks)), np.zeros(2), 0

    def add(self, relevant: np.ndarray, distances: np.ndarray) -> None:
        hits, misses = metrics.ranked_counts(relevant, -distances, np.ones((1, len(relevant))))
        # Equally distant cases share their hits, so that the order of the table earns nothing.
        found = np.interp(self._ranks, np.r_[0, (hits + misses).cumsum()], np.r_[0, hits.cumsum()])
        self._curve += found / relevant.sum(), found / self._ranks.clip(max=len(relevant))
        self._totals += relevant.mean(), metrics.average_precision(hits, misses)[0]
        self._count += 1

    @property
    def curve(self) -> np.ndarray:
        return self._curve / self._count

    @property
    def summary(self) -> tuple[float, ...]:
        recall, precision = self.curve
        area = np.trapezoid(np.r_[precision[0], precision], np.r_[0, recall])
        return self._count, *self._totals / self._count, float(area), precision[0]
