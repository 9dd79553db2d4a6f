"""Nuclear Haralick texture."""

import numpy as np

from coverslip.pathomics.haralick import MEASURES, texture
from coverslip.pathomics.masks import nuclear_masks
from coverslip.pathomics.statistics import FEWEST, S6, summarise, summarise_groups, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term


def _terms() -> list[Term]:
    return summary_terms([Term(name, f"the chromatin texture's {meaning}") for name, meaning in MEASURES], S6, "nuclei")


def _measure(tile: Tile) -> np.ndarray:
    return summarise(texture(nuclear_masks(tile), tile.grey), S6, fewest=FEWEST)


def measure_groups(tile: Tile, members: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Features × groups, where group g is the nuclei `members[offsets[g]:offsets[g + 1]]`."""
    values = texture(nuclear_masks(tile), tile.grey)[:, members]
    return np.concatenate(summarise_groups(values, offsets, S6, fewest=FEWEST))


FAMILY = Family("nuclear_texture", _terms, _measure)
