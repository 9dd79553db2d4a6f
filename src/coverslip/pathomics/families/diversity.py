"""Local cellular diversity (CCM): how the bins of each attribute co-occur among the nuclei of a cluster."""

from collections.abc import Mapping

import numpy as np

from coverslip.errors import InputError
from coverslip.pathomics.attributes import ATTRIBUTES, attributes
from coverslip.pathomics.clusters import LINKS, Clusters, clusters
from coverslip.pathomics.haralick import MEASURES, haralick
from coverslip.pathomics.statistics import FEWEST, S6, summarise, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term, compose, within

BINS = 6
FEWEST_BINS = 3
RANGES: Mapping[str, tuple[float, float]] = {
    "area": (12.5, 125),
    "major_axis": (5, 20),
    "minor_axis": (2, 7.5),
    "eccentricity": (0.4, 1),
    "orientation": (-90, 90),
    "diameter": (5, 15),
    "solidity": (0.86, 1),
    "perimeter": (12.5, 45),
    "circularity": (0.85, 1),
    "elliptical_deviation": (0, 0.6),
    "intensity": (40, 180),
    "intensity_sd": (10, 60),
    "intensity_range": (50, 180),
    "inner_intensity": (50, 180),
    "inner_intensity_sd": (10, 60),
    "inner_intensity_range": (40, 180),
    "outer_intensity": (50, 180),
    "outer_intensity_sd": (10, 60),
    "outer_intensity_range": (40, 180),
    # Nuclei are darker than their surroundings, so the published (20, 90) would put them all in one bin.
    "saliency": (-70, 0),
}


def checked_ranges(ranges: Mapping[str, tuple[float, float]]) -> Mapping[str, tuple[float, float]]:
    """`ranges`, if each names an attribute and runs from a lower to a higher number."""
    for name, (low, high) in ranges.items():
        if name not in RANGES or not -np.inf < low < high < np.inf:
            raise InputError(
                f"The diversity range {name} = ({low}, {high}) cannot be used. Give a lower and a higher number for "
                f"one of: {', '.join(RANGES)}."
            )
    return ranges


def bins_of(values: np.ndarray, ranges: Mapping[str, tuple[float, float]]) -> np.ndarray:
    """The bin of each of `ATTRIBUTES` × nuclei. An undefined value gets `BINS`, which is not counted."""
    low, high = np.array([ranges.get(term.name, RANGES[term.name]) for term in ATTRIBUTES]).T[..., None]
    bins = np.floor((values - low) / (high - low) * BINS).clip(0, BINS - 1)
    return np.nan_to_num(bins, nan=BINS).astype(np.int64)


def cluster_diversity(bins: np.ndarray, found: Clusters) -> np.ndarray:
    """Attributes × measures × clusters, for the clusters of at least `FEWEST_BINS` nuclei; NaN if fewer bins."""
    sizes = np.diff(found.offsets)
    usable = sizes >= FEWEST_BINS
    shape = (len(bins), int(usable.sum()), BINS + 1)
    cluster = np.repeat(np.arange(shape[1]), sizes[usable])
    places = (np.arange(shape[0])[:, None] * shape[1] + cluster) * shape[2]
    places += bins.take(found.members[np.repeat(usable, sizes)], axis=1)
    counts = np.bincount(places.ravel(), minlength=np.prod(shape)).reshape(shape)[..., :BINS]
    attribute, cluster = np.nonzero(np.count_nonzero(counts, axis=2) >= FEWEST_BINS)
    counts = counts[attribute, cluster]
    matrices = counts[:, :, None] * counts[:, None, :]
    matrices[:, np.arange(BINS), np.arange(BINS)] = counts
    measures = np.full((shape[0], len(MEASURES), shape[1]), np.nan)
    measures[attribute, :, cluster] = haralick(matrices).T
    return measures


def _terms() -> list[Term]:
    quantities = compose(ATTRIBUTES, MEASURES, "the {operation} among a cluster's nuclei in {quantity}")
    summaries = summary_terms(quantities, S6, "clusters")
    return [term for link in LINKS for term in within(link, summaries)]


def _measure(tile: Tile) -> np.ndarray:
    bins = bins_of(attributes(tile), tile.ranges)
    per_cluster = (np.concatenate(cluster_diversity(bins, found)) for found in clusters(tile))
    return np.concatenate([summarise(values, S6, fewest=FEWEST) for values in per_cluster])


FAMILY = Family("diversity", _terms, _measure)
