"""Groups of nearby nuclei that look alike, by mean shift, and three types of group, by k-means."""

from typing import NamedTuple

import numpy as np

from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.polygons import offsets_of
from coverslip.pathomics.tile import MPP

AREA_BANDWIDTH = 60 * MPP**2
INTENSITY_BANDWIDTH = 10.0
GROUP_TYPES = ("small", "medium", "large")

_MOST_STEPS = 100


class Groups(NamedTuple):
    """Group g is the rows `members[offsets[g]:offsets[g + 1]]`, and `modes[g]` is where their windows settled."""

    members: np.ndarray
    offsets: np.ndarray
    modes: np.ndarray


def mean_shift(nuclei: np.ndarray, reach: float) -> Groups:
    """Group rows of (x, y, area, intensity) with a flat kernel. Windows start at the leftmost nucleus not yet seen."""
    order = np.lexsort(nuclei.T[::-1])
    modes = np.empty((len(nuclei), 4))
    visits = _shift(np.ascontiguousarray(nuclei[order].T), float(reach), np.zeros(len(nuclei), bool), modes)
    visits, votes = np.unique(visits, return_counts=True)
    nucleus, mode = np.divmod(visits, len(nuclei))
    ranked = np.lexsort((-votes, nucleus))
    chosen = mode[ranked[np.searchsorted(nucleus, np.arange(len(nuclei)))]]
    sizes = np.bincount(chosen)
    return Groups(order[np.argsort(chosen, kind="stable")], offsets_of(sizes[sizes > 0]), modes[np.flatnonzero(sizes)])


def group_types(modes: np.ndarray) -> np.ndarray:
    """Indices into `GROUP_TYPES`: k-means on area (in pixels) and intensity, from the thirds by area."""
    area, kinds = modes[:, 2] / MPP**2, len(GROUP_TYPES)
    types = np.empty(len(modes), np.int64)
    types[np.argsort(area, kind="stable")] = np.arange(len(modes)) * kinds // len(modes)
    centres = np.full((kinds, 2), np.inf)
    _k_means(area, modes[:, 3].copy(), types, centres)
    return np.argsort(np.argsort(centres[:, 0], kind="stable"))[types]


@Kernel
def _shift(nuclei: np.ndarray, reach: float, seen: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """Fills `modes`, and returns nucleus × N + mode for each time that a window covered a nucleus. x rises."""
    x, y, area, shade = nuclei[0], nuclei[1], nuclei[2], nuclei[3]
    n, n_modes, left, right = len(x), 0, 0, 0
    covered, visits, n_visits = np.empty(n, np.bool_), np.empty(4 * n, np.int64), 0
    for seed in range(n):
        if seen[seed]:
            continue
        mx, my, ma, ms, first_visit = x[seed], y[seed], area[seed], shade[seed], n_visits
        for _ in range(_MOST_STEPS):
            if n_visits + n > len(visits):
                larger = np.empty(2 * len(visits), np.int64)
                for k in range(n_visits):
                    larger[k] = visits[k]
                visits = larger
            while left > 0 and x[left - 1] > mx - reach:
                left -= 1
            while left < n and x[left] <= mx - reach:
                left += 1
            while right > 0 and x[right - 1] >= mx + reach:
                right -= 1
            while right < n and x[right] < mx + reach:
                right += 1
            for j in range(np.uint64(left), np.uint64(right)):
                near = (x[j] - mx) * (x[j] - mx) + (y[j] - my) * (y[j] - my) < reach * reach
                covered[j] = near & (abs(area[j] - ma) < AREA_BANDWIDTH) & (abs(shade[j] - ms) < INTENSITY_BANDWIDTH)
            before = n_visits
            for j in range(np.uint64(left), np.uint64(right)):
                visits[np.uint64(n_visits)], n_visits = j, n_visits + covered[j]
            sx = sy = sa = ss = 0.0
            for k in range(before, n_visits):
                i = visits[k]
                sx, sy, sa, ss = sx + (x[i] - mx), sy + (y[i] - my), sa + (area[i] - ma), ss + (shade[i] - ms)
                seen[i], visits[k] = True, i * n
            count = n_visits - before
            if count == 0:
                break
            mx, my, ma, ms = mx + sx / count, my + sy / count, ma + sa / count, ms + ss / count
            if np.sqrt(sx * sx + sy * sy + sa * sa + ss * ss) < 0.001 * count:
                break
        mode = 0
        while mode < n_modes:
            dx, dy, da, ds = modes[mode, 0] - mx, modes[mode, 1] - my, modes[mode, 2] - ma, modes[mode, 3] - ms
            near = dx * dx + dy * dy < reach * reach / 4
            if near and abs(da) < AREA_BANDWIDTH / 2 and abs(ds) < INTENSITY_BANDWIDTH / 2:
                mx, my, ma, ms = mx + dx / 2, my + dy / 2, ma + da / 2, ms + ds / 2
                break
            mode += 1
        modes[mode, 0], modes[mode, 1], modes[mode, 2], modes[mode, 3] = mx, my, ma, ms
        n_modes += mode == n_modes
        for k in range(first_visit, n_visits):
            visits[k] += mode
    return visits[:n_visits]


@Kernel
def _k_means(x: np.ndarray, y: np.ndarray, types: np.ndarray, centres: np.ndarray) -> None:
    """Lloyd's method, from the given types. A type that loses all its points keeps its centre."""
    for _ in range(_MOST_STEPS):
        for kind in range(len(centres)):
            sx = sy = count = 0.0
            for i in range(len(x)):
                if types[i] == kind:
                    sx, sy, count = sx + x[i], sy + y[i], count + 1
            if count:
                centres[kind, 0], centres[kind, 1] = sx / count, sy / count
        moved = False
        for i in range(len(x)):
            best, least = 0, np.inf
            for kind in range(len(centres)):
                dx, dy = x[i] - centres[kind, 0], y[i] - centres[kind, 1]
                if dx * dx + dy * dy < least:
                    best, least = kind, dx * dx + dy * dy
            moved |= best != types[i]
            types[i] = best
        if not moved:
            break
