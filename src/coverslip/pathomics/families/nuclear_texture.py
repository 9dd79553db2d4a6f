"""Nuclear Haralick texture."""

import numpy as np

from coverslip.pathomics.haralick import MEASURES, texture
from coverslip.pathomics.masks import nuclear_masks
from coverslip.pathomics.statistics import FEWEST, S6, summarise, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term


def _terms() -> list[Term]:
    return summary_terms([Term(name, f"the chromatin texture's {meaning}") for name, meaning in MEASURES], S6, "nuclei")


def _measure(tile: Tile) -> np.ndarray:
    return summarise(texture(nuclear_masks(tile), tile.grey), S6, fewest=FEWEST)


FAMILY = Family("nuclear_texture", _terms, _measure)
