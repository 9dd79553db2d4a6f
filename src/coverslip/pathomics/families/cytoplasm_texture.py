"""Haralick texture of the ring of cytoplasm around each nucleus."""

import numpy as np

from coverslip.pathomics.haralick import MEASURES, texture
from coverslip.pathomics.masks import masks_of, ring_labels
from coverslip.pathomics.statistics import FEWEST, S6, summarise, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term


def _terms() -> list[Term]:
    return summary_terms([Term(name, f"the cytoplasm texture's {meaning}") for name, meaning in MEASURES], S6, "cells")


def _measure(tile: Tile) -> np.ndarray:
    rings = masks_of(ring_labels(tile.labels), len(tile))
    return summarise(texture(rings, tile.grey), S6, fewest=FEWEST)


FAMILY = Family("cytoplasm_texture", _terms, _measure)
