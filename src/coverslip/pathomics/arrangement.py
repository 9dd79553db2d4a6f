"""Fifty-one measures of how points are arranged: Voronoi cells, Delaunay triangles, spanning tree and neighbours."""

import contextlib

import numpy as np
import scipy

from coverslip.pathomics.graphs import close_pairs, link, nearest, sorted_edges
from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.statistics import summarise, summary_terms
from coverslip.pathomics.vocabulary import Term, terms

FEWEST_POINTS = 9
NEIGHBOURS = (3, 5, 7)
RADII = (2.5, 5.0, 7.5, 10.0, 12.5)

_OF_GRAPH = ("mean", "sd", "min_over_max", "disorder")
_OF_NEIGHBOURS = ("mean", "sd", "disorder")
_GRAPH = terms(
    voronoi_area="bounded Voronoi cell area (µm²)",
    voronoi_side="Voronoi side length (µm)",
    voronoi_chord="Voronoi chord length (µm)",
    delaunay_side="Delaunay side length (µm)",
    delaunay_area="Delaunay triangle area (µm²)",
    tree_edge="spanning-tree edge length (µm)",
)
_NEIGHBOURHOOD = [
    *(Term(f"distance_to_{k}", f"summed distance to the {k} nearest (µm)") for k in NEIGHBOURS),
    *(Term(f"within_{r:g}um".replace(".", "p"), f"the count of others within {r:g} µm") for r in RADII),
]
_COUNT = len(_GRAPH) * len(_OF_GRAPH) + 3 + len(_NEIGHBOURHOOD) * len(_OF_NEIGHBOURS)


def arrangement_terms(name: str, points: str) -> list[Term]:
    """The terms of `arrangement`, for the points that are so described."""
    totals = terms(
        voronoi_total=f"total area of the bounded Voronoi cells of {points} (µm²)",
        count=f"number of {points}",
        density=f"{points} per mm² of tissue",
    )
    graph = summary_terms(_GRAPH, _OF_GRAPH, f"the graph of {points}")
    neighbourhood = summary_terms(_NEIGHBOURHOOD, _OF_NEIGHBOURS, points)
    return [Term(f"{name}.{term.name}", term.meaning) for term in (*graph, *totals, *neighbourhood)]


def arrangement(points: np.ndarray, tissue_mm2: float) -> np.ndarray:
    """The measures of the distinct points among `points` (N×2, µm)."""
    points = np.unique(points.round(6).view(np.complex128)).view(np.float64).reshape(-1, 2)
    if len(points) < FEWEST_POINTS:
        return np.full(_COUNT, np.nan)
    samples = _graph_samples(points)
    totals = [samples[0].sum() if len(samples[0]) else np.nan, len(points), np.divide(len(points), tissue_mm2)]
    graph = [summarise(sample, _OF_GRAPH) for sample in samples]
    return np.concatenate([*graph, totals, summarise(_neighbourhoods(points), _OF_NEIGHBOURS)])


def _neighbourhoods(points: np.ndarray) -> np.ndarray:
    summed = nearest(points, max(NEIGHBOURS))[1].cumsum(axis=1)
    edges = close_pairs(points, max(RADII))
    ends = np.searchsorted(edges.lengths, RADII, side="right")
    counts = [np.bincount(edges.pairs[:end].ravel(), minlength=len(points)) for end in ends]
    return np.array([*(summed[:, k - 1] for k in NEIGHBOURS), *counts])


def _graph_samples(points: np.ndarray) -> list[np.ndarray]:
    """The values behind each of `_GRAPH`, for points sorted by x and then y."""
    triangles, adjacent = _triangulate(points)
    if len(triangles) == 0:
        # The spanning tree of points on one line is that line.
        return [*[np.empty(0)] * 5, np.linalg.norm(np.diff(points, axis=0), axis=1)]
    triangle, corner = np.nonzero(adjacent < np.arange(len(triangles))[:, None])
    sides = sorted_edges(points, np.column_stack([triangles[triangle, corner - 1], triangles[triangle, corner - 2]]))
    a, b, c = points.view(np.complex128)[triangles.T, 0]
    b, c = b - a, c - a
    cross = (b.conj() * c).imag
    circumcentres = a + (b * c * (b - c).conj()) / (2j * cross)
    degrees = np.bincount(triangles.ravel())
    room = np.empty(len(points)), np.empty(degrees.sum()), np.empty(np.square(degrees).sum() // 2)
    used = _voronoi_cells(triangles, adjacent, circumcentres, degrees, *room)
    cells = [values[:n] for values, n in zip(room, used, strict=True)]
    return [*cells, sides.lengths, np.abs(cross) / 2, sides.lengths[link(len(points), sides.pairs)[1]]]


def _triangulate(points: np.ndarray) -> np.ndarray:
    """Delaunay's triangles and the one opposite each corner; none for points on a line."""
    with contextlib.suppress(scipy.spatial.QhullError):
        mesh = scipy.spatial.Delaunay(points, qhull_options="Qbb Qz Q12 Q5")
        # For points all but on a line, Qhull's point at infinity can end up in a triangle.
        if mesh.simplices.max(initial=0) < len(points):
            return np.array([mesh.simplices, mesh.neighbors], np.int64)
    return np.empty((2, 0, 3), np.int64)


@Kernel
def _voronoi_cells(
    triangles: np.ndarray,
    adjacent: np.ndarray,
    circumcentres: np.ndarray,
    degrees: np.ndarray,
    areas: np.ndarray,
    sides: np.ndarray,
    chords: np.ndarray,
) -> tuple[int, int, int]:
    """Walk round each point through its triangles, whose circumcentres are its cell. Returns how much was filled.

    A point's entry in `degrees` is cleared once its cell is done.
    """
    x, y = np.empty(len(triangles)), np.empty(len(triangles))
    n_areas = n_sides = n_chords = 0
    for place in range(3 * len(triangles)):
        first, point = place // 3, triangles[place // 3, place % 3]
        degree, degrees[point] = degrees[point], 0
        if degree < 3:
            continue
        triangle, n = first, 0
        for _ in range(degree):
            x[n], y[n] = circumcentres[triangle].real, circumcentres[triangle].imag
            # Points on one circle give the same vertex from several triangles.
            n += n == 0 or not abs(x[n] - x[n - 1]) + abs(y[n] - y[n - 1]) < 1e-7
            corner = 0 if triangles[triangle, 0] == point else 1 if triangles[triangle, 1] == point else 2
            triangle = adjacent[triangle, (corner + 1) % 3]
            if triangle == first or triangle < 0:
                break
        n -= abs(x[0] - x[n - 1]) + abs(y[0] - y[n - 1]) < 1e-7
        area = 0.0
        for k in range(2, n):
            area += ((x[k - 1] - x[0]) * (y[k] - y[0]) - (y[k - 1] - y[0]) * (x[k] - x[0])) / 2
        if triangle != first or not 0 < abs(area) < np.inf:
            continue
        areas[n_areas], n_areas = abs(area), n_areas + 1
        for k in range(n):
            for j in range(k):
                dx, dy = x[k] - x[j], y[k] - y[j]
                chords[n_chords] = np.sqrt(dx * dx + dy * dy)
                if k - j == 1 or k - j == n - 1:
                    sides[n_sides], n_sides = chords[n_chords], n_sides + 1
                n_chords += 1
    return n_areas, n_sides, n_chords
