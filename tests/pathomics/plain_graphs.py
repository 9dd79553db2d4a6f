"""Slow, literal versions of the graph families. Each returns a dict by name."""

from collections import Counter
from itertools import combinations

import numpy as np
import shapely
from pathomics.plain_nuclei import S8, haralick, prefixed, statistics, summary
from scipy.sparse import csgraph
from scipy.spatial import Delaunay, Voronoi
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

ALPHAS = {"17um": 0.38, "14um": 0.40, "12um": 0.42, "10um": 0.44, "8um": 0.46, "7um": 0.48, "6um": 0.50}


def clusters(centres, alpha):
    """Each cluster's members and adjacency matrix."""
    joined = (cdist(centres, centres) / 0.25) ** -alpha > 0.2
    count, component = csgraph.connected_components(joined)
    members = [np.flatnonzero(component == c) for c in range(count)]
    return [(rows, joined[np.ix_(rows, rows)]) for rows in members if len(rows) > 1]


def run_measures(joined):
    hops = np.triu(csgraph.shortest_path(joined, unweighted=True))
    runs, marked = {}, set()
    for h in range(int(hops.max()), 0, -1):
        pairs = np.argwhere(hops == h)
        runs[h + 1] = max(0, len(pairs) - len(marked & set(pairs.ravel())))
        marked |= set(pairs.ravel())
    total = sum(runs.values())
    return {
        "short_emphasis": sum(p / length**2 for length, p in runs.items()) / total,
        "long_emphasis": sum(p * length**2 for length, p in runs.items()) / total,
        "nonuniformity": sum(p**2 for p in runs.values()) / total,
        "runs_per_nucleus": total / len(joined),
    }


def diversity(values, limits):
    counts, _ = np.histogram(np.clip(values, *limits), bins=6, range=limits)
    matrix = np.outer(counts, counts)
    np.fill_diagonal(matrix, counts)
    return haralick(matrix) if np.count_nonzero(counts) >= 3 else None


