"""Nuclear shape: the attributes and contour measures, summarised over the tile's nuclei."""

import numpy as np

from coverslip.pathomics.attributes import ATTRIBUTES, attributes
from coverslip.pathomics.contours import CONTOUR_MEASURES, contour_measures
from coverslip.pathomics.statistics import S6, summarise, summarise_groups, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term

_OF_CONTOURS = ("mean", "sd", "median", "min_over_max")


def _terms() -> list[Term]:
    return summary_terms(ATTRIBUTES, S6, "nuclei") + summary_terms(CONTOUR_MEASURES, _OF_CONTOURS, "nuclei")


def _measure(tile: Tile) -> np.ndarray:
    return np.concatenate([summarise(attributes(tile), S6), summarise(contour_measures(tile), _OF_CONTOURS)])


def measure_groups(tile: Tile, members: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Features × groups, where group g is the nuclei `members[offsets[g]:offsets[g + 1]]`."""
    parts = (attributes(tile), S6), (contour_measures(tile), _OF_CONTOURS)
    return np.concatenate([row for rows, how in parts for row in summarise_groups(rows[:, members], offsets, how)])


FAMILY = Family("shape", _terms, _measure)
