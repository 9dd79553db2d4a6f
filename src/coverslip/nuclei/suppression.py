"""Greedy suppression of overlapping star-convex polygons."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray


def ray_directions(count: int) -> NDArray[np.float64]:
    """count×2 unit vectors (x, y), from +x towards +y, in StarDist's order."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def suppress(points: NDArray, rays: NDArray, scores: NDArray, max_overlap: float) -> NDArray[np.int64]:
    """Indices of the polygons that survive, best first.

    Polygons are taken by falling score. One is dropped when its intersection with a kept one, divided by the smaller
    of the two areas, exceeds `max_overlap`.
    """
    if len(points) == 0:
        return np.empty(0, np.int64)
    order = np.argsort(-scores, kind="stable")
    points, rays = points[order].astype(np.float64), rays[order].astype(np.float32, copy=False)
    step = 2 * np.pi / rays.shape[1]
    areas = np.einsum("nk,nk->n", rays, np.roll(rays, 1, axis=1)).astype(np.float64) * (np.sin(step) / 2)
    inner, outer = rays.min(axis=1).astype(np.float64) * np.cos(step / 2), rays.max(axis=1).astype(np.float64)
    # Polygons that can touch lie in adjacent bins, and there are never many more bins than polygons.
    side = max(2 * outer.max(), np.ptp(points, axis=0).max() / np.sqrt(len(points)))
    bins = ((points - points.min(axis=0)) / side).astype(np.int64) + 1
    latest = np.full(bins.max(axis=0) + 2, -1, np.int64)
    directions = ray_directions(rays.shape[1])
    return order[_survivors(points, rays, directions, areas, inner, outer, bins, latest, float(max_overlap))]


@njit(cache=True, nogil=True)
def _survivors(
    points: NDArray,
    rays: NDArray,
    directions: NDArray,
    areas: NDArray,
    inner: NDArray,
    outer: NDArray,
    bins: NDArray,
    latest: NDArray,
    max_overlap: float,
) -> NDArray:
    kept = np.zeros(len(points), np.bool_)
    earlier = np.empty(len(points), np.int64)  # With `latest`, a linked list of the kept polygons of each bin.
    rings = np.empty((2, rays.shape[1] + 1, 2))
    for i in range(len(points)):
        covered = False
        # The inscribed discs settle most polygons, so they get a pass of their own before any exact intersection.
        for attempt in range(18):
            j = latest[bins[i, 0] + attempt % 3 - 1, bins[i, 1] + attempt // 3 % 3 - 1]
            while j >= 0 and not covered:
                dx, dy = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1]
                if dx * dx + dy * dy < (outer[i] + outer[j]) ** 2:
                    distance, limit = np.sqrt(dx * dx + dy * dy), max_overlap * min(areas[i], areas[j])
                    if attempt < 9:
                        covered = _lens_area(inner[i], inner[j], distance) > limit
                    elif _lens_area(outer[i], outer[j], distance) > limit:
                        _trace(rings[0], 0.0, 0.0, rays[i], directions)
                        _trace(rings[1], dx, dy, rays[j], directions)
                        covered = _shared_area(rings[0], rings[1]) > limit
                j = earlier[j]
        if not covered:
            kept[i], earlier[i] = True, latest[bins[i, 0], bins[i, 1]]
            latest[bins[i, 0], bins[i, 1]] = i
    return kept


@njit(cache=True, nogil=True)
def _lens_area(a: float, b: float, distance: float) -> float:
    """The area shared by two discs of radii a and b."""
    if distance >= a + b:
        return 0.0
    if distance <= abs(a - b):
        return np.pi * min(a, b) ** 2
    along = (distance * distance + a * a - b * b) / (2 * distance)
    half_chord = np.sqrt(max(a * a - along * along, 0.0))
    sectors = a * a * np.arctan2(half_chord, along) + b * b * np.arctan2(half_chord, distance - along)
    return sectors - distance * half_chord


@njit(cache=True, nogil=True)
def _trace(ring: NDArray, x: float, y: float, rays: NDArray, directions: NDArray) -> None:
    for k in range(len(ring)):
        ray = k if k < len(rays) else 0
        ring[k, 0], ring[k, 1] = x + rays[ray] * directions[ray, 0], y + rays[ray] * directions[ray, 1]


@njit(cache=True, nogil=True)
def _shared_area(a: NDArray, b: NDArray) -> float:
    """The exact intersection of two closed rings of the same orientation.

    A polygon is the signed sum of the strips under its edges, so the intersection is the signed sum, over pairs of
    edges, of the area under the lower one. Touching and collinear edges need no special case.
    """
    total = 0.0
    for i in range(len(a) - 1):
        run_a, low, high = a[i + 1, 0] - a[i, 0], min(a[i, 0], a[i + 1, 0]), max(a[i, 0], a[i + 1, 0])
        for j in range(len(b) - 1):
            left, right = max(low, min(b[j, 0], b[j + 1, 0])), min(high, max(b[j, 0], b[j + 1, 0]))
            if left >= right:
                continue
            run_b = b[j + 1, 0] - b[j, 0]
            slope_a, slope_b = (a[i + 1, 1] - a[i, 1]) / run_a, (b[j + 1, 1] - b[j, 1]) / run_b
            first = a[i, 1] + slope_a * (left - a[i, 0]) - b[j, 1] - slope_b * (left - b[j, 0])
            last = first + (slope_a - slope_b) * (right - left)
            # min(p, q) = (p + q - |p - q|) / 2, and the terms in p + q cancel around closed rings.
            gap = abs(first + last) if first * last >= 0 else (first * first + last * last) / abs(first - last)
            total -= gap * (right - left) / 4 * (1.0 if run_a * run_b > 0 else -1.0)
    return total
