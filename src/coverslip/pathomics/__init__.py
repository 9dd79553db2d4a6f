"""Named features of nuclei, per tile. One module per family, in `families`."""

from coverslip.pathomics.catalogue import FAMILIES, describe_tile, dictionary, feature_names
from coverslip.pathomics.cell_filter import classify_cells, filter_cells
from coverslip.pathomics.describing import describe_slide
from coverslip.pathomics.selection import representative_tiles, slide_vector
from coverslip.pathomics.tile import TILE_SIDE, Tile
from coverslip.pathomics.vocabulary import Feature

__all__ = [
    "FAMILIES",
    "TILE_SIDE",
    "Feature",
    "Tile",
    "classify_cells",
    "describe_slide",
    "describe_tile",
    "dictionary",
    "feature_names",
    "filter_cells",
    "representative_tiles",
    "slide_vector",
]
