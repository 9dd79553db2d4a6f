"""Twenty-five measures of each nucleus's contour."""

import numpy as np

from coverslip.pathomics.attributes import ATTRIBUTE_ROW, attributes, outline_moments
from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.polygons import Moments
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Term, terms

CONTOUR_POINTS = 128
HARMONICS = (-1, 2, -2, 3, -3, 4, -4, 5, -5, 6)
CONTOUR_MEASURES = [
    *terms(
        area_ratio="nuclear area ÷ that of the circle through its farthest point",
        radius_ratio="mean ÷ greatest nuclear radius",
        radius_sd="the SD of the relative nuclear radius",
        radius_variance="the variance of the relative nuclear radius",
        length_ratio="coarse ÷ fine length of the nuclear contour",
        compactness="nuclear perimeter² ÷ area",
        smoothness="nuclear contour roughness (summed radial deviation, µm)",
    ),
    *(Term(f"hu_{k}", f"Hu's invariant {k} of the nuclear shape") for k in range(1, 8)),
    Term("contour_fractal", "the fractal slope of the nuclear contour"),
    *(Term(f"fourier_{k}".replace("-", "minus_"), f"Fourier descriptor {k} of the nuclear contour") for k in HARMONICS),
]


def contour_measures(tile: Tile) -> np.ndarray:
    """`CONTOUR_MEASURES` × nuclei."""
    region = outline_moments(tile)
    area, perimeter = (attributes(tile)[ATTRIBUTE_ROW[name]] for name in ("area", "perimeter"))
    contours = np.full((len(tile), CONTOUR_POINTS), np.nan, np.complex128)
    _resample(*tile.outlines, region.centroids, np.copysign(perimeter, region.signed_area), contours)
    radii, lengths = _radii_and_lengths(contours)
    greatest, mean, variance, roughness = radii
    variance = variance / greatest**2
    log_steps = -np.log(np.arange(1, len(lengths) + 1))
    log_steps -= log_steps.mean()
    spectrum = np.abs(np.fft.fft(contours)[:, (1, *HARMONICS)]).T
    return np.array(
        [
            area / (np.pi * greatest**2),
            mean / greatest,
            np.sqrt(variance),
            variance,
            lengths[4] / lengths[0],
            perimeter**2 / area,
            roughness,
            *_hu_invariants(region, area),
            np.einsum("s,sn->n", log_steps / np.square(log_steps).sum(), np.log(lengths)),
            *spectrum[1:] / spectrum[0],
        ]
    )


def _hu_invariants(region: Moments, area: np.ndarray) -> list[np.ndarray]:
    """In their complex form."""
    xx, xy, yy = region.second / area
    xxx, xxy, xyy, yyy = region.third / area**1.5
    c20, c30, c21 = xx - yy + 2j * xy, xxx - 3 * xyy + 1j * (3 * xxy - yyy), xxx + xyy + 1j * (xxy + yyy)
    skew = c30 * c21.conj() ** 3
    return [xx + yy, abs(c20) ** 2, abs(c30) ** 2, abs(c21) ** 2, skew.real, (c20 * c21.conj() ** 2).real, skew.imag]


@Kernel
def _resample(
    points: np.ndarray, offsets: np.ndarray, centroids: np.ndarray, perimeters: np.ndarray, contours: np.ndarray
) -> None:
    """Equally spaced points about the centroid, as x + iy. A negative perimeter reverses the direction.

    They start at the farthest vertex, so neither an outline's first vertex nor its direction matters.
    """
    for i in range(len(contours)):
        if np.isnan(perimeters[i]):
            continue
        start, stop, cx, cy = offsets[i], offsets[i + 1], centroids[i, 0], centroids[i, 1]
        vertex, farthest = start, 0.0
        for k in range(start, stop):
            x, y = points[k, 0] - cx, points[k, 1] - cy
            if x * x + y * y > farthest:
                vertex, farthest = k, x * x + y * y
        spacing, turn = abs(perimeters[i]) / CONTOUR_POINTS, 1 if perimeters[i] > 0 else -1
        placed, ahead = 0, 0.0
        for _ in range(start, stop):
            x, y = points[vertex, 0], points[vertex, 1]
            vertex += turn
            vertex = start if vertex == stop else stop - 1 if vertex < start else vertex
            dx, dy = points[vertex, 0] - x, points[vertex, 1] - y
            length = np.sqrt(dx * dx + dy * dy)
            while ahead < length and placed < CONTOUR_POINTS:
                contours[i, placed] = complex(x - cx + ahead / length * dx, y - cy + ahead / length * dy)
                placed, ahead = placed + 1, ahead + spacing
            ahead -= length


@Kernel
def _radii_and_lengths(contours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The radius's maximum, mean, variance and roughness; and the closed length through every s-th point."""
    n = CONTOUR_POINTS
    summary, lengths, radii = np.empty((4, len(contours))), np.empty((n // 2, len(contours))), np.empty(n)
    for i in range(len(contours)):
        mean = variance = roughness = 0.0
        for k in range(n):
            z = contours[i, k]
            radii[k] = np.sqrt(z.real * z.real + z.imag * z.imag)
            mean += radii[k] / n
        for k in range(n):
            variance += (radii[k] - mean) * (radii[k] - mean)
            roughness += abs(radii[k] - (radii[(k - 1) % n] + radii[(k + 1) % n]) / 2)
        summary[0, i], summary[1, i], summary[2, i], summary[3, i] = radii[0], mean, variance / (n - 1), roughness
        for step in range(1, n // 2 + 1):
            length, k = 0.0, 0
            while k < n:
                z = contours[i, k + step if k + step < n else 0] - contours[i, k]
                length, k = length + np.sqrt(z.real * z.real + z.imag * z.imag), k + step
            lengths[step - 1, i] = length
    return summary, lengths
