"""Feature-driven local cell graphs (FeDeG): groups of nearby nuclei that look alike, and how the groups interact."""

from functools import cache

import numpy as np

from coverslip.pathomics.arrangement import arrangement, arrangement_terms
from coverslip.pathomics.attributes import ATTRIBUTE_ROW, attributes, outline_hulls
from coverslip.pathomics.graphs import nearest
from coverslip.pathomics.grouping import GROUP_TYPES, Groups, group_types, mean_shift
from coverslip.pathomics.polygons import Polygons, convex_hulls, moments, overlaps
from coverslip.pathomics.statistics import FEWEST, S8, summarise, summarise_groups, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term, terms, within

REACHES = (25, 50)
"""µm: the spatial bandwidths."""
LARGE = 4
"""Nuclei in a large group."""
CANDIDATES = 30
"""A group is tested for overlap against this many of the nearest."""
PERCENTAGES = range(0, 100, 10)
MIXING = (5, 10, 15)


@cache
def _terms_of_reach() -> list[Term]:
    pairs = [Term("overlaps", "pairs of groups that overlap")] + [
        Term(f"overlaps_over_{p}pc", f"pairs of groups that share over {p}% of the smaller") for p in PERCENTAGES[1:]
    ]
    overlap = terms(
        overlap_area="their shared area (µm²)",
        overlap_of_smaller="the shared part of the smaller group",
        overlap_of_larger="the shared part of the larger group",
        overlap_of_both="the shared part, averaged over the two groups",
    )
    groups = terms(
        group_area="the group's area (µm²)",
        large_group_area=f"the area of a group of {LARGE} or more nuclei (µm²)",
        group_nuclei="the number of nuclei in the group",
        position_spread="the SD of the nuclei's distance from the group's centre (µm)",
        area_spread="the SD of the nuclei's difference from the group's mean nuclear area (µm²)",
        intensity_spread="the SD of the nuclei's difference from the group's mean brightness",
        group_density="nuclei per mm² in the group",
        large_group_density=f"nuclei per mm² in a group of {LARGE} or more",
        **{f"mixing_{k}": f"the share of other types among the {k} nearest groups" for k in MIXING},
    )
    found = [
        *_counted(pairs, "group"),
        *summary_terms(overlap, S8, "overlapping pairs"),
        *summary_terms(groups, S8, "groups"),
        Term("large_group_share", f"share of groups with {LARGE} or more nuclei"),
        *arrangement_terms("groups", "group centres"),
        *arrangement_terms("intersections", "centres of overlap"),
    ]
    for kind in GROUP_TYPES:
        pairs = [
            Term(f"{kind}_nuclei.same_overlaps", f"overlaps between two groups of {kind} nuclei"),
            Term(f"{kind}_nuclei.other_overlaps", f"overlaps between a group of {kind} nuclei and another type"),
        ]
        found += _counted(pairs, f"group of {kind} nuclei")
        found += arrangement_terms(f"{kind}_nuclei", f"groups of {kind} nuclei")
    return found


def _counted(counts: list[Term], group: str) -> list[Term]:
    raw = [Term(f"{name}.count", f"number of {meaning}") for name, meaning in counts]
    return raw + [Term(f"{name}.per_group", f"{meaning}, per {group}") for name, meaning in counts]


def _terms() -> list[Term]:
    reaches = [Term(f"{reach}um", f"groups are similar nuclei within {reach} µm") for reach in REACHES]
    return [term for reach in reaches for term in within(reach, _terms_of_reach())]


def _measure(tile: Tile) -> np.ndarray:
    nuclei = np.column_stack([tile.centres, *(attributes(tile)[ATTRIBUTE_ROW[name]] for name in ("area", "intensity"))])
    measured = np.flatnonzero(np.isfinite(nuclei).all(axis=1))
    if len(measured) < FEWEST:
        return np.full(len(REACHES) * len(_terms_of_reach()), np.nan)
    nuclei, outlines = nuclei[measured], outline_hulls(tile).take(measured)
    return np.concatenate(
        [part for reach in REACHES for part in _interactions(nuclei, outlines, reach, tile.tissue_mm2)]
    )


