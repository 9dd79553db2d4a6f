"""How many cells of each type a tile holds, for its area of tissue."""

import numpy as np

from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term

_CELLS = {"lymphocyte": "lymphocytes", "epithelial": "epithelial cells", "stromal": "stromal cells"}


def _terms() -> list[Term]:
    return [
        Term("nuclei", "nuclei per mm² of tissue"),
        *(Term(name, f"{cells} per mm² of tissue") for name, cells in _CELLS.items()),
        *(Term(f"{name}_share", f"share of {cells} among the nuclei") for name, cells in _CELLS.items()),
    ]


def _measure(tile: Tile) -> np.ndarray:
    from coverslip.nuclei import CELL_TYPES

    counts = np.array([np.count_nonzero(tile.types == CELL_TYPES.index(name)) for name in _CELLS], np.float64)
    # One nucleus of unknown type leaves every type's count unknown.
    if counts.sum() < len(tile):
        counts[:] = np.nan
    return np.concatenate([np.append(len(tile), counts) / tile.tissue_mm2, counts / len(tile)])


FAMILY = Family("density", _terms, _measure)
