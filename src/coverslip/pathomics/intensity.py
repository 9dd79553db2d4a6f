"""Grey-level histograms of each nucleus and of the bands on either side of its edge."""

from collections.abc import Sequence

import numpy as np

from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.masks import Masks


def histograms(masks: Masks, picture: np.ndarray) -> np.ndarray:
    """Objects × 256 counts."""
    counts = np.zeros((len(masks.offsets) - 1, 256), np.int32)
    _count(*masks, picture, counts)
    return counts


def band_histograms(masks: Masks, picture: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Histograms of what erosion by a disc removes from each object, and of what dilation adds; radii in pixels."""
    inner, outer = np.zeros((2, len(radii), 256), np.int32)
    _count_bands(*masks, picture, radii.astype(np.int64), inner, outer)
    return inner, outer


def mean_sd_quantiles(counts: np.ndarray, quantiles: Sequence[float]) -> np.ndarray:
    """Rows of mean, sample SD and each of the rising `quantiles` (interpolated, as in NumPy), a column per object."""
    out = np.full((2 + len(quantiles), len(counts)), np.nan)
    _describe(counts, np.array(quantiles, np.float64), out)
    return out


@Kernel
def _count(runs: np.ndarray, offsets: np.ndarray, picture: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(counts)):
        for k in range(offsets[i], offsets[i + 1]):
            y = runs[k, 0]
            for x in range(np.uint64(runs[k, 1]), np.uint64(runs[k, 2])):
                counts[i, picture[y, x]] += 1


@Kernel
def _count_bands(
    runs: np.ndarray, offsets: np.ndarray, picture: np.ndarray, radii: np.ndarray, inner: np.ndarray, outer: np.ndarray
) -> None:
    """Each run, shifted to every row of the disc, marks where it starts and stops; sums along rows then decide.

    A pixel is in the dilation if any widened run covers it, and in the erosion if a narrowed run does for every row of
    the disc. One integer counts all three: the run itself (bit 0), narrowed runs (from bit 1) and widened (from 32).
    """
    height, width = picture.shape
    for i in range(len(radii)):
        start, stop, radius = offsets[i], offsets[i + 1], radii[i]
        if start == stop or radius == 0:
            continue
        left, right = width, 0
        for k in range(start, stop):
            left, right = min(left, runs[k, 1] - radius), max(right, runs[k, 2] + radius)
        top, bottom = runs[start, 0] - radius, runs[stop - 1, 0] + radius + 1
        steps = np.zeros((bottom - top, right - left + 1), np.int64)
        for dy in range(-radius, radius + 1):
            half = int(np.sqrt(radius * radius - dy * dy))
            for k in range(start, stop):
                y, first, last = runs[k, 0] + dy - top, runs[k, 1] - left, runs[k, 2] - left
                steps[y, first - half] += 1 << 32
                steps[y, last + half] -= 1 << 32
                if last - first > 2 * half:
                    steps[y, first + half] += 2
                    steps[y, last - half] -= 2
                steps[y, first] += dy == 0
                steps[y, last] -= dy == 0
        eroded = 2 * (2 * radius + 1) + 1
        for y in range(max(top, 0), min(bottom, height)):
            cover = 0
            for x in range(-left):
                cover += steps[y - top, x]
            for x in range(max(left, 0), min(right, width)):
                cover += steps[y - top, np.uint64(x - left)]
                inside, value = cover & 1, picture[y, np.uint64(x)]
                inner[i, value] += inside & (cover & 0xFFFFFFFF != eroded)
                outer[i, value] += (1 - inside) & (cover != 0)


@Kernel
def _describe(counts: np.ndarray, quantiles: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(counts)):
        n = total = squares = 0
        for value in range(256):
            n, total = n + counts[i, value], total + counts[i, value] * value
            squares += counts[i, value] * value * value
        if n == 0:
            continue
        out[0, i] = total / n
        out[1, i] = np.sqrt(max(squares - total * (total / n), 0.0) / (n - 1))
        value, reached = 0, np.int64(counts[i, 0])
        for q in range(len(quantiles)):
            rank = quantiles[q] * (n - 1)
            below = int(rank)
            while reached <= below:
                value += 1
                reached += counts[i, value]
            following = value
            if reached == below + 1 and reached < n:
                following += 1
                while counts[i, following] == 0:
                    following += 1
            out[2 + q, i] = value + (rank - below) * (following - value)
