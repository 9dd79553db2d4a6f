"""Where to look: tissue, artefacts, regions and the tile grid. Stain normalisation is in `stain`."""

from coverslip.tissue.clam import clam_grid
from coverslip.tissue.false_colours import FalseColours
from coverslip.tissue.files import read_artefacts, read_tissue, write_tissue
from coverslip.tissue.find import Tissue, checked_overview, find_tissue
from coverslip.tissue.grid import Tiles, tile_grid
from coverslip.tissue.histoqc import histoqc_mask
from coverslip.tissue.quality import ARTEFACTS

__all__ = [
    "ARTEFACTS",
    "FalseColours",
    "Tiles",
    "Tissue",
    "checked_overview",
    "clam_grid",
    "find_tissue",
    "histoqc_mask",
    "read_artefacts",
    "read_tissue",
    "tile_grid",
    "write_tissue",
]
