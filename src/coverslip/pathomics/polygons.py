"""Many small polygons as flat arrays: moments, convex hulls and overlaps."""

from typing import NamedTuple

import numpy as np

from coverslip.pathomics.kernel import Kernel


class Polygons(NamedTuple):
    """Polygon i is `points[offsets[i]:offsets[i + 1]]`, float64 (x, y), not closed."""

    points: np.ndarray
    offsets: np.ndarray

    def take(self, indices: np.ndarray) -> "Polygons":
        """The polygons at these indices, in that order."""
        sizes = np.diff(self.offsets)[indices]
        offsets = offsets_of(sizes)
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[indices] - offsets[:-1], sizes)
        return Polygons(self.points.take(rows, axis=0), offsets)


class Moments(NamedTuple):
    """Of the region inside each polygon. A polygon with no area has NaN for all but `signed_area`."""

    signed_area: np.ndarray
    centroids: np.ndarray
    second: np.ndarray
    """Central moments per unit area: xx, xy, yy."""
    third: np.ndarray
    """Likewise: xxx, xxy, xyy, yyy."""


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def moments(polygons: Polygons) -> Moments:
    """Exact moments, by Green's theorem."""
    table = _moments(*polygons)
    return Moments(table[0], np.ascontiguousarray(table[1:3].T), table[3:6], table[6:])


def convex_hulls(point_sets: Polygons) -> Polygons:
    """The hull of each set of points, with positive signed area."""
    hulls = Polygons(np.empty((2 * len(point_sets.points), 2)), np.zeros_like(point_sets.offsets))
    _convex_hulls(point_sets.points.copy(), point_sets.offsets, *hulls)
    return Polygons(hulls.points[: hulls.offsets[-1]], hulls.offsets)


def overlaps(hulls: Polygons, pairs: np.ndarray) -> Polygons:
    """The intersection of each pair of convex hulls; it has no points where they are apart."""
    room = np.diff(hulls.offsets)[pairs].sum(axis=1)
    shared = Polygons(np.empty((room.sum(), 2)), np.zeros(len(pairs) + 1, np.int64))
    _clip(*hulls, np.ascontiguousarray(pairs), np.empty((2, room.max(initial=0), 2)), *shared)
    return Polygons(shared.points[: shared.offsets[-1]], shared.offsets)


