"""The handcrafted model's selection as one would first write it, with SciPy."""

import numpy as np
from scipy import stats


def filled(table):
    """The usable columns, and the table with each column's mean where it is undefined."""
    known = np.ma.masked_invalid(table.astype(float))
    table = known.filled(known.mean(0).filled(0)).astype(np.float32).astype(float)
    return np.flatnonzero((2 * known.count(0) >= len(table)) & (table.std(0) > 1e-6 * abs(table.mean(0)))), table


def correlation_filter(table, columns):
    standard, kept = stats.zscore(table[:, columns]), []
    for start in range(0, len(columns), 1000):
        close = abs(standard[:, start : start + 1000].T @ standard[:, : start + 1000]) / len(table) > 0.95
        for place, row in enumerate(close, start):
            if not row[kept].any():
                kept.append(place)
    return columns[kept]


def rank_sum_z(table, members):
    test = stats.mannwhitneyu(table[members], table[~members], use_continuity=False, method="asymptotic")
    return stats.norm.isf(test.pvalue / 2)


def information(levels, other):
    """Of each column of `levels` with `other`."""
    joint = np.array([[(levels[other == b] == a).sum(0) for b in np.unique(other)] for a in (-1, 0, 1)])
    own, others = stats.entropy(joint.sum(1)), stats.entropy(joint.sum(0))
    return own + others - stats.entropy(joint.reshape(-1, levels.shape[1]))


def greedy(relevance, redundancy_with, merit, count):
    chosen, redundancies = [], []
    for _ in range(min(count, len(relevance))):
        scores = merit(relevance, np.mean(redundancies, 0) if chosen else 0).round(10)
        scores[chosen] = -np.inf
        chosen.append(scores.argmax())
        redundancies.append(redundancy_with(chosen[-1]))
    return chosen


def rank_sum(table, members, count=10):
    def correlations(column):
        return abs(stats.pearsonr(table, table[:, [column]], axis=0).statistic)

    return greedy(rank_sum_z(table, members), correlations, lambda z, r: z * (1 - r), count)


def mrmr(table, members, count=10):
    standard = stats.zscore(table)
    levels = (standard > 1).astype(int) - (standard < -1)
    return greedy(
        information(levels, members), lambda column: information(levels, levels[:, column]), np.subtract, count
    )


def select(table, labels, classes):
    """Each class's columns, by each selector."""
    usable, table = filled(table)
    kept = correlation_filter(table, usable)
    scaled = (table - table.min(0)) / np.where(np.ptp(table, 0), np.ptp(table, 0), 1)
    selectors = {"rank-sum": rank_sum, "mRMR": mrmr}
    return {
        name: [kept[selector(scaled[:, kept], labels == label)] for label in range(classes)]
        for name, selector in selectors.items()
    }