def _interactions(nuclei: np.ndarray, outlines: Polygons, reach: float, tissue_mm2: float) -> list[np.ndarray]:
    groups = mean_shift(nuclei, reach)
    sizes, centres, types = np.diff(groups.offsets), groups.modes[:, :2], group_types(groups.modes)
    neighbours, _ = nearest(centres, CANDIDATES)
    hulls = _group_hulls(groups, nuclei[:, :2], outlines)
    areas = moments(hulls).signed_area
    pairs, shared, middles = _overlapping(hulls, neighbours)
    shares = shared / np.sort(areas[pairs], axis=1).T
    counts = np.count_nonzero(shares[0] > np.array(PERCENTAGES)[:, None] / 100, axis=1)
    if_large = np.where(sizes >= LARGE, 1, np.nan)
    density = 1e6 * sizes / np.where(areas > 0, areas, np.nan)
    per_group = [areas, areas * if_large, sizes, *_spreads(groups, nuclei), density, density * if_large]
    parts = [
        counts,
        counts / len(sizes),
        summarise(np.array([shared, *shares, shares.mean(axis=0)]), S8, fewest=FEWEST),
        summarise(np.array([*per_group, *_mixing(types, neighbours)]), S8, fewest=FEWEST),
        np.mean(sizes >= LARGE, keepdims=True),
        arrangement(centres, tissue_mm2),
        arrangement(middles, tissue_mm2),
    ]
    for kind in range(len(GROUP_TYPES)):
        same_and_other = np.bincount((types[pairs] == kind).sum(axis=1), minlength=3)[[2, 1]]
        parts += [
            same_and_other,
            same_and_other / np.sum(types == kind),
            arrangement(centres[types == kind], tissue_mm2),
        ]
    return parts


def _group_hulls(groups: Groups, centres: np.ndarray, outlines: Polygons) -> Polygons:
    """The hull of a large group's centres, or of a small group's outlines."""
    sizes, n = np.diff(groups.offsets), len(centres)
    both = Polygons(
        np.concatenate([outlines.points, centres]),
        np.concatenate([outlines.offsets, outlines.offsets[-1] + np.arange(1, n + 1)]),
    )
    chosen = both.take(groups.members + n * np.repeat(sizes >= LARGE, sizes))
    return convex_hulls(Polygons(chosen.points, chosen.offsets[groups.offsets]))


def _overlapping(hulls: Polygons, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of neighbours that overlaps, once, with the area and centroid of what the two share."""
    low, high = (extreme.reduceat(hulls.points, hulls.offsets[:-1]).T for extreme in (np.minimum, np.maximum))
    boxes_meet = np.ones(neighbours.shape, bool)
    for starts, stops in zip(low, high, strict=True):
        boxes_meet &= (starts[:, None] < stops[neighbours]) & (starts[neighbours] < stops[:, None])
    a, b, n = np.nonzero(boxes_meet)[0], neighbours[boxes_meet], len(neighbours)
    pairs = np.column_stack(np.divmod(np.unique(np.minimum(a, b) * n + np.maximum(a, b)), n))
    shared = moments(overlaps(hulls, pairs))
    meet = shared.signed_area > 0
    return pairs[meet], shared.signed_area[meet], shared.centroids[meet]


def _spreads(groups: Groups, nuclei: np.ndarray) -> np.ndarray:
    """The SD of the distance to the group's mean: in position, in area and in intensity."""
    sizes, values = np.diff(groups.offsets), nuclei[groups.members].T
    x, y, area, intensity = values - np.repeat(
        np.add.reduceat(values, groups.offsets[:-1], axis=1) / sizes, sizes, axis=1
    )
    return summarise_groups(np.array([np.hypot(x, y), abs(area), abs(intensity)]), groups.offsets, ["sd"])[:, 0]


def _mixing(types: np.ndarray, neighbours: np.ndarray) -> list[np.ndarray]:
    other = types[neighbours] != types[:, None]
    return [other[:, :k].mean(axis=1) if k < len(types) else np.full(len(types), np.nan) for k in MIXING]


FAMILY = Family("fedeg", _terms, _measure)
