"""Where a primary tumour resembles its metastasis."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import shapely
from shapely import MultiPolygon

from coverslip.learners.handcrafted.selection import rank_sum_top
from coverslip.pathomics import dictionary, feature_names
from coverslip.pathomics.patches import PATCH_FAMILIES
from coverslip.slides.annotations import Outline, valid_area
from coverslip.store.maps import TileMap

PER_FAMILY = 5
FEWEST_IN_CLASS = 2
"""Patients."""
_MAX_DIFFERENCE = 10.0
"""SDs. A feature that hardly varies in the training patients must not decide alone."""
_STANDARD = (
    *(f"shape.{name}" for name in ("area.mean", "area.sd", "eccentricity.mean", "circularity.mean", "intensity.mean")),
    *(
        f"nuclear_texture.{name}.mean"
        for name in ("contrast", "entropy", "correlation", "level_mean", "level_variance")
    ),
)


def standard_features() -> np.ndarray:
    """Ten columns of the patches' features, for where there are too few patients to choose by."""
    return np.array([feature_names(PATCH_FAMILIES).index(name) for name in _STANDARD])


def chosen_features(patches: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> np.ndarray | None:
    """Five shape and five texture columns that set the patches' classes apart, or None without two classes to compare.

    Each class is ranked against the rest, and the classes take turns to name their next best.
    """
    classes = [label for label in np.unique(labels) if len(set(patients[labels == label])) >= FEWEST_IN_CLASS]
    if len(classes) < 2:
        return None
    chosen = []
    for family in PATCH_FAMILIES:
        # Orientation follows how the section lies on the glass, which differs between any two slides.
        own = [
            feature.family == family and ".orientation." not in feature.name for feature in dictionary(PATCH_FAMILIES)
        ]
        columns = np.flatnonzero(own)
        rankings = [columns[rank_sum_top(patches[:, columns], labels == label, PER_FAMILY)] for label in classes]
        chosen += list(dict.fromkeys(chain(*zip(*rankings, strict=True))))[:PER_FAMILY]
    return np.array(chosen)


def similarity(patches: np.ndarray, signal: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """1 ÷ (1 + distance), where the distance is the root mean square of the defined differences × `gain`, or 1/SD."""
    differences = (patches - signal)[:, gain > 0] * gain[gain > 0].astype(np.float32)
    defined = np.isfinite(differences)
    squares = np.where(defined, differences, 0).clip(-_MAX_DIFFERENCE, _MAX_DIFFERENCE) ** 2
    return 1 / (1 + np.sqrt(squares.sum(1) / np.where(defined.any(1), defined.sum(1), np.nan)))


def named_regions(outlines: Sequence[Outline]) -> dict[str, MultiPolygon]:
    """Outlines of one class and name are one region. Each outline with neither is a region of its own."""
    parts: dict[str, list[shapely.Geometry]] = {}
    for number, (geometry, names, _) in enumerate(outlines, 1):
        own = [name for name in names[1:] if name not in map(str.strip, names[0].split(":"))]
        parts.setdefault(": ".join([*names[:1], *own]) or f"Outline {number}", []).append(geometry)
    return {name: valid_area(own) for name, own in parts.items()}


def region_means(tile_map: TileMap, regions: Sequence[MultiPolygon]) -> tuple[np.ndarray, np.ndarray]:
    """The count and mean value of the squares centred in each region and, last, of those in none."""
    known = np.isfinite(tile_map.values)
    centres, values = (tile_map.coords[known] + tile_map.side / 2).T, tile_map.values[known]
    counts, totals, elsewhere = [], [], np.ones(len(values), bool)
    for region in regions:
        shapely.prepare(region)
        inside = shapely.intersects_xy(region, *centres)
        counts.append(inside.sum())
        totals.append(values[inside].sum())
        elsewhere &= ~inside
    count = np.array([*counts, elsewhere.sum()])
    return count, np.array([*totals, values[elsewhere].sum()]) / np.where(count > 0, count, np.nan)
