"""Thirteen measures of a co-occurrence matrix, and the matrices of objects in a picture."""

import numpy as np

from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.masks import Masks
from coverslip.pathomics.vocabulary import terms

MEASURES = terms(
    contrast="contrast (mean squared difference)",
    homogeneity="homogeneity (inverse difference moment)",
    difference_mean="mean absolute difference",
    difference_variance="variance of the absolute difference",
    difference_entropy="entropy of the absolute difference",
    level_mean="mean level",
    level_variance="variance of the pair's mean level",
    level_entropy="entropy of the pair's mean level",
    entropy="joint entropy",
    energy="energy (uniformity)",
    correlation="correlation",
    information_1="first information measure of correlation",
    information_2="second information measure of correlation",
)
GREY_LEVELS = 8

_ROWS = len(MEASURES)
# Counts are small integers, so a table replaces nearly every logarithm.
_N_LOG_N = np.arange(4096) * np.log(np.arange(4096).clip(1))


def haralick(counts: np.ndarray) -> np.ndarray:
    """Measures × matrices, from symmetric integer matrices. An empty matrix gives NaN."""
    out = np.full((_ROWS, len(counts)), np.nan)
    _measure(np.ascontiguousarray(counts, np.int64), _N_LOG_N, out)
    return out


def texture(masks: Masks, grey: np.ndarray) -> np.ndarray:
    """Measures × objects, from horizontal neighbours, with each object's own range stretched to `GREY_LEVELS`."""
    counts = np.zeros((len(masks.offsets) - 1, GREY_LEVELS, GREY_LEVELS), np.int64)
    _count_neighbours(*masks, grey, counts)
    return haralick(counts + counts.transpose(0, 2, 1))


@Kernel
def _count_neighbours(runs: np.ndarray, offsets: np.ndarray, grey: np.ndarray, counts: np.ndarray) -> None:
    level_of = np.empty(256, np.uint8)
    for i in range(len(counts)):
        low, high = np.uint8(255), np.uint8(0)
        for k in range(offsets[i], offsets[i + 1]):
            y = runs[k, 0]
            for x in range(np.uint64(runs[k, 1]), np.uint64(runs[k, 2])):
                low, high = min(low, grey[y, x]), max(high, grey[y, x])
        span, level = int(np.int64(high) - np.int64(low)), 0
        for above in range(span + 1):
            while 2 * (GREY_LEVELS - 1) * above >= (2 * level + 1) * max(span, 1):
                level += 1
            level_of[low + above] = level
        for k in range(offsets[i], offsets[i + 1]):
            y = runs[k, 0]
            previous = level_of[grey[y, runs[k, 1]]]
            for x in range(np.uint64(runs[k, 1] + 1), np.uint64(runs[k, 2])):
                following = level_of[grey[y, x]]
                counts[i, previous, following] += 1
                previous = following


@Kernel
def _measure(counts: np.ndarray, n_log_n: np.ndarray, out: np.ndarray) -> None:
    levels = counts.shape[1]
    # Three distributions: of one level, of the pair's difference, and of its sum.
    tallies = np.empty((3, 2 * levels), np.int64)
    means, variances, entropies = np.empty(3), np.empty(3), np.empty(3)
    for m in range(len(counts)):
        for k in range(2 * levels):
            tallies[0, k] = tallies[1, k] = tallies[2, k] = 0
        total = squares = joint = products = 0.0
        for i in range(levels):
            for j in range(i + 1):
                n, copies = counts[m, i, j], 1 + (i != j)
                tallies[0, i] += n
                tallies[0, j] += (copies - 1) * n
                tallies[1, i - j] += copies * n
                tallies[2, i + j] += copies * n
                total, squares, products = total + copies * n, squares + copies * n * n, products + copies * n * i * j
                joint += copies * (n_log_n[n] if n < len(n_log_n) else n * np.log(n))
        if total == 0:
            continue
        whole = total * np.log(total)
        covariance = homogeneity = 0.0
        for t in range(3):
            first = second = parts = 0.0
            for k in range(2 * levels - 1 if t == 2 else levels):
                n = tallies[t, k]
                first, second = first + n * k, second + n * k * k
                parts += n_log_n[n] if n < len(n_log_n) else n * np.log(n)
                if t == 1:
                    homogeneity += n / (1 + k * k)
            # Sums of integers are exact, so a variance or covariance of zero comes out as zero.
            means[t], variances[t] = first / total, (second * total - first * first) / (total * total)
            entropies[t] = (whole - parts) / total if variances[t] > 0 else 0.0
            if t == 0:
                covariance = (products * total - first * first) / (total * total)
        entropy = (whole - joint) / total if variances[0] > 0 else 0.0
        information = 2 * entropies[0] - entropy
        information = information if information > 1e-12 else 0.0
        out[0, m], out[1, m] = variances[1] + means[1] * means[1], homogeneity / total
        out[2, m], out[3, m], out[4, m] = means[1], variances[1], entropies[1]
        out[5, m], out[6, m], out[7, m] = means[2] / 2, variances[2] / 4, entropies[2]
        out[8, m], out[9, m], out[10, m] = entropy, squares / (total * total), covariance / variances[0]
        out[11, m], out[12, m] = -information / entropies[0], np.sqrt(1 - np.exp(-2 * information))