def box_dimension(mask, side):
    boxes = [len({(y // s, x // s) for y, x in np.argwhere(mask)}) for s in (side, 2 * side)]
    return np.log2(boxes[0] / boxes[1]) if 2 * side <= len(mask) else np.nan


def arrangement(points, tissue_mm2):
    points = np.unique(np.round(points, 6), axis=0)
    diagram, triangles, apart = Voronoi(points), Delaunay(points).simplices, cdist(points, points)
    cells = [diagram.vertices[region] for region in diagram.regions if region and -1 not in region]
    hulls = [shapely.MultiPoint(cell).convex_hull for cell in cells]
    samples = {
        "voronoi_area": shapely.area(hulls),
        "voronoi_side": np.concatenate([np.hypot(*np.diff(hull.exterior.coords, axis=0).T) for hull in hulls]),
        "voronoi_chord": np.concatenate([pdist(cell) for cell in cells]),
        "delaunay_side": [apart[pair] for pair in {p for t in triangles for p in combinations(sorted(t), 2)}],
        "delaunay_area": shapely.area(shapely.polygons(points[triangles])),
        "tree_edge": csgraph.minimum_spanning_tree(apart).data,
    }
    values = {"voronoi_total": sum(samples["voronoi_area"]), "count": len(points), "density": len(points) / tissue_mm2}
    for name, sample in samples.items():
        values |= prefixed(name, statistics(sample, ("mean", "sd", "min_over_max", "disorder")))
    rows = [
        {f"distance_to_{k}": row[:k].sum() for k in (3, 5, 7)}
        | {f"within_{px / 4:g}um".replace(".", "p"): (row <= px / 4).sum() for px in (10, 20, 30, 40, 50)}
        for row in np.sort(apart)[:, 1:]
    ]
    return values | summary(rows, ("mean", "sd", "disorder"))


def mean_shift(nuclei, reach):
    """Each group's members and mode."""

    def near(rows, centre, share):
        d = abs(rows - centre) / share
        return (np.hypot(d[..., 0], d[..., 1]) < reach) & (d[..., 2] < 60 / 16) & (d[..., 3] < 10)

    modes, votes = [], np.zeros((len(nuclei), len(nuclei)))
    for seed in np.argsort(nuclei[:, 0]):
        if votes[seed].any():
            continue
        centre, previous, covered = nuclei[seed], np.inf, 0
        while np.linalg.norm(centre - previous) >= 0.001:
            window = near(nuclei, centre, 1)
            centre, previous, covered = nuclei[window].mean(axis=0), centre, covered + window
        index = next((k for k, mode in enumerate(modes) if near(mode, centre, 0.5)), len(modes))
        modes[index : index + 1] = [(modes[index] + centre) / 2 if index < len(modes) else centre]
        votes[:, index] += covered
    chosen = votes.argmax(axis=1)
    return [np.flatnonzero(chosen == k) for k in np.unique(chosen)], np.array(modes)[np.unique(chosen)]


def group_types(modes):
    points = modes[:, 2:] * (16, 1)
    thirds = np.argsort(np.argsort(points[:, 0])) * 3 // len(points)
    fit = KMeans(3, init=np.array([points[thirds == k].mean(axis=0) for k in range(3)]), tol=0).fit(points)
    return np.argsort(np.argsort(fit.cluster_centers_[:, 0]))[fit.labels_]


def fedeg(nuclei, rings, reach, tissue_mm2):
    groups, modes = mean_shift(nuclei, reach)
    types, nearest = group_types(modes), np.argsort(cdist(modes[:, :2], modes[:, :2]))[:, 1:]
    corners = [nuclei[group, :2] if len(group) >= 4 else np.concatenate([rings[i] for i in group]) for group in groups]
    hulls = [shapely.multipoints(points).convex_hull for points in corners]
    candidates = {tuple(sorted((a, b))) for a in range(len(groups)) for b in nearest[a, :30]}
    shared = {(a, b): part for a, b in candidates if (part := hulls[a].intersection(hulls[b])).area > 1e-9}
    pairs = [_pair(part.area, *sorted([hulls[a].area, hulls[b].area])) for (a, b), part in shared.items()]
    rows = [_group(nuclei[group], hulls[g], types[nearest[g]] != types[g]) for g, group in enumerate(groups)]
    values = summary(pairs, S8, 4) | summary(rows, S8, 4)
    values["large_group_share"] = np.mean([len(group) >= 4 for group in groups])
    values |= prefixed("groups", arrangement(modes[:, :2], tissue_mm2))
    values |= prefixed("intersections", arrangement([part.centroid.coords[0] for part in shared.values()], tissue_mm2))
    for percent in range(0, 100, 10):
        count = sum(pair["overlap_of_smaller"] > percent / 100 for pair in pairs)
        name = f"overlaps_over_{percent}pc" if percent else "overlaps"
        values |= prefixed(name, {"count": count, "per_group": count / len(groups)})
    for kind, name in enumerate(("small_nuclei", "medium_nuclei", "large_nuclei")):
        values |= prefixed(name, arrangement(modes[types == kind, :2], tissue_mm2))
        counts = Counter("same" if types[a] == types[b] else "other" for a, b in shared if kind in types[[a, b]])
        for partner in ("same", "other"):
            counted = {"count": counts[partner], "per_group": counts[partner] / sum(types == kind)}
            values |= prefixed(f"{name}.{partner}_overlaps", counted)
    return values


def _pair(area, smaller, larger):
    shares = {"overlap_of_smaller": area / smaller, "overlap_of_larger": area / larger}
    return {"overlap_area": area, **shares, "overlap_of_both": sum(shares.values()) / 2}


def _group(members, hull, other_type):
    d, if_large = members - members.mean(axis=0), 1 if len(members) >= 4 else np.nan
    spreads = {"position": np.hypot(d[:, 0], d[:, 1]), "area": abs(d[:, 2]), "intensity": abs(d[:, 3])}
    return {
        "group_area": hull.area,
        "large_group_area": hull.area * if_large,
        "group_nuclei": len(members),
        "group_density": 1e6 * len(members) / hull.area,
        "large_group_density": 1e6 * len(members) / hull.area * if_large,
        **{f"{name}_spread": statistics(values, ["sd"])["sd"] for name, values in spreads.items()},
        **{f"mixing_{k}": other_type[:k].mean() for k in (5, 10, 15)},
    }
