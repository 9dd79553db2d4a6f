"""Summaries over nuclei, clusters or groups. NaN values are left out, and an undefined summary is NaN."""

from collections.abc import Iterable, Sequence

import numpy as np

from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.vocabulary import Term, compose

STATISTICS = {
    "mean": "mean",
    "median": "median",
    "sd": "SD",
    "range": "range",
    "kurtosis": "kurtosis",
    "skewness": "skewness",
    "min": "minimum",
    "max": "maximum",
    "min_over_max": "minimum ÷ maximum",
    "disorder": "disorder, SD ÷ (SD + mean),",
}
S6 = ("mean", "median", "sd", "range", "kurtosis", "skewness")
S8 = (*S6, "min", "max")
FEWEST = 4
"""A summary of textures, clusters or groups needs this many values."""

_COLUMNS = {name: column for column, name in enumerate(STATISTICS)}
_WIDTH = len(STATISTICS)


def summary_terms(quantities: Iterable[Term], statistics: Sequence[str], over: str) -> list[Term]:
    """The terms of `summarise`, where `over` says what the values belong to."""
    operations = [Term(name, STATISTICS[name]) for name in statistics]
    return compose(quantities, operations, f"{{operation}} over {over} of {{quantity}}")


def summarise(values: np.ndarray, statistics: Sequence[str], *, fewest: int = 1) -> np.ndarray:
    """The statistics of each row (of the only row, if `values` is flat), one row after another."""
    rows = np.array(values, np.float64, order="C", ndmin=2)
    rows.sort()
    return _summarise_runs(rows, np.array([0, rows.shape[1]]), fewest)[:, _columns(statistics), 0].ravel()


def summarise_groups(
    values: np.ndarray, offsets: np.ndarray, statistics: Sequence[str], *, fewest: int = 1
) -> np.ndarray:
    """Rows × statistics × groups, where group g is `values[:, offsets[g]:offsets[g + 1]]`."""
    rows = np.array(values, np.float64, order="C")
    _sort_runs(rows, offsets)
    return _summarise_runs(rows, offsets, fewest)[:, _columns(statistics)]


def _columns(statistics: Sequence[str]) -> list[int]:
    return [_COLUMNS[name] for name in statistics]


def _sort_runs(rows: np.ndarray, offsets: np.ndarray) -> None:
    # NumPy's vectorised sort wins on long runs, and its call overhead loses on the many short ones.
    is_long = np.diff(offsets) > 24
    for group in np.flatnonzero(is_long):
        rows[:, offsets[group] : offsets[group + 1]].sort()
    _insertion_sort(rows, offsets[:-1][~is_long], offsets[1:][~is_long])


@Kernel
def _insertion_sort(rows: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    for row in range(len(rows)):
        for run in range(len(starts)):
            for i in range(starts[run] + 1, stops[run]):
                value, place = rows[row, i], i
                while place > starts[run] and value == value and not rows[row, place - 1] <= value:
                    rows[row, place] = rows[row, place - 1]
                    place -= 1
                rows[row, place] = value


@Kernel
def _summarise_runs(rows: np.ndarray, offsets: np.ndarray, fewest: int) -> np.ndarray:
    """Every one of `STATISTICS` for runs that are sorted, with NaN last."""
    out = np.empty((len(rows), _WIDTH, len(offsets) - 1))
    for row in range(len(rows)):
        for run in range(len(offsets) - 1):
            start, stop = offsets[run], offsets[run + 1]
            while stop > start and np.isnan(rows[row, stop - 1]):
                stop -= 1
            n = stop - start
            if n < fewest:
                for column in range(_WIDTH):
                    out[row, column, run] = np.nan
                continue
            low, high = rows[row, start], rows[row, stop - 1]
            mean = m2 = m3 = m4 = 0.0
            for i in range(start, stop):
                mean += rows[row, i]
            mean /= n
            # Values that differ by rounding alone have no spread, and so no kurtosis or skewness.
            if high - low > 1e-10 * abs(mean):
                for i in range(start, stop):
                    d = rows[row, i] - mean
                    m2, m3, m4 = m2 + d * d, m3 + d * d * d, m4 + d * d * d * d
            sd = np.sqrt(m2 / (n - 1))
            out[row, 0, run] = mean
            out[row, 1, run] = (rows[row, start + (n - 1) // 2] + rows[row, start + n // 2]) / 2
            out[row, 2, run] = sd
            out[row, 3, run] = high - low
            out[row, 4, run] = n * m4 / (m2 * m2)
            out[row, 5, run] = m3 / m2 * np.sqrt(n / m2)
            out[row, 6, run] = low
            out[row, 7, run] = high
            out[row, 8, run] = low / high
            out[row, 9, run] = sd / (sd + mean)
    return out