@Kernel
def _moments(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    out = np.empty((10, len(offsets) - 1))
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        area = x = y = xx = xy = yy = xxx = xxy = xyy = yyy = 0.0
        # A fan of triangles from the first vertex keeps the sums small wherever the polygon lies.
        x0, y0 = (points[start, 0], points[start, 1]) if stop > start else (0.0, 0.0)
        for k in range(start + 2, stop):
            a, b, c, d = points[k - 1, 0] - x0, points[k - 1, 1] - y0, points[k, 0] - x0, points[k, 1] - y0
            part = a * d - b * c
            area += part
            x += part * (a + c)
            y += part * (b + d)
            xx += part * (a * a + a * c + c * c)
            xy += part * (2 * a * b + a * d + b * c + 2 * c * d)
            yy += part * (b * b + b * d + d * d)
            xxx += part * (a + c) * (a * a + c * c)
            xxy += part * (a * a * (3 * b + d) + 2 * a * c * (b + d) + c * c * (b + 3 * d))
            xyy += part * (b * b * (3 * a + c) + 2 * b * d * (a + c) + d * d * (a + 3 * c))
            yyy += part * (b + d) * (b * b + d * d)
        share = 1 / area if abs(area) > 1e-9 else np.nan
        x, y, xx, xy, yy = x * share / 3, y * share / 3, xx * share / 6, xy * share / 12, yy * share / 6
        out[0, i], out[1, i], out[2, i] = area / 2 if abs(area) > 1e-9 else 0.0, x0 + x, y0 + y
        out[3, i], out[4, i], out[5, i] = xx - x * x, xy - x * y, yy - y * y
        out[6, i] = xxx * share / 10 - 3 * x * xx + 2 * x * x * x
        out[7, i] = xxy * share / 30 - 2 * x * xy - y * xx + 2 * x * x * y
        out[8, i] = xyy * share / 30 - 2 * y * xy - x * yy + 2 * x * y * y
        out[9, i] = yyy * share / 10 - 3 * y * yy + 2 * y * y * y
    return out


@Kernel
def _sort_points(points: np.ndarray, start: int, stop: int) -> None:
    """Shell sort by x, then y."""
    gap = stop - start
    while gap > 1:
        gap = gap // 4 + 1
        for i in range(start + gap, stop):
            x, y, place = points[i, 0], points[i, 1], i
            while place - gap >= start:
                u, v = points[place - gap, 0], points[place - gap, 1]
                if u < x or (u == x and v <= y):
                    break
                points[place, 0], points[place, 1] = u, v
                place -= gap
            points[place, 0], points[place, 1] = x, y


@Kernel
def _convex_hulls(points: np.ndarray, offsets: np.ndarray, hull: np.ndarray, hull_offsets: np.ndarray) -> None:
    """Andrew's monotone chain: left to right along one side, and back along the other."""
    end = 0
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        _sort_points(points, start, stop)
        for first, last, step in ((start, stop, 1), (stop - 1, start - 1, -1)):
            floor = end
            for k in range(first, last, step):
                x, y = points[k, 0], points[k, 1]
                while end - floor >= 2:
                    u, v = hull[end - 2, 0], hull[end - 2, 1]
                    if (hull[end - 1, 0] - u) * (y - v) - (hull[end - 1, 1] - v) * (x - u) > 1e-12:
                        break
                    end -= 1
                hull[end, 0], hull[end, 1] = x, y
                end += 1
            end -= stop > start
        hull_offsets[i + 1] = end


@Kernel
def _clip(
    points: np.ndarray, offsets: np.ndarray, pairs: np.ndarray, work: np.ndarray, out: np.ndarray, ends: np.ndarray
) -> None:
    """Sutherland and Hodgman's method: each side of the second hull cuts what is left of the first."""
    for pair in range(len(pairs)):
        first, start, stop = offsets[pairs[pair, 0]], offsets[pairs[pair, 1]], offsets[pairs[pair, 1] + 1]
        n = offsets[pairs[pair, 0] + 1] - first if stop - start > 2 else 0
        most, old = n + stop - start, np.int64(0)
        for k in range(n):
            work[old, k, 0], work[old, k, 1] = points[first + k, 0], points[first + k, 1]
        for side in range(start, stop):
            if n == 0:
                break
            before = side - 1 if side > start else stop - 1
            x0, y0 = points[before, 0], points[before, 1]
            dx, dy = points[side, 0] - x0, points[side, 1] - y0
            u, v = work[old, n - 1, 0], work[old, n - 1, 1]
            previous, kept = dx * (v - y0) - dy * (u - x0), 0
            for k in range(n):
                x, y = work[old, k, 0], work[old, k, 1]
                depth = dx * (y - y0) - dy * (x - x0)
                if depth * previous < 0 and abs(depth) > 1e-12 and abs(previous) > 1e-12 and kept < most:
                    along = previous / (previous - depth)
                    work[1 - old, kept, 0], work[1 - old, kept, 1] = u + along * (x - u), v + along * (y - v)
                    kept += 1
                if depth >= -1e-12 and kept < most:
                    work[1 - old, kept, 0], work[1 - old, kept, 1] = x, y
                    kept += 1
                u, v, previous = x, y, depth
            n, old = kept, 1 - old
        for k in range(n):
            out[ends[pair] + k, 0], out[ends[pair] + k, 1] = work[old, k, 0], work[old, k, 1]
        ends[pair + 1] = ends[pair] + n
