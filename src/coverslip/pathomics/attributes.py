"""Twenty attributes of each nucleus: ten of its outline and ten of its stain."""

import numpy as np

from coverslip.pathomics.intensity import band_histograms, histograms, mean_sd_quantiles
from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.masks import nuclear_masks
from coverslip.pathomics.polygons import Moments, Polygons, convex_hulls, moments
from coverslip.pathomics.tile import Tile, once_per_tile
from coverslip.pathomics.vocabulary import terms

ATTRIBUTES = terms(
    area="nuclear area (µm²)",
    major_axis="nuclear length (major axis, µm)",
    minor_axis="nuclear width (minor axis, µm)",
    eccentricity="nuclear eccentricity",
    orientation="nuclear orientation (degrees)",
    diameter="nuclear equivalent diameter (µm)",
    solidity="nuclear solidity (area ÷ convex area)",
    perimeter="nuclear perimeter (µm)",
    circularity="nuclear circularity",
    elliptical_deviation="nuclear deviation from an ellipse",
    intensity="nuclear brightness (low is hyperchromatic)",
    intensity_sd="the SD of brightness in a nucleus",
    intensity_range="the range of brightness in a nucleus",
    inner_intensity="brightness just inside the nuclear edge",
    inner_intensity_sd="the SD of brightness just inside the nuclear edge",
    inner_intensity_range="the range of brightness just inside the nuclear edge",
    outer_intensity="brightness just outside the nuclear edge",
    outer_intensity_sd="the SD of brightness just outside the nuclear edge",
    outer_intensity_range="the range of brightness just outside the nuclear edge",
    saliency="nuclear edge saliency (inner − outer brightness)",
)
ATTRIBUTE_ROW = {term.name: row for row, term in enumerate(ATTRIBUTES)}


@once_per_tile
def outline_moments(tile: Tile) -> Moments:
    """The moments of each nucleus."""
    return moments(tile.outlines)


@once_per_tile
def outline_hulls(tile: Tile) -> Polygons:
    """The convex hull of each nucleus."""
    return convex_hulls(tile.outlines)


@once_per_tile
def attributes(tile: Tile) -> np.ndarray:
    """`ATTRIBUTES` × nuclei."""
    geometry = _geometry(tile)
    return np.concatenate([geometry, _intensities(tile, geometry[ATTRIBUTE_ROW["diameter"]])])


def fitted_ellipses(region: Moments) -> np.ndarray:
    """Rows of area, major axis, minor axis, eccentricity and orientation; NaN where an outline encloses nothing."""
    xx, xy, yy = region.second
    middle, gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    middle = np.where(middle > gap, middle, np.nan)
    gap = np.where(gap > 1e-9 * middle, gap, 0 * middle)
    # Anticlockwise from the x axis, as seen: y points down. Upright is +90 despite rounding, and a disc has none.
    tilt = np.where(abs(xy) > 1e-9 * middle, -2 * xy, 0.0)
    orientation = np.where(gap > 0, np.degrees(np.arctan2(tilt, xx - yy)) / 2, np.nan)
    area = np.where(np.isnan(middle), np.nan, np.abs(region.signed_area))
    axes = 4 * np.sqrt([middle + gap, middle - gap])
    return np.array([area, *axes, np.sqrt(2 * gap / (middle + gap)), orientation])


def _geometry(tile: Tile) -> np.ndarray:
    region = outline_moments(tile)
    ellipses = fitted_ellipses(region)
    area, major, minor = ellipses[:3]
    perimeter, share = _trace(*tile.outlines, region.centroids, ellipses)
    ellipse_area = np.pi * major * minor / 4
    derived = [
        np.sqrt(4 * area / np.pi),
        area / moments(outline_hulls(tile)).signed_area,
        np.where(np.isnan(area), np.nan, perimeter),
        4 * np.pi * area / perimeter**2,
        1 - 2 * share * ellipse_area / (area + ellipse_area),
    ]
    return np.concatenate([ellipses, derived])


def _intensities(tile: Tile, diameters: np.ndarray) -> np.ndarray:
    masks = nuclear_masks(tile)
    radii = np.floor(np.nan_to_num(diameters) / tile.mpp / 8 + 0.5).clip(max=max(tile.red.shape) // 8)
    rows = []
    for counts in (histograms(masks, tile.red), *band_histograms(masks, tile.red, radii)):
        mean, sd, low, high = mean_sd_quantiles(counts, (0.025, 0.975))
        rows += [mean, sd, high - low]
    return np.array([*rows, rows[3] - rows[6]])


@Kernel
def _trace(points: np.ndarray, offsets: np.ndarray, centroids: np.ndarray, ellipses: np.ndarray) -> np.ndarray:
    """Each outline's perimeter, and the share of its fitted ellipse that it covers.

    Scaled so that the ellipse is the unit disc, each side sweeps a triangle where it is inside and a sector elsewhere.
    """
    out = np.empty((2, len(centroids)))
    for i in range(len(centroids)):
        angle = 0.0 if np.isnan(ellipses[4, i]) else -ellipses[4, i] * np.pi / 180
        cos, sin, along, across = np.cos(angle), np.sin(angle), 2 / ellipses[1, i], 2 / ellipses[2, i]
        perimeter = swept = 0.0
        for k in range(offsets[i], offsets[i + 1]):
            before = k - 1 if k > offsets[i] else offsets[i + 1] - 1
            x, y = points[before, 0] - centroids[i, 0], points[before, 1] - centroids[i, 1]
            dx, dy = points[k, 0] - points[before, 0], points[k, 1] - points[before, 1]
            if dx == 0 and dy == 0:
                continue
            perimeter += np.sqrt(dx * dx + dy * dy)
            u, v = (x * cos + y * sin) * along, (y * cos - x * sin) * across
            du, dv = (dx * cos + dy * sin) * along, (dy * cos - dx * sin) * across
            a, b, c, cross = du * du + dv * dv, u * du + v * dv, u * u + v * v, u * dv - v * du
            root = np.sqrt(max(b * b - a * (c - 1), 0.0))
            enters, leaves = min(max((-b - root) / a, 0.0), 1.0), min(max((-b + root) / a, 0.0), 1.0)
            swept += (leaves - enters) * cross
            if enters > 0:
                swept += np.arctan2(enters * cross, c + enters * b)
            if leaves < 1:
                swept += np.arctan2((1 - leaves) * cross, c + (1 + leaves) * b + leaves * a)
        out[0, i], out[1, i] = perimeter, abs(swept) / (2 * np.pi)
    return out
