"""The paper's two selectors. Each picks features one by one, for relevance to a class and against redundancy."""

from collections.abc import Callable

import numpy as np

from coverslip.learners.handcrafted.candidates import Candidates
from coverslip.learners.handcrafted.information import Levels
from coverslip.pathomics.kernel import Kernel

TOP = 10
_DECIMALS = 10
"""Scores of counts often tie. Rounded, they go to the earlier feature whatever the order of the arithmetic."""


def rank_sum_top(table: np.ndarray, positive: np.ndarray, count: int) -> np.ndarray:
    """The columns of a samples × features table that best set the `positive` samples apart, best first.

    There is no correlation filter, so there are `count` of them wherever the table has that many.
    """
    candidates = Candidates(table.T, np.arange(len(table)))
    relevance = rank_sum_z(candidates.values, positive.astype(np.int64), 2)[1]
    return _greedy(relevance, candidates.correlations, _discounted, count, None)


def by_rank_sum(candidates: Candidates, labels: np.ndarray, classes: int) -> list[np.ndarray]:
    """Each class's features, by |Z| × (1 − mean absolute correlation with those already chosen)."""
    relevances = rank_sum_z(candidates.values, labels, classes)
    return [_greedy(own, candidates.correlations, _discounted, TOP, candidates) for own in relevances]


def by_mrmr(candidates: Candidates, labels: np.ndarray, classes: int) -> list[np.ndarray]:
    """Each class's features, by mutual information with it, less the mean of that with those already chosen."""
    levels = Levels(candidates.standard)
    relevances = [levels.information_on(labels == label) for label in range(classes)]
    return [_greedy(own, levels.information_with, np.subtract, TOP, candidates) for own in relevances]


SELECTORS = {"rank-sum": by_rank_sum, "mRMR": by_mrmr}


def _discounted(relevance: np.ndarray, redundancy: np.ndarray) -> np.ndarray:
    return relevance * (1 - redundancy)


def _greedy(
    relevance: np.ndarray,
    redundancy_with: Callable[[int], np.ndarray],
    merit: Callable[[np.ndarray, np.ndarray], np.ndarray],
    count: int,
    filtered: Candidates | None,
) -> np.ndarray:
    chosen: list[int] = []
    redundancy = np.zeros(len(relevance))
    while len(chosen) < min(count, len(relevance)):
        if chosen:
            redundancy += redundancy_with(chosen[-1])
        scores = merit(relevance, redundancy / max(len(chosen), 1)).round(_DECIMALS)
        scores[chosen] = -np.inf
        best = int(scores.argmax())
        while filtered and scores[best] > -np.inf and not filtered.passes_filter(best):
            np.putmask(scores, filtered.dropped, -np.inf)
            best = int(scores.argmax())
        if scores[best] == -np.inf:
            break
        chosen.append(best)
    return np.array(chosen, np.int64)


def rank_sum_z(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Classes × features: the absolute Mann–Whitney Z of each class against the rest, corrected for ties."""
    sums, total = _standard_rank_sums(values, values.argsort(1), labels, classes), len(labels)
    sizes = np.bincount(labels, minlength=classes)[:, None]
    return np.abs(sums) * np.sqrt(total * (total - 1) / (sizes * (total - sizes)).clip(1))


@Kernel
def _standard_rank_sums(values: np.ndarray, order: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Each class's sum of midranks, once a feature's ranks are centred and have unit length."""
    features, samples = values.shape
    sums = np.zeros((classes, features))
    for feature in range(features):
        own, ranked, start, squares = values[feature], order[feature], 0, 0.0
        for end in range(1, samples + 1):
            if end == samples or own[ranked[end]] != own[ranked[start]]:
                rank = (start + end - samples) / 2
                squares += (end - start) * rank**2
                for place in range(start, end):
                    sums[labels[ranked[place]], feature] += rank
                start = end
        for label in range(classes):
            sums[label, feature] /= np.sqrt(squares) if squares else 1.0
    return sums
